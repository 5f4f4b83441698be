"""Schedules as callers see and change them."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from nexjob_cli.client.setting import Setting
from nexjob_cli.model import checks
from nexjob_cli.model.catalog import Declared
from nexjob_cli.model.codec import compact
from nexjob_cli.model.declaration import App, JobsFile
from nexjob_cli.model.errors import ConfigError, InputError, NotFoundError
from nexjob_cli.model.hints import did_you_mean
from nexjob_cli.model.job import FINAL_STATES, State
from nexjob_cli.model.new_job import NewJob
from nexjob_cli.model.occurrences import MAX_CATCH_UP, cursor_after
from nexjob_cli.model.plan import Plan, target_name
from nexjob_cli.model.status import Run, ScheduleStatus
from nexjob_cli.model.times import SECOND, has_date, parse_time, to_datetime, zone
from nexjob_cli.model.timing import Timing
from nexjob_cli.store import nodes, publishing, schedules
from nexjob_cli.store.database import Database
from nexjob_cli.store.declarations import Published
from nexjob_cli.store.firing import Firing, request_of
from nexjob_cli.store.schedules import RunJob, Schedule

_OVERDUE_AFTER = 30 * SECOND
_MOST_BACKFILLED = 10 * MAX_CATCH_UP
# A batch is as its most telling job is.
_TELLING: tuple[State, ...] = (
    "running",
    "retrying",
    "queued",
    "scheduled",
    "waiting",
    "failed",
    "expired",
    "cancelled",
    "succeeded",
    "skipped",
)


def statuses(db: Database, setting: Setting, history: int) -> list[ScheduleStatus]:
    stored = schedules.listed(db)
    published, now = Published(db.rows), db.now()
    published.prefetch([str(request_of(each).target or "") for each in stored])
    by_schedule = defaultdict(list)
    for recent in schedules.recent_jobs(db, [each.id for each in stored], history):
        by_schedule[recent.schedule].append(recent)
    found = []
    for schedule in stored:
        declared = published.matching(str(request_of(schedule).target or ""))
        status = _status(schedule, [each for each in declared if each.app.name == schedule.app], now)
        _add_history(db, status, schedule, by_schedule[schedule.id], history)
        found.append(status)
    if file := _unserved_file(db, setting):
        known = {each.name for each in stored if each.app == file.app.name}
        for name, job in file.jobs.items():
            if job.timing and name not in known:
                cursor = cursor_after(job.timing, name, now)
                unread = Schedule(0, file.app.name, name, job.timing, None, *cursor, False, 0)
                found.append(_status(unread, [Declared(file.app, job)], now))
    return sorted(found, key=lambda each: (each.app, each.name))


def _unserved_file(db: Database, setting: Setting) -> JobsFile | None:
    """The caller's jobs file, if no daemon of its app is there to publish it."""
    alive = [each.profile for each in nodes.members(db) if nodes.is_alive(db, each, db.now())]
    if any(profile.config == setting.location.config for profile in alive):
        return None  # without the cost of reading it
    try:
        file = setting.file
    except ConfigError:  # what is stored can still be shown
        return None
    return None if not file or any(each.config and each.app == file.app.name for each in alive) else file


def _status(schedule: Schedule, declared: Sequence[Declared], now: int) -> ScheduleStatus:
    timing, request = schedule.timing, request_of(schedule)
    next_at = None if schedule.paused else schedule.due_at
    return ScheduleStatus(
        name=schedule.name,
        app=schedule.app,
        target=str(request.target or request.shell or " ".join(request.exec or ())),
        queue=request.queue
        or (declared[0].job.queue if declared else None)
        or App(schedule.app).default_queue,
        declared=schedule.request is None,
        cron=timing.cron,
        every=timing.every,
        timezone=timing.timezone,
        description=timing.describe(),
        overlap=timing.overlap,
        misfire=timing.misfire,
        enabled=timing.enabled,
        paused=schedule.paused,
        overdue=next_at is not None and next_at < now - _OVERDUE_AFTER,
        next_run=None if next_at is None else to_datetime(next_at, zone(timing.timezone)),
    )


def _add_history(
    db: Database, status: ScheduleStatus, schedule: Schedule, jobs: list[RunJob], most: int
) -> None:
    by_occurrence = defaultdict(list)
    for job in jobs:
        by_occurrence[job.occurrence].append(job)
    for occurrence, batch in sorted(by_occurrence.items(), reverse=True)[:most]:
        telling = min(batch, key=lambda each: (_TELLING.index(each.state), each.job))
        spans = [
            (each.started_at, each.finished_at) for each in batch if each.started_at and each.finished_at
        ]
        ended = max(end for _, end in spans) if spans and telling.state in FINAL_STATES else None
        duration = ended and (ended - min(start for start, _ in spans)) / SECOND
        scheduled_for = to_datetime(occurrence, zone(status.timezone))
        status.runs.append(Run(telling.job, scheduled_for, telling.state, duration))
        if ended and telling.state == "succeeded" and status.last_success is None:
            status.last_success = to_datetime(ended)
    finished = (run for run in status.runs if run.state in FINAL_STATES and run.state != "skipped")
    if last := next(finished, None):
        status.last_run, status.last_state = last.scheduled_for, last.state
    if durations := [
        run.duration for run in status.runs if run.state == "succeeded" and run.duration is not None
    ]:
        status.usual_duration = sorted(durations)[len(durations) // 2]
    if (
        status.last_success is None
        and len(by_occurrence) >= most
        and (at := schedules.last_success(db, schedule))
    ):
        status.last_success = to_datetime(at)


def find(db: Database, setting: Setting, name: str, app: str | None) -> Schedule | None:
    found = schedules.listed(db, name=checks.text("the schedule's name", name), app=app)
    if len(found) > 1:
        found = [each for each in found if each.app == setting.app] or found
    if len(found) > 1:
        apps = ", ".join(sorted(each.app for each in found))
        raise InputError(f"the apps {apps} each have a schedule {name!r}: choose one with --app")
    return found[0] if found else None


def require(db: Database, setting: Setting, name: str, app: str | None) -> Schedule:
    """In a write transaction. The caller's file is published first if no daemon is there to do it."""
    if (schedule := find(db, setting, name, app)) is None and is_in_own_file(setting, name):
        assert setting.file
        version = publishing.public_part(setting.file)
        publishing.lock(db, version.app)
        if _unserved_file(db, setting):
            publishing.add(db, version)
            publishing.merge(db, version.app, [version.digest])
            schedule = find(db, setting, name, app)
    if schedule is None:
        raise unknown(db, name)
    return schedule


def unknown(db: Database, name: str) -> NotFoundError:
    hint = did_you_mean(name, [each.name for each in schedules.listed(db)])
    return NotFoundError(f"there is no schedule {name!r}{hint or ': `nexjob schedule ls` lists them'}")


def is_in_own_file(setting: Setting, name: str) -> bool:
    return bool(setting.file and name in setting.file.jobs and setting.file.jobs[name].timing)


def upsert(setting: Setting, name: str, timing: Timing, job: NewJob) -> bool:
    checks.text("the schedule's name", name, checks.MAX_NAME)
    if timing.at_boot:
        raise InputError("@reboot belongs to a host, so declare it in that host's jobs file")
    if job.at is not None or job.after is not None or has_date(job.deadline):
        raise InputError("a schedule's jobs cannot have a fixed time, a fixed deadline or parents")
    if is_in_own_file(setting, name):
        raise schedules.already_declared(name)
    occasion = setting.occasion()
    plan = Plan([job], setting.catalog(), occasion)
    lane = [draft for chunk in plan.chunks() for draft in chunk][plan.first_position].stencil.lane
    job = job._replace(
        target=None if job.target is None else target_name(job.target),
        input=None if job.input is None else json.loads(checks.input_json(job.input)),
        cwd=job.cwd or (occasion.cwd if job.target is None else None),
        tags=checks.several(job.tags) or None,
        context=job.context and dict(job.context),
    )
    record: dict[str, Any] = {
        key: value.total_seconds() if isinstance(value, timedelta) else value
        for key, value in job._asdict().items()
        if value is not None
    }
    with setting.pool.writing() as db:
        return schedules.upsert(db, lane.app, name, timing, compact(record))


def trigger(
    db: Database, schedule: Schedule, first: datetime | str | None, last: datetime | str | None
) -> list[int]:
    firing = Firing(db, [schedule], by_hand=True)
    firing.add(schedule, _occurrences(schedule.timing, first, last, db.now()), in_turn=True)
    return firing.store()


def _occurrences(
    timing: Timing, first: datetime | str | None, last: datetime | str | None, now: int
) -> list[int]:
    if first is None:
        if last is not None:
            raise InputError("--until needs --for, the time to start from")
        return [now]
    start = parse_time(first, timing.timezone, now - 86400 * SECOND)
    if start > now:
        raise InputError("only past occurrences can be triggered: the schedule enqueues the others itself")
    if last is None:
        return [start]
    end = min(now, parse_time(last, timing.timezone, start))
    found = timing.latest(start - 1, end, _MOST_BACKFILLED + 1)
    if not found:
        raise InputError("the schedule has no occurrence between those times")
    if len(found) > _MOST_BACKFILLED:
        raise InputError(f"a backfill covers at most {_MOST_BACKFILLED:,} occurrences: shorten the range")
    return found


def upcoming(timing: Timing, after: int, count: int) -> list[datetime]:
    times: list[datetime] = []
    instant: int | None = after
    while len(times) < count and instant is not None:
        if (instant := timing.next_after(instant)) is not None:
            times.append(to_datetime(instant, zone(timing.timezone)))
    return times
