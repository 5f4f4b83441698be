"""What many schedules cost while idle, and how soon those that fall due at once are enqueued and run."""

import statistics
import time
from collections import Counter
from functools import partial

from nexjob_cli import NewJob
from tests.benchmarks.environments import BenchmarkError
from tests.benchmarks.growth.lab import QUEUE, RUNS, Lab, Site, medians_ms
from tests.benchmarks.growth.table import Table
from tests.benchmarks.scenario import AtMost
from tests.benchmarks.scenarios.idle import cpu_seconds
from tests.support.process import BackgroundProcess

SETTLING_TIME = 2
CPU_WINDOW = 10  # A whole number of the daemon's 5 s polls.
PERIOD = 2


def declared(prefix: str, timings: list[str]) -> str:
    return "\n".join(
        f'[jobs.{prefix}_{n}]\nentrypoint = "varied_workload:nothing"\n{timing}'
        for n, timing in enumerate(timings)
    )


def measure(lab: Lab) -> str:
    count = lab.scaled(10_000, least=500)
    far_month = (time.localtime().tm_mon + 5) % 12 + 1
    dormant = [f'cron = "{n % 60} {n // 60 % 24} {n // 1440 % 28 + 1} {far_month} *"' for n in range(count)]
    idle, due = Table("none", f"{count:,} schedules"), Table("allowed", "measured")
    with lab.site() as empty, lab.site(declared("dormant", dormant)) as full:
        daemons = [time_start(site, idle) for site in (empty, full)]
        # Idle daemons do not disturb each other, so one window serves both.
        time.sleep(SETTLING_TIME)
        trees = [daemon.tree() for daemon in daemons]
        before = [cpu_seconds(tree) for tree in trees]
        time.sleep(CPU_WINDOW)
        used = [1000 * (cpu_seconds(tree) - start) for tree, start in zip(trees, before, strict=True)]
        idle.add(f"idle processor time in {CPU_WINDOW} s", "ms", *used, target=AtMost(2))
        idle.add("idle memory, PSS", "MB", *(sum(p.memory_full_info().pss for p in t) / 1e6 for t in trees))
        for command in ("nexjob ls", "nexjob status"):
            times = medians_ms([partial(site.run, command) for site in (empty, full)], runs=1)
            idle.add(f"`{command}`, one run", "ms", *times)
        for daemon in daemons:
            daemon.stop()
        at_once = count // 10
        due.add(
            f"{at_once:,} due, until all are stored", "ms", 1000, lateness(full, at_once), target=AtMost(1)
        )
    return f"{idle}\n\n{due}\n\n{time_rush(lab, count)}"


def time_rush(lab: Lab, count: int) -> Table:
    """One job of each of many names, all free to start, and each in need of a worker to itself."""
    sizes = (count // 10, count)
    table = Table(*(f"{size:,} names" for size in sizes))
    names = "\n".join(f'[jobs.rush_{n}]\nentrypoint = "workload:stamp"\nretries = 0' for n in range(count))
    with lab.site(names) as site:
        site.daemon()
        for size in sizes:
            site.client.pause_queue(QUEUE)
            site.add(NewJob(f"rush_{n}", {"n": n}) for n in range(size))
            table.add("run, time a job", "µs", 1e6 * site.run_paused_jobs(size) / size, target=AtMost(1.5))
    return table


def time_start(site: Site, table: Table) -> BackgroundProcess:
    began = time.monotonic()
    daemon = site.daemon()
    table.add("first start of the daemon", "ms", 1000 * (time.monotonic() - began))
    return daemon


def lateness(site: Site, count: int) -> float:
    """The median of the time from an occurrence until another process can read all of its jobs."""

    def stored() -> int:
        return sum(site.client.counts().values())

    site.declare(declared("due", [f'every = "{PERIOD}s"'] * count))
    daemon = site.daemon()
    seen_at = []
    for wave in range(1, RUNS + 1):
        site.wait_for_count(stored, wave * count, interval=0.01)
        seen_at.append(time.time())
    daemon.stop()
    waves = sorted(Counter(job.scheduled_for.timestamp() for job in site.client.list()).items())[:RUNS]
    if any(size != count for _, size in waves):
        raise BenchmarkError(f"each occurrence should have made {count} jobs, but they made {waves}")
    return 1000 * statistics.median(seen - due for seen, (due, _) in zip(seen_at, waves, strict=True))
