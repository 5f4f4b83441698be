"""Reading, control and the drain, in databases with few and with many finished jobs."""

import contextlib
import statistics
import time
from functools import partial

from nexjob_cli import Client, NewJob
from tests.benchmarks.environments import BenchmarkError
from tests.benchmarks.growth.browser import Browser
from tests.benchmarks.growth.lab import Lab, Site, medians_ms
from tests.benchmarks.growth.table import FLAT, Table
from tests.benchmarks.scenario import AtLeast

FEWEST = 1000
QUICK_RUNS = 9
NAMES = ("invoice", "email", "resize", "sync", "report")
DECLARATIONS = "\n".join(
    f'[jobs.{name}]\nentrypoint = "varied_workload:historic"' for name in (*NAMES, "retired")
) + ('\n[jobs.yearly]\ncommand = "true"\ncron = "@yearly"')

# The first job: it failed, printed something, and is as old as any.
JOB = 1

# Each listing is as long at every size.
LISTINGS = {
    "all": {},
    "common tag": {"tags": "common"},
    "rare tag": {"tags": "rare"},
    "common and rare tags": {"tags": ["common", "rare"]},
    "unknown tag": {"tags": "unknown"},
    "succeeded": {"state": "succeeded"},
    "failed": {"state": "failed"},
    "running": {"state": "running"},
    "common tag, failed": {"tags": "common", "state": "failed"},
    "two tags that never meet": {"tags": ["even", "odd"]},
    "common name": {"name": NAMES[1]},
    "rare name": {"name": "retired"},
    "queue": {"queue": "default"},
    "app": {"app": ""},
    "batch": {"batch": JOB},
    "since an hour ago": {"since": "1h"},
    "since now": {"since": 0},
}
READS = {
    "get": lambda client: client.get(JOB),
    "attempts": lambda client: client.attempts(JOB),
    "children": lambda client: client.children(JOB),
    "output": lambda client: client.output(JOB),
    "read_output": lambda client: client.read_output(JOB, 1),
    "wait": lambda client: client.wait(JOB),
    "why_unserved": lambda client: client.why_unserved(JOB),
    "graph": lambda client: client.graph(JOB),
    "ids, rare tag": lambda client: client.ids(tags="rare"),
    "glance": Client.glance,
    "failures": lambda client: client.failures(limit=100),
    "counts": Client.counts,
    "status": Client.status,
    "queues": Client.queues,
    "nodes": Client.nodes,
    "schedules": Client.schedules,
    "next_runs": lambda client: client.next_runs("yearly"),
    "activity": Client.activity,
    "activity in a day": lambda client: client.activity(within="24h"),
}
COMMANDS = {
    "ls": FLAT,
    "ls --tag common": FLAT,
    "ls --tag rare": FLAT,
    "ls --state failed": FLAT,
    "ls --name retired": None,
    "ls --since 1h": None,
    f"show {JOB}": FLAT,
    f"logs {JOB}": None,
    "status": FLAT,
}
PAGES = (
    "/dashboard/",
    "/dashboard/jobs",
    "/dashboard/jobs?tag=common",
    "/dashboard/jobs?tag=rare",
    "/dashboard/jobs?state=succeeded",
    "/dashboard/jobs?name=retired",
    f"/dashboard/jobs/{JOB}",
    f"/dashboard/jobs/{JOB}/output",
    "/dashboard/failures",
    "/dashboard/schedules",
    "/dashboard/queues",
    "/dashboard/nodes",
    "/metrics",
    "/healthz",
)


def historic_job(n: int) -> NewJob:
    """Rare tags and names are only on the oldest jobs, which a scan from the newest reaches last."""
    is_rare = n < FEWEST and n % 10 == 5
    tags = ["common", "odd" if n % 2 else "even", *(["rare"] if is_rare else [])]
    return NewJob("retired" if is_rare else NAMES[n % len(NAMES)], {"n": n}, tags=tags)


def measure(lab: Lab) -> str:
    sizes = [FEWEST, *(size for size in (lab.rows // 10, lab.rows) if size > FEWEST)]
    table = Table(*(f"{size:,} jobs" for size in sizes))
    drains = Table("new database", f"{sizes[-1]:,} jobs")
    with contextlib.ExitStack() as stack:
        sites = [stack.enter_context(lab.site(DECLARATIONS)) for _ in sizes]
        for site, size in zip(sites, sizes, strict=True):
            site.daemon()
            site.add(map(historic_job, range(size)))
            site.wait_for_count(site.finished, size, interval=0.1)
        time_reading(sites, table)
        for site in sites:
            time_control(site.client, table)
        rates = lab.beside_plain_drain(partial(sites[-1].drain, lab.drain_size))
        drains.add("drain", "jobs/s", *rates, target=AtLeast(0.8))
    return f"{table}\n\n{drains}"


def time_reading(sites: list[Site], table: Table) -> None:
    clients, browsers = [site.client for site in sites], [Browser(site) for site in sites]
    for what, filters in LISTINGS.items():
        listings = [partial(client.list, limit=50, **filters) for client in clients]
        table.add(f"Client.list, {what}", "ms", *medians_ms(listings, QUICK_RUNS))
    for what, read in READS.items():
        table.add(f"Client.{what}", "ms", *medians_ms([partial(read, each) for each in clients], QUICK_RUNS))
    for command, target in COMMANDS.items():
        runs = [partial(site.run, f"nexjob {command}") for site in sites]
        table.add(f"`nexjob {command}`", "ms", *medians_ms(runs), target=target)
    for path in PAGES:
        visits = [partial(browser.get, path) for browser in browsers]
        table.add(f"GET {path}", "ms", *medians_ms(visits, QUICK_RUNS), target=FLAT)


def time_control(client: Client, table: Table) -> None:
    """Jobs in a queue that no daemon serves go through every action, and are gone in the end."""

    def timed(what, action, jobs) -> list:
        results, seconds = [], []
        for job in jobs:
            began = time.perf_counter()
            results.append(action(job))
            seconds.append(time.perf_counter() - began)
        table.add(f"Client.{what}", "ms", 1000 * statistics.median(seconds))
        if not all(results):
            raise BenchmarkError(f"Client.{what} changed nothing")
        return results

    def enqueue(n: int) -> int:
        return client.enqueue("stamp", {"n": n}, queue="unserved", delay="1h", tags=["common"])

    jobs = timed("enqueue", enqueue, range(QUICK_RUNS))
    timed("run_now", client.run_now, jobs)
    timed("cancel", client.cancel, jobs)
    copies = timed("requeue", client.requeue, jobs)
    client.cancel_many(ids=copies)
    timed("remove", client.remove, copies + jobs)
