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
    # In a tick's order: first the jobs that wait for no parent, and then all children at once.
    waiting = {each.job for each in standings(db, ids) if each.state == "waiting"}
    found = standings(db, [job for job in ids if job not in waiting], "FOR UPDATE")
    lock_children(db, [*waiting, *(each.job for each in found if each.state != "running")], also=waiting)
    found = sorted(found + standings(db, sorted(waiting), "FOR UPDATE"))
    changes = Changes([each.job for each in found if not each.cancel])
    changes.refused = {each.job: "it is already being stopped" for each in found if each.cancel}
    changes.stopping = [each.job for each in found if each.state == "running" and not each.cancel]
    for part in in_parts(changes.stopping):
        db.execute("UPDATE live SET cancel = ? WHERE job IN ?", reason, part)
        db.wake_after_commit = True
    idle = [each for each in found if each.state != "running"]
    cancelled = [Change(each, Verdict(each._replace(state="cancelled"), reason)) for each in idle]
    doomed = _doomed_with(db, [each.job for each in idle])
    decided = apply(db, cancelled + doomed)
    verdicts = [change.verdict for change in doomed] + advance(db, decided)
    changes.descendants = [verdict.standing.job for verdict in verdicts if verdict.by_parent]
    return changes


def _doomed_with(db: Database, cancelled: Sequence[int]) -> list[Change]:
    """Every generation at once, so that a long chain is brief. Empty if another transaction holds any."""
    descendants = relatives.needing_success_of(db, cancelled)
    if len(lock_to_end(db, descendants)) < len(descendants):
        return []
    ending = {*cancelled, *descendants}
    parents: dict[int, list[tuple[int, State]]] = defaultdict(list)
    for parent, child in relatives.edges_into(db, descendants):
        if parent in ending:
            parents[child].append((parent, "cancelled"))
    now = db.now()
    return [
        Change(each, between_attempts(each, parents[each.job], now)) for each in standings(db, descendants)
    ]


def run_now(db: Database, selection: Selection) -> Changes:
    ids = candidates(db, selection, ("scheduled", "retrying", "waiting"))
    now = db.now()
    ahead = [each for each in standings(db, ids, "FOR NO KEY UPDATE") if each.run_at > now]
    states: dict[State, State] = {"scheduled": "queued", "retrying": "queued", "waiting": "waiting"}
    ahead = [each for each in ahead if each.state in states]
    apply(db, [Change(each, Verdict(each._replace(state=states[each.state], run_at=now))) for each in ahead])
    changes = Changes([each.job for each in ahead])
    for part in in_parts(changes.changed):
        db.execute("UPDATE job SET run_at = ? WHERE id IN ?", now, part)
    advance(db, [each.job for each in ahead if each.state == "waiting"])
    return explain_refusals(db, selection, changes, "with no delay or backoff to end")


def remove(db: Database, selection: Selection) -> Changes:
    changes = Changes()
    for part in in_parts(candidates(db, selection, FINAL_STATES)):
        needed: dict[int, int] = dict(relatives.edges_to_unfinished(db, part))
        changes.changed += retention.delete(db, [job for job in part if job not in needed])
        if selection.ids is not None:
            changes.refused |= {job: f"job {child} still waits on it" for job, child in needed.items()}
    return explain_refusals(db, selection, changes, "and only a finished job can be removed: cancel it first")
