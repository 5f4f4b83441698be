"""The drain with realistic jobs, each kind on an empty database, against plain jobs."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from nexjob_cli import NewJob
from tests.benchmarks.growth.browser import REFRESH, Browser
from tests.benchmarks.growth.lab import Lab, plain_job
from tests.benchmarks.growth.table import Table
from tests.benchmarks.scenario import AtLeast, Target

NAMES = [f"kind_{n}" for n in range(20)]
PADDING = "".join(f"{n * 7919 % 10007:05}" for n in range(2000))
OPEN_PAGES = ("/dashboard/", "/dashboard/jobs", "/dashboard/queues")


@dataclass(frozen=True)
class Shape:
    what: str
    job: Callable[[int], NewJob] = plain_job
    declarations: str = ""
    target: Target | None = None
    fewer: int = 1  # A slow shape drains this many times fewer jobs.
    daemons: int = 1
    pages: tuple[str, ...] = ()


def typed_job(n: int) -> NewJob:
    order = {"n": n, "customer": "acme", "due": "2030-01-31", "amounts": [9.5, 20]}
    return NewJob("varied_workload:typed", order)


def mixed_job(n: int) -> NewJob:
    return NewJob(NAMES[n % len(NAMES)], {"n": n, "seconds": {0: 0.01, 250: 0.001}.get(n % 500, 0)})


def paired_job(n: int) -> NewJob:
    return plain_job(n)._replace(after=str(n - 1)) if n % 2 else plain_job(n)._replace(ref=str(n))


SHAPES = (
    Shape(
        "two tags",
        lambda n: plain_job(n)._replace(tags=["billing", f"tenant:{n % 1000}"]),
        target=AtLeast(0.7),
    ),
    Shape("1,000 groups", lambda n: plain_job(n)._replace(group=f"tenant:{n % 1000}"), target=AtLeast(0.7)),
    Shape("a priority of its own for each job", lambda n: plain_job(n)._replace(priority=n), fewer=2),
    Shape("typed input", typed_job),
    Shape(
        "10 KB payloads", lambda n: NewJob("varied_workload:padded", {"n": n, "padding": PADDING}), fewer=4
    ),
    Shape("three lines of output", lambda n: NewJob("varied_workload:talkative", {"n": n}), fewer=4),
    Shape(
        "20 names; of 500 jobs, one sleeps 1 ms and one 10 ms",
        mixed_job,
        "\n".join(f'[jobs.{name}]\nentrypoint = "varied_workload:sleepy"' for name in NAMES),
        fewer=2,
    ),
    Shape(
        "5% retried once, with no backoff",
        lambda n: NewJob("flaky", {"n": n}),
        '[jobs.flaky]\nentrypoint = "varied_workload:flaky"\nbackoff = { initial = 0 }',
        fewer=2,
    ),
    Shape("every other job waits for the one before", paired_job, fewer=2),
    Shape(
        "notify is set",
        lambda n: NewJob("watched", {"n": n}),
        '[jobs.watched]\nentrypoint = "workload:stamp"\nnotify = "root"',
    ),
    Shape("a follow-up with a key", lambda n: NewJob("varied_workload:handing_on", {"n": n}), fewer=2),
    Shape("a checkpoint", lambda n: NewJob("varied_workload:careful", {"n": n}), fewer=40),
    Shape(
        "a resource with max_concurrent = 2",
        lambda n: NewJob("limited", {"n": n}),
        "[resources.api]\nmax_concurrent = 2\n"
        '[jobs.limited]\nentrypoint = "workload:stamp"\nresources = ["api"]',
        fewer=20,
    ),
    Shape("three daemons", daemons=3),
    Shape(f"{len(OPEN_PAGES)} dashboard pages, refreshed every {REFRESH} s", pages=OPEN_PAGES),
    Shape("plain again, to show the noise"),
)


def measure(lab: Lab) -> Table:
    table = Table("plain", "this shape")
    for shape in SHAPES:
        table.add(shape.what, "jobs/s", *drain(lab, shape), target=shape.target)
    return table


def drain(lab: Lab, shape: Shape) -> tuple[float, float]:
    with lab.site(shape.declarations) as site:
        for _ in range(shape.daemons):
            site.daemon()
        browser = Browser(site) if shape.pages else None

        def once() -> float:
            with browser.keeping_open(shape.pages) if browser else contextlib.nullcontext():
                return site.drain(lab.drain_size // shape.fewer, shape.job)

        return lab.beside_plain_drain(once)
