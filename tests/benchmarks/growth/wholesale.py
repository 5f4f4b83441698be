"""Commands that act on every job at once, and retention. One run each."""

import json
import time

from tests.benchmarks.environments import BenchmarkError
from tests.benchmarks.growth.lab import Lab, Site
from tests.benchmarks.growth.table import FLAT, Table
from tests.benchmarks.growth.watching import run_watched

EVERY_JOB = "--tag common"


def measure(lab: Lab) -> Table:
    sizes = (lab.rows // 10, lab.rows)
    table = Table(*(f"{rows:,} jobs" for rows in sizes))
    for rows in sizes:
        with lab.site() as site:
            write_batch(site, rows)
            for arguments, state, jobs in (
                ("batch batch.jsonl", "scheduled", rows),
                (f"run-now {EVERY_JOB}", "queued", rows),
                (f"cancel {EVERY_JOB}", "cancelled", rows),
                ("db export history.db", "cancelled", rows),
                ("db backup copy", "cancelled", rows),
                ("requeue --state cancelled", "queued", rows),
                (f"rm {EVERY_JOB}", "cancelled", 0),
            ):
                seconds, memory = run_watched(site, arguments)
                if (found := site.client.counts()[state]) != jobs:
                    raise BenchmarkError(f"`nexjob {arguments}` left {found} jobs {state}, not {jobs}")
                table.add(f"`nexjob {arguments}`, time a job", "µs", 1e6 * seconds / rows, target=FLAT)
                table.add(f"`nexjob {arguments}`, peak memory", "MB", memory / 1e6)
            site.client.cancel_many(tags="common")
            table.add("retention, time a job", "µs", 1e6 * time_retention(site, rows) / rows, target=FLAT)
    return table


def write_batch(site: Site, rows: int) -> None:
    shared = {"target": "stamp", "tags": ["common"], "delay": "1h"}
    with open(site.folder / "batch.jsonl", "w") as file:
        file.writelines(json.dumps({**shared, "input": {"n": n}}) + "\n" for n in range(rows))


def time_retention(site: Site, rows: int) -> float:
    site.declare('[retention]\nfailed = "0.001s"')
    site.daemon()
    began = time.monotonic()
    site.wait_for_count(lambda: rows - site.finished(), rows, interval=0.05)
    return time.monotonic() - began
