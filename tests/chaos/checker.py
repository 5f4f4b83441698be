"""Holds what the producers were told, what the jobs did and what the database says against the promises."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from typing import NamedTuple

from nexjob_cli.store.connect import connect
from tests.support.project import Project

AT_MOST_ONCE = ("once", "command", "marathon")
SCARCE_SLOTS = 2  # as in programs/jobs.toml
ATTEMPTS_BEFORE_GIVING_UP = 5

Violation = tuple[str, object]  # the broken promise, and an example


class Stored(NamedTuple):
    name: str
    input: str | None
    scheduled_for: int | None
    unfinished: str | None
    final: str | None
    attempts: int | None
    result: str | None


class Evidence:
    def __init__(self, project: Project) -> None:
        receipts = (project.folder / "receipts").glob("*/*.json")
        self.acknowledged = [pair for path in receipts for pair in json.loads(path.read_text())]
        self.counts = {state: count for state, count in project.client.counts().items() if count}
        self._read_ledger(project.read("ledger"))
        with closing(connect(project.db)) as db:
            # Missed occurrences are chained too, but by rules of their own.
            self.edges = db.rows(
                "SELECT parent, child FROM edge JOIN job ON id = child WHERE schedule IS NULL"
            )
            self.holds = db.rows("SELECT limiter, job FROM hold")
            self.interruptions = db.value("SELECT count(*) FROM attempt WHERE outcome = 'interrupted'")
            self.interruptions += db.value("SELECT count(*) FROM ended WHERE outcome = 'interrupted'")
            rows = db.rows(
                """
                SELECT j.id, n.name, j.input, j.scheduled_for, l.state, e.state, e.attempts, e.result
                FROM job j JOIN lane n ON n.id = j.lane
                LEFT JOIN live l ON l.job = j.id LEFT JOIN ended e ON e.job = j.id
                """
            )
        self.jobs = {row[0]: Stored._make(row[1:]) for row in rows}

    def _read_ledger(self, text: str) -> None:
        self.starts = defaultdict(list)  # by job: the attempt, and its place in the ledger
        self.ends = {}  # the place, by job and attempt
        self.early = []
        for place, line in enumerate(text.splitlines()):
            event, job, attempt, lateness = line.split()
            if event == "end":
                self.ends[int(job), int(attempt)] = place
                continue
            self.starts[int(job)].append((int(attempt), place))
            if lateness != "-" and float(lateness) < 0:
                self.early.append(line)


def violations(seen: Evidence) -> Iterator[Violation]:
    for check in (_receipts, _states, _runs, _dependencies, _limit, _occurrences):
        yield from check(seen)


def _receipts(seen: Evidence) -> Iterator[Violation]:
    for id, mark in seen.acknowledged:
        if id not in seen.jobs or f'"{mark}"' not in (seen.jobs[id].input or ""):
            yield "lost", id
    for id in seen.starts.keys() - seen.jobs.keys():
        yield "ran without being stored", id
    for input, copies in Counter(job.input for job in seen.jobs.values() if job.input).items():
        if copies > 1:
            yield "stored twice", input


def _states(seen: Evidence) -> Iterator[Violation]:
    for id, job in seen.jobs.items():
        if not job.final:
            yield "stuck", (id, job)
        elif job.unfinished:
            yield "two states", (id, job)
    if seen.counts != (actual := Counter(job.final or job.unfinished for job in seen.jobs.values())):
        yield "counts are wrong", (seen.counts, actual)
    for hold in seen.holds:
        yield "slot never freed", hold


def _runs(seen: Evidence) -> Iterator[Violation]:
    children = {child for _, child in seen.edges}
    for id, job in seen.jobs.items():
        attempts = [attempt for attempt, _ in seen.starts.get(id, ())]
        example = (id, job, attempts)
        if job.name in AT_MOST_ONCE and len(attempts) > 1:
            yield "at-most-once job ran twice", example
        elif len(set(attempts)) < len(attempts):
            yield "one attempt ran twice", example
        if job.final == "succeeded":
            if not attempts:
                yield "succeeded without running", example
            elif job.attempts != max(attempts) or job.result not in (None, str(job.attempts)):
                yield "a late result was taken", example
        elif job.final == "failed":
            if job.name not in AT_MOST_ONCE and job.attempts < ATTEMPTS_BEFORE_GIVING_UP:
                yield "gave up too soon", example
        elif job.final and not (job.final == "cancelled" and id in children):
            yield "ended without cause", example


def _dependencies(seen: Evidence) -> Iterator[Violation]:
    doomed = {child for parent, child in seen.edges if seen.jobs[parent].final != "succeeded"}
    for parent, child in seen.edges:
        ended = seen.ends.get((parent, seen.jobs[parent].attempts), float("inf"))
        if any(child in doomed or place < ended for _, place in seen.starts.get(child, ())):
            yield "child ran early", (parent, child)
        if seen.jobs[child].final == "cancelled" and child not in doomed:
            yield "child cancelled without cause", child


def _limit(seen: Evidence) -> Iterator[Violation]:
    """An attempt that was killed wrote no end, and so counts only at the instant of its start."""
    changes = []
    for id, starts in seen.starts.items():
        if id in seen.jobs and seen.jobs[id].name == "limited":
            for attempt, place in starts:
                changes += [(place, 1, id), (seen.ends.get((id, attempt), place + 0.5), -1, id)]
    running = 0
    for _, change, id in sorted(changes):
        running += change
        if running > SCARCE_SLOTS:
            yield "limit exceeded", id


def _occurrences(seen: Evidence) -> Iterator[Violation]:
    times = sorted(job.scheduled_for for job in seen.jobs.values() if job.name == "scheduled")
    for before, after in pairwise(times):
        if after - before != 1_000_000:
            yield "occurrence enqueued twice" if after == before else "occurrence missed", after
    for line in seen.early:
        yield "occurrence ran early", line
