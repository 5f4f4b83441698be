"""Applies verdicts in sets, and carries their effects down to waiting children.

So that transactions cannot deadlock over shared children, each waits for such rows only once, in id
order. After that it takes only what is free, and leaves the rest to a later tick.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from nexjob_cli.model.decide import Standing, Verdict, between_attempts, wake_at
from nexjob_cli.model.job import FINAL_STATES, State
from nexjob_cli.store import activity, aftermath, relatives
from nexjob_cli.store.database import Database, in_parts
from nexjob_cli.store.lanes import lanes_by_id

_STANDING = "job, lane, state, run_at, deadline, attempts, failures, interruptions, pending, run_when, cancel"


class LastAttempt(NamedTuple):
    finished_at: int
    started_at: int | None = None
    outcome: str | None = None
    node: str | None = None
    exit_code: int | None = None
    error: str | None = None
    result: str | None = None


class Change(NamedTuple):
    before: Standing
    verdict: Verdict
    attempt: LastAttempt | None = None
    waited: int = 0


def standings(db: Database, jobs: Sequence[int], lock: str = "") -> list[Standing]:
    sql = f"SELECT {_STANDING} FROM live WHERE job IN ? ORDER BY job {lock}"
    return [Standing._make(row) for part in in_parts(jobs) for row in db.rows(sql, part)]


def apply(db: Database, changes: Sequence[Change]) -> list[int]:
    """Write changes to locked rows. Returns the children whose fate is now decided."""
    for before, verdict, _, _ in changes:
        db.count_changes[before.lane, before.state] -= 1
        db.count_changes[verdict.standing.lane, verdict.standing.state] += 1
    _live_on(db, [change for change in changes if change.verdict.standing.state not in FINAL_STATES])
    return _end(db, [change for change in changes if change.verdict.standing.state in FINAL_STATES])


def _live_on(db: Database, changes: Sequence[Change]) -> None:
    for part in in_parts([change.verdict.standing for change in changes]):
        db.wake_after_commit = True
        db.execute(
            """
            UPDATE live SET lane = c.lane, state = c.state, run_at = c.run_at, wake_at = c.wake_at,
                attempts = c.attempts, failures = c.failures, interruptions = c.interruptions,
                node = NULL, claim = NULL, claimed_at = NULL
            FROM ROWS(job bigint, lane bigint, state text, run_at bigint, wake_at bigint,
                      attempts integer, failures integer, interruptions integer) c
            WHERE live.job = c.job
            """,
            [
                (
                    s.job,
                    s.lane,
                    s.state,
                    s.run_at,
                    wake_at(s.state, s.run_at, s.deadline),
                    s.attempts,
                    s.failures,
                    s.interruptions,
                )
                for s in part
            ],
        )
    attempts = [(before.job, before.attempts, *last[:-1]) for before, _, last, _ in changes if last]
    db.insert("attempt", ("job", "number", *LastAttempt._fields[:-1]), attempts)


def _end(db: Database, changes: Sequence[Change]) -> list[int]:
    if not changes:
        return []
    never_ran = LastAttempt(db.now())
    rows = [
        (after.job, after.state, after.attempts, reason, int(by_parent) or None, *(last or never_ran))
        for _, (after, reason, by_parent), last, _ in changes
    ]
    db.insert("ended", ("job", "state", "attempts", "reason", "by_parent", *LastAttempt._fields), rows)
    lanes = lanes_by_id(db, [change.before.lane for change in changes])
    unrun: dict[tuple[str, State], int] = defaultdict(int)
    for before, verdict, last, waited in changes:
        queue, state = lanes[before.lane].queue, verdict.standing.state
        if last and last.started_at:
            activity.note(db, queue, state, [last.finished_at - last.started_at], waited)
        else:
            unrun[queue, state] += 1
    for (queue, state), count in unrun.items():
        activity.note_unrun(db, queue, state, count)
    states = {change.before.job: change.verdict.standing.state for change in changes}
    decided = retire(db, list(states), {job for job, state in states.items() if state != "succeeded"})
    aftermath.follow(
        db, [job for job, state in states.items() if state in ("succeeded", "failed", "expired")]
    )
    return decided


def retire(db: Database, jobs: Sequence[int], unsuccessful: Collection[int] = ()) -> list[int]:
    """Take jobs that have ended out of `live`, and tell their children. Returns those now decided."""
    finished_parents: Counter[int] = Counter()
    doomed = set()
    db.execute_among(jobs, "DELETE FROM live WHERE job IN ?")
    for parent, child in db.rows_among(jobs, ("SELECT parent, child FROM edge WHERE parent IN ?", ()))[0]:
        finished_parents[child] += 1
        if parent in unsuccessful:
            doomed.add(child)
    decided = []
    for part in in_parts(sorted(finished_parents)):
        _lock_in_order(db, part)
        changed = db.rows(
            """
            UPDATE live SET pending = pending - c.finished,
                wake_at = CASE WHEN pending = c.finished OR (c.doomed = 1 AND run_when = 'success')
                          THEN 0 ELSE wake_at END
            FROM ROWS(child bigint, finished integer, doomed integer) c
            WHERE live.job = c.child
            RETURNING job, wake_at
            """,
            [(child, finished_parents[child], int(child in doomed)) for child in part],
        )
        decided += [child for child, wake in changed if wake == 0]
    db.wake_after_commit |= bool(decided)
    return decided


def lock_children(db: Database, parents: Sequence[int], also: Collection[int] = ()) -> None:
    """For a transaction that ends jobs in more than one step: all that it will wait for, at once."""
    for part in in_parts(sorted({*relatives.children_of(db, parents), *also})):
        _lock_in_order(db, part)


def _lock_in_order(db: Database, jobs: Sequence[int]) -> None:
    db.execute("SELECT 1 FROM live WHERE job IN ? ORDER BY job FOR NO KEY UPDATE", jobs)


def advance(db: Database, jobs: Sequence[int], generations: float = float("inf")) -> list[int]:
    """Move on jobs whose time has come or whose parents have ended, and then their descendants.

    A job that another transaction holds, or that lies beyond `generations`, keeps its `wake_at` and
    is left for a later tick. Returns those that were cancelled because of a parent.
    """
    cancelled: list[int] = []
    while jobs and generations:
        # Children first, so that no job's fate depends on where a part happens to end.
        generation, jobs = sorted(set(jobs), reverse=True), []
        for part in in_parts(generation):
            changes = _moves(db, part)
            cancelled += [change.before.job for change in changes if change.verdict.by_parent]
            jobs += apply(db, changes)
        generations -= 1
    return sorted(cancelled)


def _moves(db: Database, jobs: Sequence[int]) -> list[Change]:
    idle = [each for each in standings(db, jobs, "FOR NO KEY UPDATE SKIP LOCKED") if each.state != "running"]
    parents = _unsuccessful_parents(db, [each.job for each in idle if each.state == "waiting"])
    now = db.now()
    changes = [Change(each, between_attempts(each, parents.get(each.job, ()), now)) for each in idle]
    states = {change.before.job: change.verdict.standing.state for change in changes}
    held = _keep_in_turn(db, [job for job in parents if states[job] in ("queued", "scheduled")])
    ending = [job for job, state in states.items() if state in FINAL_STATES]
    held |= _put_off(db, set(ending) - lock_to_end(db, ending))
    return [change for change in changes if change.before.job not in held]


def _keep_in_turn(db: Database, released: Sequence[int]) -> set[int]:
    """A schedule's run whose forerunner ended unrun waits for what that one did. Returns such runs."""
    edges = relatives.earlier_runs(db, released)
    free = _lock_if_free(db, sorted({parent for parent, _ in edges}), "FOR KEY SHARE")
    put_off = _put_off(db, {child for parent, child in edges if parent not in free})
    if new := [(parent, child) for parent, child in edges if child not in put_off]:
        db.insert("edge", ("parent", "child"), new)
        db.execute(
            """
            UPDATE live SET pending = c.parents, wake_at = deadline
            FROM ROWS(child bigint, parents integer) c WHERE live.job = c.child
            """,
            list(Counter(child for _, child in new).items()),
        )
    return {child for _, child in edges}


def _put_off(db: Database, jobs: set[int]) -> set[int]:
    """Leave them for a later tick, which looks only at `wake_at`."""
    for part in in_parts(list(jobs)):
        db.execute("UPDATE live SET wake_at = 0 WHERE job IN ?", part)
    return jobs


def lock_to_end(db: Database, jobs: Sequence[int]) -> set[int]:
    """Those that no open transaction is giving a child, and whose children nobody else holds."""
    free = _lock_if_free(db, jobs, "FOR UPDATE")
    edges = relatives.edges_to_unfinished(db, sorted(free))
    free_children = _lock_if_free(db, sorted({child for _, child in edges}), "FOR NO KEY UPDATE")
    return free - {parent for parent, child in edges if child not in free_children}


def _lock_if_free(db: Database, jobs: Sequence[int], lock: str) -> set[int]:
    sql = f"SELECT job FROM live WHERE job IN ? {lock} SKIP LOCKED"
    return {job for part in in_parts(jobs) for job in db.ids(sql, part)}


def due_to_advance(db: Database, now: int, limit: int) -> list[int]:
    return db.ids("SELECT job FROM live WHERE wake_at <= ? ORDER BY wake_at LIMIT ?", now, limit)


def _unsuccessful_parents(db: Database, jobs: Sequence[int]) -> Mapping[int, list[tuple[int, State]]]:
    found = defaultdict(list)
    for part in in_parts(jobs):
        for child, parent, state in db.rows(
            """
            SELECT g.child, g.parent, (SELECT state FROM ended WHERE job = g.parent)
            FROM edge g WHERE g.child IN ?
            """,
            part,
        ):
            if state not in (None, "succeeded"):
                found[child].append((parent, state))
    return found
