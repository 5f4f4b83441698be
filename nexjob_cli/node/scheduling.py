"""Enqueues the occurrences of schedules that have fallen due."""

from collections.abc import Mapping, Sequence

from nexjob_cli.model.alerts import SKIPS_THAT_ALERT
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.occurrences import cursor_after, take_due
from nexjob_cli.model.times import SECOND
from nexjob_cli.store import control, schedules
from nexjob_cli.store.database import Database
from nexjob_cli.store.firing import Firing
from nexjob_cli.store.schedules import Schedule

_AT_A_TIME = 1000
_OCCURRENCES_AT_A_TIME = 5000
# Later than this, an occurrence counts as missed even though a daemon was there: it was suspended, say.
_MERELY_LATE = 30 * SECOND


def fire_due(db: Database, firer: str, watched_since: int) -> None:
    now = db.now()
    watched_since = max(watched_since, now - _MERELY_LATE)
    due, total = [], 0
    for schedule in schedules.lock_due(db, firer, now, _AT_A_TIME):
        if total < _OCCURRENCES_AT_A_TIME and schedule.occurrence is not None:
            times, cursor = take_due(schedule.timing, schedule.name, schedule.occurrence, watched_since, now)
            due.append((schedule, times, cursor))
            total += len(times)
    if not due:
        return
    done = schedules.already_enqueued(db, [(each.id, time) for each, times, _ in due for time in times])
    unfinished = schedules.unfinished_jobs(db, [each.id for each, _, _ in due if _looks_back(each)])
    firing, moves = Firing(db, [each for each, _, _ in due]), []
    for schedule, times, cursor in due:
        times = [time for time in times if (schedule.id, time) not in done]
        was_missed = (schedule.next_at or now) < watched_since
        skips = (
            _add(db, firing, schedule, times, unfinished[schedule.id], was_missed)
            if times
            else schedule.skips
        )
        moves.append((schedule.id, cursor, skips))
    firing.store()
    schedules.move(db, moves)


def _looks_back(schedule: Schedule) -> bool:
    return schedule.timing.overlap != "allow" or schedule.timing.misfire == "all"


def _add(
    db: Database,
    firing: Firing,
    schedule: Schedule,
    times: Sequence[int],
    unfinished: Mapping[int, bool],
    was_missed: bool,
) -> int:
    """Returns how many occurrences in a row have now been skipped."""
    overlap = "queue" if was_missed and schedule.timing.misfire == "all" else schedule.timing.overlap
    if overlap == "allow":
        firing.add(schedule, times)
    elif overlap == "queue":
        last = [job for job, is_awaited in unfinished.items() if not is_awaited]
        firing.add(schedule, times, after=last, in_turn=True)
    elif overlap == "replace":
        stopping = control.cancel_jobs(db, sorted(unfinished), "replaced by the schedule's next run").stopping
        firing.add(schedule, times[-1:], after=stopping)
    else:
        return _add_or_skip(firing, schedule, times, min(unfinished, default=None))
    return 0


def _add_or_skip(firing: Firing, schedule: Schedule, times: Sequence[int], blocker: int | None) -> int:
    skips = schedule.skips
    if blocker is None:
        firing.add(schedule, times[:1])
        times, skips = times[1:], 0
    which = "" if blocker is None else f", job {blocker},"
    for time in times:
        skips += 1
        reason = f'the previous run{which} was still unfinished (overlap = "skip")'
        firing.skip(schedule, time, reason, alert=skips == SKIPS_THAT_ALERT)
    return skips


def fire_boot_jobs(db: Database, file: JobsFile, host: str, boot: str) -> None:
    """Each @reboot job runs once in each boot of each host, but not in the boot that first saw it."""
    names = {name for name, job in file.jobs.items() if job.timing and job.timing.at_boot}
    known = [each for each in schedules.listed(db, app=file.app.name) if each.name in names] if names else []
    due = [
        each
        for each in known
        if schedules.note_boot(db, each.id, host, boot) and each.timing.enabled and not each.paused
    ]
    firing = Firing(db, due)
    for schedule in due:
        firing.add(schedule, [db.now()])
    firing.store()


def rewind(db: Database) -> None:
    """After the clock was set back, bring back the cursors that it had carried into the future."""
    now = db.now()
    ahead = schedules.lock_moved_after(db, now + SECOND)
    schedules.move(db, [(each.id, cursor_after(each.timing, each.name, now), each.skips) for each in ahead])
