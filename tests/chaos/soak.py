"""Keeps a daemon under a steady load with retention on, and judges whether what it uses levels off."""

import argparse
import signal
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import psutil
import psycopg

from nexjob_cli import NewJob
from nexjob_cli.model.durations import parse_duration
from tests.chaos.stage import DATABASES, stage
from tests.support.process import BackgroundProcess
from tests.support.project import Project

MIB = 2**20
# Growth between the last two quarters of the run that still counts as level: a share, and an amount.
TOLERANCES = {
    "daemon MiB": (0.02, 0.5),
    "all processes MiB": (0.10, 5),
    "descriptors": (0.0, 8),
    "database MiB": (0.10, 0.5),
    "jobs stored": (0.10, 200),
}
JOBS_FILE = """
workers = 4

[retention]
succeeded = "20s"
failed = "20s"

[defaults]
backoff = { initial = "0.2s" }

[resources.scarce]
max_concurrent = 2
rate = "100/s"

[jobs.limited]
entrypoint = "work:chatty"
resources = ["scarce"]

[jobs.every-second]
command = "date"
every = "1s"
"""
WORK = """
import time

def quick(number):
    return number

def chatty(ctx, number):
    print("x" * 2000)
    ctx.progress(50, "half way")
    ctx.save_checkpoint(number)

def broken(number):
    raise ValueError(number)

def hang():
    time.sleep(60)
"""


def one_seconds_work(number: int) -> list[NewJob]:
    return [
        *(NewJob("work:quick", {"number": number}, tags=[f"tag:{number}"]) for _ in range(90)),
        NewJob("limited", {"number": number}, ref="parent", key=f"key:{number}"),
        NewJob("work:quick", {"number": number}, after="parent", group=f"group:{number}"),
        NewJob("work:quick", {"number": number}, delay=1, isolate=True),
        NewJob("work:broken", {"number": number}, retries=1),
        NewJob("work:hang", timeout=0.2, retries=0),
        NewJob(shell=f"echo {number}"),
    ]


def sample(project: Project, daemon: BackgroundProcess) -> dict[str, float]:
    process = psutil.Process(daemon.pid)
    return {
        "daemon MiB": process.memory_info().rss / MIB,
        "all processes MiB": sum(map(_proportional_memory, daemon.tree())) / MIB,
        "descriptors": process.num_fds(),
        "database MiB": _database_size(project.db) / MIB,
        "jobs stored": sum(project.client.counts().values()),
    }


def _proportional_memory(process: psutil.Process) -> int:
    try:
        return process.memory_full_info().pss
    except psutil.NoSuchProcess:
        return 0


def _database_size(address: str) -> int:
    if not address.startswith("postgresql://"):
        return sum(Path(address + suffix).stat().st_size for suffix in ("", "-wal"))
    with psycopg.connect(address) as connection:
        return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]


def quarters(values: Sequence[float]) -> list[float]:
    """Medians, since retention and vacuum work in waves."""
    return [median(values[len(values) * at // 4 : len(values) * (at + 1) // 4]) for at in range(4)]


def levels_off(values: Sequence[float], share: float, amount: float) -> bool:
    *_, before, last = quarters(values)
    return last <= before * (1 + share) + amount


def soak(database: str, duration: float, abandoned: threading.Event) -> bool:
    with stage(database) as (project, _):
        project.write("jobs.toml", JOBS_FILE)
        project.write("work.py", WORK)
        daemon, samples, jobs = project.daemon(), [], 0
        began = time.monotonic()
        for second in range(int(duration)):
            jobs += len(project.client.enqueue_many(one_seconds_work(second)))
            if abandoned.wait(began + second + 1 - time.monotonic()):
                return False
            samples.append(sample(project, daemon))
        is_healthy = daemon.stop() == 0 and "Traceback" not in daemon.log
    lines = [f"{database}: {jobs:,} jobs in {duration:g} s; the median of each quarter of the run"]
    for name, tolerance in TOLERANCES.items():
        values = [each[name] for each in samples]
        is_level = levels_off(values, *tolerance)
        is_healthy &= is_level
        figures = "".join(f"{value:10,.1f}" for value in quarters(values))
        lines.append(f"  {name:18}{figures}  {'level' if is_level else 'GROWING'}")
    print(*lines, "  passed" if is_healthy else "  FAILED", sep="\n", flush=True)
    return is_healthy


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--database", choices=DATABASES, action="append", help="default: both, side by side")
    parser.add_argument("--duration", type=parse_duration, default="20m", help="default: 20m")
    options = parser.parse_args()
    if options.duration < 4:
        parser.error("--duration must be at least 4s")
    abandoned = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: abandoned.set())
    with ThreadPoolExecutor() as threads:
        runs = [
            threads.submit(soak, each, options.duration, abandoned) for each in options.database or DATABASES
        ]
    return int(not all(run.result() for run in runs))


if __name__ == "__main__":
    sys.exit(main())
