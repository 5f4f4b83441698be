"""A chain, a fan-out and a fan-in: enqueued, cancelled from the roots, requeued from them, and run."""

import contextlib
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator

from tests.benchmarks.environments import BenchmarkError
from tests.benchmarks.growth.lab import QUEUE, RUNS, Lab, Site, plain_job
from tests.benchmarks.growth.table import Table
from tests.benchmarks.scenario import AtMost

# The parents of job `n` in a graph of `size` jobs.
Parents = Callable[[int, int], range]
GRAPHS: dict[str, Parents] = {
    "chain": lambda n, size: range(max(0, n - 1), n),
    "fan-out": lambda n, size: range(min(n, 1)),
    "fan-in": lambda n, size: range(n if n == size - 1 else 0),
}
LINEAR = AtMost(1.5)


def measure(lab: Lab) -> Table:
    large = lab.scaled(10_000, least=500)
    runs_by_size = {large // 10: RUNS, large: 1}
    table = Table(
        *(f"{size:,} jobs" for size in runs_by_size),
        note="Times are for each job, so 1x is linear. The large graphs are run once.",
    )
    with lab.site() as site:
        site.daemon()
        for name, parents in GRAPHS.items():
            for size, runs in runs_by_size.items():
                seconds: dict[str, list[float]] = defaultdict(list)
                for _ in range(runs):
                    go_through(site, parents, size, seconds)
                for step, each in seconds.items():
                    table.add(f"{name}, {step}", "µs", 1e6 * statistics.median(each) / size, target=LINEAR)
    return table


def go_through(site: Site, parents: Parents, size: int, seconds: dict[str, list[float]]) -> None:
    client = site.client

    @contextlib.contextmanager
    def timed(step: str, *, leaves: int) -> Iterator[None]:
        began = time.perf_counter()
        yield
        seconds[step].append(time.perf_counter() - began)
        if (unfinished := sum(client.counts().values()) - site.finished()) != leaves:
            raise BenchmarkError(f"{step} left {unfinished} jobs unfinished, not {leaves}")

    jobs = [plain_job(n)._replace(ref=str(n), after=[*map(str, parents(n, size))]) for n in range(size)]
    client.pause_queue(QUEUE)
    with timed("enqueue", leaves=size):
        ids = client.enqueue_many(jobs)
    roots = [each for each, job in zip(ids, jobs, strict=True) if not job.after]
    with timed("cancel", leaves=0):
        client.cancel_many(ids=roots)
    with timed("requeue", leaves=size):
        client.requeue_many(ids=roots)
    seconds["run"].append(site.run_paused_jobs(size))
