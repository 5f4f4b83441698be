"""Records the outcomes of attempts. Only the node that holds a job can change it."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from nexjob_cli.model.attempt import Outcome
from nexjob_cli.model.checks import storable
from nexjob_cli.model.decide import Standing, Verdict, after_attempt
from nexjob_cli.store import activity, aftermath, holds
from nexjob_cli.store.database import Database
from nexjob_cli.store.follow_ups import enqueue_follow_ups
from nexjob_cli.store.lanes import lane_ids, lanes_by_id
from nexjob_cli.store.transitions import Change, LastAttempt, advance, apply, lock_children, retire, standings

# How far one tick follows a chain of cancellations, so that a long one holds nothing else up.
GENERATIONS = 100


@dataclass(slots=True)
class Settled:
    succeeded: list[Outcome] = field(default_factory=list)
    others: list[tuple[Outcome, Verdict]] = field(default_factory=list)
    deferred: list[Outcome] = field(default_factory=list)  # an open transaction is in the way
    discarded: list[Outcome] = field(default_factory=list)  # no longer this node's, or recorded already


def settle(db: Database, node: int, label: str, outcomes: Sequence[Outcome]) -> Settled:
    settled = Settled()
    ours = _fence(db, node, outcomes, settled)
    if any(outcome.follow_ups for outcome in ours):
        held_up = enqueue_follow_ups(db, ours)
        settled.deferred += [outcome for outcome in ours if outcome.attempt.job in held_up]
        ours = [outcome for outcome in ours if outcome.attempt.job not in held_up]
    holds.release(db, [outcome for outcome in ours if outcome.attempt.task.limited])
    settled.succeeded = [outcome for outcome in ours if outcome.kind == "succeeded"]
    if 0 < len(settled.succeeded) < len(ours):
        lock_children(db, [outcome.attempt.job for outcome in ours])
    decided = _succeed(db, label, settled.succeeded) if settled.succeeded else []
    if len(settled.succeeded) < len(ours):
        decided += _judge(db, label, [outcome for outcome in ours if outcome.kind != "succeeded"], settled)
    advance(db, decided, GENERATIONS)
    return settled


def _fence(db: Database, node: int, outcomes: Sequence[Outcome], settled: Settled) -> Sequence[Outcome]:
    jobs = [outcome.attempt.job for outcome in outcomes]
    held = "SELECT job FROM live WHERE node = ? AND job IN ?"
    lock = f"{held} FOR UPDATE SKIP LOCKED"
    [counts] = db.rows_among(jobs, (f"SELECT count(*) FROM ({lock}) locked", (node,)))
    if sum(count for (count,) in counts) == len(jobs):
        return outcomes
    free, still_ours = set(db.ids(lock, node, jobs)), set(db.ids(held, node, jobs))
    for outcome in outcomes:
        if outcome.attempt.job not in free:
            (settled.deferred if outcome.attempt.job in still_ours else settled.discarded).append(outcome)
    return [outcome for outcome in outcomes if outcome.attempt.job in free]


def _succeed(db: Database, label: str, outcomes: Sequence[Outcome]) -> list[int]:
    """A success needs no decision, and so no reading back: this is the path that sets the drain rate."""
    offset = db.clock_offset
    jobs = [each.attempt.job for each in outcomes]
    columns: dict[str, Sequence[object]] = {
        "job": jobs,
        "started_at": [each.started_at + offset for each in outcomes],
        "finished_at": [each.finished_at + offset for each in outcomes],
        "attempts": [each.attempt.number for each in outcomes],
        "result": [each.result for each in outcomes],
        "exit_code": [each.exit_code for each in outcomes],
    }
    db.insert_alike("ended", columns, {"state": "succeeded", "outcome": "succeeded", "node": label})
    tasks = Counter([each.attempt.task for each in outcomes])
    for task, count in tasks.items():
        db.count_changes[task.lane, "running"] -= count
        db.count_changes[task.lane, "succeeded"] += count
    for queue in {task.queue for task in tasks}:
        own = outcomes if len(tasks) == 1 else [each for each in outcomes if each.attempt.task.queue == queue]
        durations = [each.finished_at - each.started_at for each in own]
        activity.note(db, queue, "succeeded", durations, sum([each.attempt.waited for each in own]))
    decided = retire(db, jobs)
    if watched := {task for task in tasks if aftermath.is_watched(task.policy)}:
        aftermath.follow(db, [each.attempt.job for each in outcomes if each.attempt.task in watched])
    return decided


def _judge(db: Database, label: str, outcomes: Sequence[Outcome], settled: Settled) -> list[int]:
    held = {each.job: each for each in standings(db, [outcome.attempt.job for outcome in outcomes])}
    now, changes = db.now(), []
    for outcome in outcomes:
        before = held[outcome.attempt.job]
        verdict = after_attempt(before, outcome, now, random.random())
        if outcome.kind == "interrupted" and verdict.standing.state == "queued":
            verdict = verdict._replace(standing=_move_to_solo_lane(db, verdict.standing))
        settled.others.append((outcome, verdict))
        ran = verdict.standing.attempts == before.attempts
        last = _last_attempt(db, outcome, label, now) if ran else None
        changes.append(Change(before, verdict, last, outcome.attempt.waited))
    return apply(db, changes)


def _move_to_solo_lane(db: Database, standing: Standing) -> Standing:
    """It may be what brought its node down, and must not take the jobs behind it along again."""
    solo = lanes_by_id(db, [standing.lane])[standing.lane]._replace(solo=True)
    lane = lane_ids(db, [solo])[solo]
    if lane != standing.lane:
        db.execute("UPDATE job SET lane = ? WHERE id = ?", lane, standing.job)
    return standing._replace(lane=lane)


def _last_attempt(db: Database, outcome: Outcome, label: str, now: int) -> LastAttempt:
    finished_at = outcome.finished_at + db.clock_offset if outcome.finished_at else now
    started_at = outcome.started_at + db.clock_offset if outcome.started_at else finished_at
    kind = "failed" if outcome.kind in ("aborted", "retry") else outcome.kind
    error = storable(outcome.error) if outcome.error else None
    return LastAttempt(finished_at, started_at, kind, label, outcome.exit_code, error)
