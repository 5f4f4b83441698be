"""One chaos run. The seed fixes the faults and the jobs; where each fault lands is up to the machine."""

import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from signal import SIGTERM

from nexjob_cli.model.job import UNFINISHED_STATES
from tests.chaos import checker
from tests.chaos.cluster import DAEMONS, FAULTS, PRODUCERS, Cluster, was_ready
from tests.chaos.programs.producer import BATCH
from tests.support.postgres import PostgresServer
from tests.support.project import Project
from tests.support.waiting import wait_until

_LONGEST_PAUSE = 0.5  # between faults
_PATIENCE = 45


@dataclass
class Result:
    faults: Counter = field(default_factory=Counter)
    totals: dict = field(default_factory=dict)
    violations: dict = field(default_factory=lambda: defaultdict(list))


def run_chaos(
    project: Project,
    server: PostgresServer | None,
    *,
    seed: int,
    faults: int,
    jobs: int,
    kinds: Sequence[str] = tuple(FAULTS),
    sabotage: str | None = None,
    stuck_after: float = 30,
    say: Callable[[str], None] = lambda _: None,
) -> Result:
    chance, cluster, result = random.Random(seed), Cluster(project, server, seed, sabotage), Result()
    batches = math.ceil(jobs / (BATCH - 1) / PRODUCERS)

    def wait(condition: Callable[[], object], what: str) -> None:
        try:
            wait_until(lambda: cluster.tend() or condition(), _PATIENCE, what)
        except AssertionError as error:
            error.add_note(cluster.describe())
            raise

    wait(lambda: len(cluster.at_work()) == DAEMONS, "the daemons to start")
    # So that even the first fault finds something running on every daemon.
    marathons = [project.client.enqueue("marathon", queue=f"own-{place}") for place in range(DAEMONS)]
    wait(lambda: all(f"start {job} " in project.read("ledger") for job in marathons), "the first jobs")
    allowed = 0
    for number, fault in enumerate(_plan(chance, kinds, faults), 1):
        wait(lambda behind=allowed - 3: cluster.produced() >= behind, "the producers to keep up")
        allowed = math.ceil(batches * number / faults)
        cluster.allow(allowed)
        at = time.monotonic() + chance.uniform(0.02, _LONGEST_PAUSE)
        wait(lambda at=at, fault=fault: time.monotonic() > at and cluster.inflict(fault), f"a {fault} fault")
        result.faults[fault] += 1
        if number % 50 == 0:
            say(f"{number} faults, {cluster.produced() * PRODUCERS * BATCH:,} jobs")
    wait(lambda: cluster.produced() >= batches and len(cluster.at_work()) == DAEMONS, "the faults to pass")
    project.write("calm", "")
    project.client.pause_schedule("scheduled")
    _drain(cluster, stuck_after)
    for promise, example in _stop(cluster):
        result.violations[promise].append(example)
    seen = checker.Evidence(project)
    for promise, example in checker.violations(seen):
        result.violations[promise].append(example)
    result.totals = {
        "jobs acknowledged": len(seen.acknowledged),
        "jobs stored": len(seen.jobs),
        **seen.counts,
        "attempts run": sum(map(len, seen.starts.values())),
        "attempts interrupted": seen.interruptions,
        "occurrences": sum(job.name == "scheduled" for job in seen.jobs.values()),
        "daemon starts": len(cluster.every_daemon),
        "given up for dead": sum(each.log.count("given up for dead") for each in cluster.every_daemon),
    }
    return result


def _plan(chance: random.Random, kinds: Sequence[str], count: int) -> list[str]:
    """Every kind comes up, even in a short run."""
    plan = [*kinds, *chance.choices(kinds, [FAULTS[kind] for kind in kinds], k=count)][:count]
    chance.shuffle(plan)
    return plan


def _drain(cluster: Cluster, stuck_after: float) -> None:
    """Wait until all is done, or nothing has moved for a long time."""
    last, moved_at = None, time.monotonic()
    while time.monotonic() - moved_at < stuck_after:
        cluster.tend()
        counts = cluster.project.client.counts()
        if not any(counts[state] for state in UNFINISHED_STATES):
            return
        if counts != last:
            last, moved_at = counts, time.monotonic()
        time.sleep(0.1)


def _stop(cluster: Cluster) -> Iterator[checker.Violation]:
    for producer in cluster.producers.values():
        producer.kill()
    for daemon in cluster.daemons.values():
        daemon.signal(SIGTERM)
    for daemon in cluster.daemons.values():
        daemon.wait(_PATIENCE)
    for daemon in cluster.every_daemon:
        # One that starts while the database is down is right to exit.
        if (daemon.crashed and was_ready(daemon)) or "Traceback" in daemon.log:
            yield "daemon failed", daemon.log[-2000:]
    for process in cluster.leftovers():
        yield "process left behind", process
        process.kill()
