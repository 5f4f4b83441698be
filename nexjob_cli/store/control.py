"""Cancelling, hurrying and removing jobs."""

from collections import defaultdict
from collections.abc import Sequence

from nexjob_cli.model.decide import Verdict, between_attempts
from nexjob_cli.model.job import FINAL_STATES, UNFINISHED_STATES, Changes, Selection, State
from nexjob_cli.store import jobs, relatives, retention, search
from nexjob_cli.store.database import Database, in_parts
from nexjob_cli.store.transitions import Change, advance, apply, lock_children, lock_to_end, standings


def candidates(db: Database, selection: Selection, states: Sequence[State]) -> list[int]:
    """The selected jobs that are in one of the states that an action applies to."""
    wanted = tuple(state for state in selection.states or states if state in states)
    return search.every(db, selection._replace(states=wanted)) if wanted else []


def explain_refusals(db: Database, selection: Selection, changes: Changes, needs: str) -> Changes:
    left = sorted(set(selection.ids or ()).difference(changes.changed, changes.refused))
    visible = search.every(db, selection._replace(ids=tuple(left))) if left else []
    states = jobs.states_of(db, visible)
    is_filtered = selection != Selection(ids=selection.ids)
    missing = "there is no such job" + (" among those that the filters select" if is_filtered else "")
    for job in left:
        changes.refused[job] = f"it is {states[job]}, {needs}" if job in states else missing
    return changes


def cancel(db: Database, selection: Selection, reason: str) -> Changes:
    changes = cancel_jobs(db, candidates(db, selection, UNFINISHED_STATES), reason)
    if selection.ids is None:
        changes.refused = {}
    return explain_refusals(db, selection, changes, "and only an unfinished job can be cancelled")


def cancel_jobs(db: Database, ids: Sequence[int], reason: str) -> Changes:
    changes = Changes()
    idle = _lock_to_cancel(db, ids, changes)
    for part in in_parts(changes.stopping):
        db.execute("UPDATE live SET cancel = ? WHERE job IN ?", reason, part)
        db.wake_after_commit = True
    # Every generation at once, so that a long chain is brief, unless another transaction holds any.
    doomed = relatives.needing_success_of(db, idle)
    if len(lock_to_end(db, doomed)) < len(doomed):
        doomed = []
    decided = []
    for part in in_parts(idle):
        found = standings(db, part)
        decided += apply(db, [Change(s, Verdict(s._replace(state="cancelled"), reason)) for s in found])
    changes.descendants = doomed + advance(db, decided + _cancel_doomed(db, doomed, idle))
    return changes


def _lock_to_cancel(db: Database, ids: Sequence[int], changes: Changes) -> list[int]:
    """Notes each job in `changes`, and returns those that are not running."""
    idle = []

    def lock(jobs: Sequence[int]) -> None:
        for part in in_parts(jobs):
            sql = "SELECT job, state, cancel FROM live WHERE job IN ? ORDER BY job FOR UPDATE"
            for job, state, cancel in db.rows(sql, part):
                if state != "running":
                    idle.append(job)
                if cancel:
                    changes.refused[job] = "it is already being stopped"
                else:
                    changes.changed.append(job)
                    if state == "running":
                        changes.stopping.append(job)

    # In a tick's order: first the jobs that wait for no parent, and then all children at once.
    sql = "SELECT job FROM live WHERE job IN ? AND state || '' = 'waiting'"
    waiting = {job for part in in_parts(ids) for job in db.ids(sql, part)}
    lock([job for job in ids if job not in waiting])
    lock_children(db, [*waiting, *idle], also=waiting)
    lock(sorted(waiting))
    changes.changed.sort()
    changes.stopping.sort()
    return sorted(idle)


def _cancel_doomed(db: Database, doomed: Sequence[int], cancelled: Sequence[int]) -> list[int]:
    """Returns the children whose fate is now decided."""
    ending = {*cancelled, *doomed} if doomed else ()
    decided = []
    for part in in_parts(doomed):
        parents: dict[int, list[tuple[int, State]]] = defaultdict(list)
        for parent, child in relatives.edges_into(db, part):
            if parent in ending:
                parents[child].append((parent, "cancelled"))
        now, found = db.now(), standings(db, part)
        decided += apply(db, [Change(each, between_attempts(each, parents[each.job], now)) for each in found])
    return decided


def run_now(db: Database, selection: Selection) -> Changes:
    states: dict[State, State] = {"scheduled": "queued", "retrying": "queued", "waiting": "waiting"}
    ids, now = candidates(db, selection, tuple(states)), db.now()
    changes, waiting = Changes(), []
    for part in in_parts(ids):
        ahead = [s for s in standings(db, part, "FOR NO KEY UPDATE") if s.run_at > now and s.state in states]
        apply(db, [Change(s, Verdict(s._replace(state=states[s.state], run_at=now))) for s in ahead])
        hurried = [each.job for each in ahead]
        db.execute_among(hurried, "UPDATE job SET run_at = ? WHERE id IN ?", now)
        changes.changed += hurried
        waiting += [each.job for each in ahead if each.state == "waiting"]
    advance(db, waiting)
    return explain_refusals(db, selection, changes, "with no delay or backoff to end")


def remove(db: Database, selection: Selection) -> Changes:
    changes = Changes()
    for part in in_parts(candidates(db, selection, FINAL_STATES)):
        needed: dict[int, int] = dict(relatives.edges_to_unfinished(db, part))
        changes.changed += retention.delete(db, [job for job in part if job not in needed])
        if selection.ids is not None:
            changes.refused |= {job: f"job {child} still waits on it" for job, child in needed.items()}
    return explain_refusals(db, selection, changes, "and only a finished job can be removed: cancel it first")
