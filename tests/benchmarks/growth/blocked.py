"""Latency and the drain, behind jobs that are paused, throttled, foreign or in the future."""

import itertools
from functools import partial

from nexjob_cli import NewJob
from tests.benchmarks.environments import BenchmarkError
from tests.benchmarks.growth.lab import Lab, Site
from tests.benchmarks.growth.table import Table
from tests.benchmarks.scenario import AtLeast, AtMost
from tests.benchmarks.scenarios.latency import latency_when_warm

LATENCY_CALLS = 60
DECLARATIONS = """
[queues.paused]

[resources.scarce]
rate = "1/h"

[jobs.throttled]
entrypoint = "varied_workload:nothing"
resources = ["scarce"]
"""
# All but the paused ones share a queue with the jobs that are measured, and are older.
BLOCKED = (
    NewJob("stamp", {"n": 0}, queue="paused"),
    NewJob("throttled"),
    NewJob("another_service:job"),
    NewJob("stamp", {"n": 0}, delay="1d"),
)


def measure(lab: Lab) -> Table:
    each = lab.rows // len(BLOCKED)
    table = Table("none", f"{each * len(BLOCKED):,} blocked")
    with lab.site(DECLARATIONS) as site:
        site.daemon()
        site.client.pause_queue("paused")
        site.client.wait(site.client.enqueue("throttled"), timeout=60)  # Uses up the hour's one start.
        time_latency(site, table)
        for job in BLOCKED:
            site.add(itertools.repeat(job, each))
        time_latency(site, table)
        rates = lab.beside_plain_drain(partial(site.drain, lab.drain_size))
        table.add("drain", "jobs/s", *rates, target=AtLeast(0.8))
        if (left := sum(site.client.counts().values()) - site.finished()) < each * len(BLOCKED):
            raise BenchmarkError(f"only {left} of the blocked jobs are still unfinished")
    return table


def time_latency(site: Site, table: Table) -> None:
    table.add("enqueue to start, p50", "ms", latency_when_warm(site, LATENCY_CALLS), target=AtMost(2))
