"""Enqueues the occurrences of schedules that have fallen due."""

import logging
import socket
from collections.abc import Sequence
from contextlib import suppress

from nexjob_cli.model.alerts import SKIPS_THAT_ALERT
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.errors import BusyError, InputError
from nexjob_cli.model.occurrences import Cursor, cursor_after, retimed, take_due
from nexjob_cli.model.times import SECOND, zone
from nexjob_cli.model.timing import Overlap
from nexjob_cli.store import control, schedules
from nexjob_cli.store.database import Database
from nexjob_cli.store.firing import Firing, request_of
from nexjob_cli.store.schedules import Schedule, Unfinished

log = logging.getLogger("nexjob")

_AT_A_TIME = 1000
_OCCURRENCES_AT_A_TIME = 5000
# Later than this, an occurrence counts as missed even though a daemon was there: it was suspended, say.
_MERELY_LATE = 30 * SECOND
_PUT_OFF_FOR = 20 * SECOND

_Due = tuple[Schedule, list[int], Cursor, Overlap]  # with its occurrences, and where it goes on from


def fire_due(db: Database, firer: str, watched_since: int) -> None:
    now = db.now()
    watched_since = max(watched_since, now - _MERELY_LATE)
    keyed: list[_Due] = []
    unkeyed: list[_Due] = []
    total = 0
    for schedule in schedules.lock_due(db, firer, now, _AT_A_TIME):
        if total >= _OCCURRENCES_AT_A_TIME or schedule.occurrence is None:
            continue
        missed = (schedule.due_at or now) < watched_since
        try:
            request, _ = request_of(schedule), zone(schedule.timing.timezone)  # this node may know neither
            times, cursor = take_due(schedule.timing, schedule.name, schedule.occurrence, now, missed=missed)
        except InputError as error:
            _put_off(db, schedule, error)
        else:
            (keyed if request.key else unkeyed).append((schedule, times, cursor, _overlap(schedule, missed)))
            total += len(times)
    if unkeyed:
        _fire(db, unkeyed)
    for each in keyed:
        # A caller's open transaction may hold the key. The schedule then stays due.
        with suppress(BusyError), db.savepoint(), db.impatient():
            _fire(db, [each])


def _fire(db: Database, due: Sequence[_Due]) -> None:
    done = schedules.already_enqueued(db, [(each.id, time) for each, times, *_ in due for time in times])
    unfinished = schedules.unfinished_jobs(db, [each.id for each, *_, overlap in due if overlap != "allow"])
    firing, moves = Firing(db, [each for each, *_ in due]), []
    for schedule, times, cursor, overlap in due:
        skips = schedule.skips
        if times := [time for time in times if (schedule.id, time) not in done]:
            skips = _add(db, firing, schedule, times, unfinished[schedule.id], overlap)
        moves.append((schedule.id, cursor, skips))
    firing.store()
    schedules.move(db, moves)


def _put_off(db: Database, schedule: Schedule, error: InputError) -> None:
    """It came from a newer nexjob, or names a zone that this machine lacks. The other schedules go on."""
    log.error("schedule %r is overdue, as this node cannot read it: %s", schedule.name, error)
    schedules.move(db, [(schedule.id, Cursor(schedule.occurrence, db.now() + _PUT_OFF_FOR), schedule.skips)])


def _overlap(schedule: Schedule, missed: bool) -> Overlap:
    return "queue" if missed and schedule.timing.misfire == "all" else schedule.timing.overlap


def _add(
    db: Database,
    firing: Firing,
    schedule: Schedule,
    times: Sequence[int],
    unfinished: Sequence[Unfinished],
    overlap: Overlap,
) -> int:
    """Returns how many occurrences in a row have now been skipped."""
    if overlap == "allow":
        firing.add(schedule, times)
    elif overlap == "queue":
        last = [each.job for each in unfinished if not each.awaited]
        firing.add(schedule, times, after=last, in_turn=True)
    elif overlap == "replace":
        firing.add(schedule, times[-1:], after=_make_way(db, schedule, unfinished))
    elif unfinished:
        blocker = min(each.job for each in unfinished)
        reason = f'the previous run, job {blocker}, was still unfinished (overlap = "skip")'
        for skips, time in enumerate(times, schedule.skips + 1):
            firing.skip(schedule, time, reason, alert=skips == SKIPS_THAT_ALERT)
        return schedule.skips + len(times)
    else:
        firing.add(schedule, times[:1])
        for time in times[1:]:  # the daemon was held up, which is no sign of a hung job
            firing.skip(schedule, time, 'it fell due with the previous run (overlap = "skip")', alert=False)
    return 0


def _make_way(db: Database, schedule: Schedule, unfinished: Sequence[Unfinished]) -> list[int]:
    """Cancel the previous run, but not a catch-up or a backfill. Returns the jobs to wait for."""
    backlog = {each for each in unfinished if _was_enqueued_as_backlog(schedule, each)}
    replaced = sorted(each.job for each in unfinished if each not in backlog)
    changes = control.cancel_jobs(db, replaced, "replaced by the schedule's next run")
    stopping = [*changes.stopping, *changes.refused]  # the latter were told to stop earlier
    last = max(backlog).occurrence if backlog else None
    return stopping + [each.job for each in backlog if each.occurrence == last]


def _was_enqueued_as_backlog(schedule: Schedule, job: Unfinished) -> bool:
    following = cursor_after(schedule.timing, schedule.name, job.occurrence).due_at
    return following is not None and following <= job.created_at


def fire_boot_jobs(db: Database, file: JobsFile, host: str, boot: str) -> None:
    """Each @reboot job runs once in each boot of each host, but not in the boot that first saw it."""
    names = {name for name, job in file.jobs.items() if job.timing and job.timing.at_boot}
    known = [each for each in schedules.listed(db, app=file.app.name) if each.name in names] if names else []
    due = [
        each
        for each in known
        if schedules.note_boot(db, each.id, host, boot) and each.timing.enabled and not each.paused
    ]
    firing = Firing(db, due, host=socket.gethostname())
    for schedule in due:
        firing.add(schedule, [db.now()])
    firing.store()


def rewind(db: Database) -> None:
    """After the clock was set back, bring back the cursors that it had carried into the future."""
    now = db.now()
    ahead = schedules.lock_moved_after(db, now + SECOND)
    moves = [(each.id, retimed(each.timing, each.name, each.occurrence, now), each.skips) for each in ahead]
    schedules.move(db, moves)
