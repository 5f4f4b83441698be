"""The part of the Python API that concerns schedules."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Unpack

from nexjob_cli.client import timetable
from nexjob_cli.client.setting import Setting
from nexjob_cli.model import checks
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.new_job import Duration, JobOptions, NewJob, Target
from nexjob_cli.model.status import ScheduleStatus
from nexjob_cli.model.times import from_datetime, parse_time, zone_name
from nexjob_cli.model.timing import Misfire, Overlap, Timing, make_timing
from nexjob_cli.store import schedules


class ScheduleMethods:
    """Wherever a method takes `app`, it is needed only if several apps have a schedule of that name."""

    _setting: Setting

    def schedules(self, queues: Collection[str] = (), *, history: int = 10) -> list[ScheduleStatus]:
        """Every schedule, or those that feed these queues, each with up to `history` of its latest runs."""
        with self._setting.pool.reading() as db:
            found = timetable.statuses(db, self._setting, history)
        return [each for each in found if not queues or each.queue in queues]

    def upsert_schedule(
        self,
        name: str,
        target: Target | None = None,
        input: object = None,
        *,
        cron: str | None = None,
        every: Duration | None = None,
        timezone: str | None = None,
        overlap: Overlap = "skip",
        misfire: Misfire = "once",
        jitter: Duration = 0,
        **options: Unpack[JobOptions],
    ) -> bool:
        """Add or update a schedule that stays until it is removed. True if it is new."""
        timezone = timezone or self._setting.timezone
        timing = make_timing(
            cron=cron, every=every, timezone=timezone, overlap=overlap, misfire=misfire, jitter=jitter
        )
        return timetable.upsert(self._setting, name, timing, NewJob(target, input, **options))

    def remove_schedule(self, name: str, *, app: str | None = None) -> bool:
        """Remove a schedule that was added at run time. False if there is none of that name."""
        with self._setting.pool.writing(create=False) as db:
            schedule = timetable.find(db, self._setting, name, app)
            if (schedule and schedule.request is None) or (
                not schedule and timetable.is_in_own_file(self._setting, name)
            ):
                raise InputError(
                    f"the schedule {name!r} is declared in the jobs file: remove it there, or pause it"
                )
            if schedule:
                schedules.remove(db, schedule)
        return schedule is not None

    def pause_schedule(self, name: str, *, app: str | None = None) -> bool:
        """Returns whether that changed anything. The pause survives restarts and reloads."""
        return self._set_schedule_paused(name, app, True)

    def resume_schedule(self, name: str, *, app: str | None = None) -> bool:
        return self._set_schedule_paused(name, app, False)

    def _set_schedule_paused(self, name: str, app: str | None, pause: bool) -> bool:
        with self._setting.pool.writing(create=timetable.is_in_own_file(self._setting, name)) as db:
            return schedules.set_paused(db, timetable.require(db, self._setting, name, app), pause)

    def trigger_schedule(self, name: str, *, at: datetime | str | None = None, app: str | None = None) -> int:
        """Run a schedule now, leaving its cadence alone. `at` is the job's `scheduled_for`."""
        return self.backfill_schedule(name, at, None, app=app)[0]

    def backfill_schedule(
        self, name: str, start: datetime | str | None, until: datetime | str | None, *, app: str | None = None
    ) -> list[int]:
        """Run every occurrence from `start` to `until`, both included, one after another."""
        with self._setting.pool.writing(create=timetable.is_in_own_file(self._setting, name)) as db:
            return timetable.trigger(db, timetable.require(db, self._setting, name, app), start, until)

    def next_runs(
        self,
        schedule: str,
        *,
        timezone: str | None = None,
        after: datetime | str | None = None,
        count: int = 5,
    ) -> list[datetime]:
        """The coming occurrences of a schedule's name or of a cron expression, in its zone."""
        timing = self._timing_of(schedule)
        timing = timing._replace(timezone=zone_name(timezone)) if timezone else timing
        # An expression needs no database, and so goes by this machine's clock.
        now = from_datetime(datetime.now(UTC)) if _is_expression(schedule) else self._setting.pool.now()
        start = now if after is None else parse_time(after, timing.timezone, now)
        return timetable.upcoming(timing, start, checks.integer("the number of times", count, 1, 10_000))

    def _timing_of(self, schedule: str) -> Timing:
        file = self._setting.file
        if file and schedule in file.jobs and (timing := file.jobs[schedule].timing):
            return timing
        if _is_expression(schedule):
            return make_timing(cron=schedule, timezone=self._setting.timezone)
        with self._setting.pool.reading() as db:
            if stored := timetable.find(db, self._setting, schedule, None):
                return stored.timing
            if len(schedule.split()) > 1:
                return make_timing(cron=schedule)
            raise timetable.unknown(db, schedule)


def _is_expression(schedule: str) -> bool:
    return schedule.lstrip()[:1] in ("", "@", "*") or len(schedule.split()) > 3
