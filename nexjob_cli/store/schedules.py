"""Schedules and their cursors."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from nexjob_cli.model.codec import decode, encode
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.job import State
from nexjob_cli.model.occurrences import Cursor, cursor_after, retimed
from nexjob_cli.model.times import SECOND
from nexjob_cli.model.timing import Timing
from nexjob_cli.store.database import Database, Row, in_parts

ANY_NODE = "any"

_COLUMNS = "id, app, name, timing, request, occurrence, next_at, paused, skips"


class Schedule(NamedTuple):
    id: int
    app: str
    name: str
    timing: Timing
    request: str | None  # a batch record, if it was added at run time
    occurrence: int | None
    next_at: int | None
    paused: bool
    skips: int

    @property
    def due_at(self) -> int | None:
        """The same as `next_at`, unless a node has put that off."""
        if self.next_at is None or self.occurrence is None:
            return None
        return self.occurrence + self.timing.delay(self.name, self.occurrence)


class Unfinished(NamedTuple):
    job: int
    occurrence: int
    created_at: int
    awaited: int | None  # 1 if another unfinished job of its schedule waits for it


class RunJob(NamedTuple):
    """One of the jobs that an occurrence enqueued."""

    schedule: int
    occurrence: int
    job: int
    state: State
    started_at: int | None
    finished_at: int | None


class _Stored(NamedTuple):
    timing: str | None = None
    request: str | None = None
    occurrence: int | None = None

    @property
    def is_declared(self) -> bool:
        return self.timing is not None and self.request is None


def fired_by(app: str) -> str:
    return f"app:{app}"


def listed(db: Database, *, name: str | None = None, app: str | None = None) -> list[Schedule]:
    given = {
        condition: value for condition, value in (("name = ?", name), ("app = ?", app)) if value is not None
    }
    return _select(db, " AND ".join(["timing IS NOT NULL", *given]), *given.values())


def lock_due(db: Database, firer: str, now: int, limit: int) -> list[Schedule]:
    condition = "fired_by = ? AND next_at <= ? AND paused = 0 ORDER BY next_at LIMIT ? FOR UPDATE SKIP LOCKED"
    return [each for whose in {firer, ANY_NODE} for each in _select(db, condition, whose, now, limit)]


def lock_moved_after(db: Database, now: int) -> list[Schedule]:
    return _select(db, "timing IS NOT NULL AND moved_at > ? ORDER BY id FOR UPDATE", now)


def _select(db: Database, condition: str, *parameters: object) -> list[Schedule]:
    rows = db.rows(f"SELECT {_COLUMNS} FROM schedule WHERE {condition}", *parameters)
    return [
        Schedule(id, app, name, _timing(timing), request, occurrence, next_at, bool(paused), skips)
        for id, app, name, timing, request, occurrence, next_at, paused, skips in rows
    ]


@lru_cache(maxsize=4096)
def _timing(text: str) -> Timing:
    return decode(Timing, text)


def move(db: Database, moves: Sequence[tuple[int, Cursor, int]]) -> None:
    """Set the cursor and the count of skips of each schedule."""
    for part in in_parts(moves):
        db.execute(
            """
            UPDATE schedule SET occurrence = m.occurrence, next_at = m.next_at, skips = m.skips, moved_at = ?
            FROM ROWS(id bigint, occurrence bigint, next_at bigint, skips integer) m WHERE schedule.id = m.id
            """,
            db.now(),
            [(schedule, *cursor, skips) for schedule, cursor, skips in part],
        )


def declare(db: Database, app: str, timings: Mapping[str, str]) -> None:
    """Make these the app's declared schedules. One that is unchanged keeps its cursor."""
    stored = _lock_by_name(db, "app = ?", app)
    declared = {name: each.timing for name, each in stored.items() if each.is_declared}
    gone = [name for name in declared if name not in timings]
    for part in in_parts(gone):
        db.execute("UPDATE schedule SET timing = NULL, next_at = NULL WHERE name IN ? AND app = ?", part, app)
    changed = {name: timing for name, timing in timings.items() if declared.get(name) != timing}
    _store(db, app, changed, None, stored)
    if gone or changed:
        _forget_boots(db, app)


def _forget_boots(db: Database, app: str) -> None:
    """An @reboot job that is taken out and put back is new again, and waits for the next boot."""
    sql = "SELECT s.id, s.timing FROM boot b CROSS JOIN schedule s WHERE s.id = b.schedule AND s.app = ?"
    if stale := [each for each, timing in db.rows(sql, app) if not (timing and _timing(timing).at_boot)]:
        db.execute("DELETE FROM boot WHERE schedule IN ?", stale)


def upsert(db: Database, app: str, name: str, timing: Timing, request: str) -> bool:
    """Add or update a run-time schedule. True if it is new."""
    stored = _lock_by_name(db, "name = ? AND app = ?", name, app)
    old = stored.get(name, _Stored())
    if old.is_declared:
        raise already_declared(name)
    _store(db, app, {name: encode(timing)}, request, stored)
    return old.timing is None


def already_declared(name: str) -> InputError:
    return InputError(
        f"the schedule {name!r} is declared in the jobs file: edit it there, or use another name"
    )


def _lock_by_name(db: Database, condition: str, *parameters: object) -> dict[str, _Stored]:
    sql = f"SELECT name, timing, request, occurrence FROM schedule WHERE {condition} ORDER BY id FOR UPDATE"
    return {name: _Stored(*rest) for name, *rest in db.rows(sql, *parameters)}


def _store(
    db: Database, app: str, timings: Mapping[str, str], request: str | None, stored: Mapping[str, _Stored]
) -> None:
    now = db.now()
    rows = [
        (name, timing, *retimed(_timing(timing), name, stored.get(name, _Stored()).occurrence, now))
        for name, timing in timings.items()
    ]
    for part in in_parts(rows):
        db.wake_after_commit = True
        db.execute(
            """
            INSERT INTO schedule (app, request, fired_by, moved_at, name, timing, occurrence, next_at)
            SELECT ?, ?, ?, ?, s.* FROM ROWS(name text, timing text, occurrence bigint, next_at bigint) s
            WHERE true
            ON CONFLICT (name, app) DO UPDATE SET request = excluded.request, fired_by = excluded.fired_by,
                moved_at = excluded.moved_at, timing = excluded.timing, occurrence = excluded.occurrence,
                next_at = excluded.next_at
            """,
            app,
            request,
            ANY_NODE if request else fired_by(app),
            now,
            part,
        )


def remove(db: Database, schedule: Schedule) -> None:
    db.execute(
        """
        UPDATE schedule SET timing = NULL, request = NULL, occurrence = NULL, next_at = NULL,
            paused = 0, skips = 0
        WHERE id = ?
        """,
        schedule.id,
    )


def set_paused(db: Database, schedule: Schedule, pause: bool) -> bool:
    """Whether that changed anything. What fell within a pause is not made up."""
    sql = "UPDATE schedule SET paused = ? WHERE id = ? AND paused <> ? RETURNING 1"
    changed = bool(db.rows(sql, int(pause), schedule.id, int(pause)))
    if changed and not pause:
        move(db, [(schedule.id, cursor_after(schedule.timing, schedule.name, db.now()), 0)])
        db.wake_after_commit = True
    return changed


def already_enqueued(db: Database, occurrences: Sequence[tuple[int, int]]) -> set[Row]:
    """Which of these schedules and times have a job, as some may after the clock was set back."""
    sql = """
        SELECT o.schedule, o.at FROM ROWS(schedule bigint, at bigint) o
        WHERE (SELECT 1 FROM job WHERE schedule = o.schedule AND scheduled_for = o.at LIMIT 1) = 1
    """
    return {row for part in in_parts(occurrences) for row in db.rows(sql, part)}


def unfinished_jobs(db: Database, schedules: Collection[int]) -> dict[int, list[Unfinished]]:
    found: dict[int, list[Unfinished]] = defaultdict(list)
    for schedule, *job in db.rows(
        """
        SELECT l.schedule, l.job, j.scheduled_for, j.created_at, (
            SELECT 1 FROM edge g CROSS JOIN live c
            WHERE g.parent = l.job AND c.job = g.child AND c.schedule + 0 = l.schedule LIMIT 1
        )
        FROM live l CROSS JOIN job j WHERE l.schedule IN ? AND l.schedule IS NOT NULL AND j.id = l.job
        """,
        list(schedules),
    ):
        found[schedule].append(Unfinished._make(job))
    return found


def note_boot(db: Database, schedule: int, host: str, boot: str) -> bool:
    """True the first time in a boot, if the host knew this schedule in an earlier one."""
    db.execute(
        "INSERT INTO boot (schedule, host, boot) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        schedule,
        host,
        boot,
    )
    sql = "UPDATE boot SET boot = ? WHERE schedule = ? AND host = ? AND boot <> ? RETURNING 1"
    return bool(db.rows(sql, boot, schedule, host, boot))


def recent_jobs(db: Database, schedules: Sequence[int], each: int) -> list[RunJob]:
    """The jobs of each schedule's latest occurrences, leaving out those that were requeued.

    Runs from a time when the clock was ahead are left out too, or they would stay the latest.
    """
    sql = """
        SELECT j.schedule, j.scheduled_for, j.id, coalesce(l.state, e.state), e.started_at, e.finished_at
        FROM schedule s CROSS JOIN job j LEFT JOIN live l ON l.job = j.id LEFT JOIN ended e ON e.job = j.id
        WHERE s.id IN ? AND j.schedule = s.id AND j.scheduled_for <= ? AND j.scheduled_for >= coalesce((
            SELECT DISTINCT scheduled_for FROM job WHERE schedule = s.id AND scheduled_for <= ?
            ORDER BY scheduled_for DESC LIMIT 1 OFFSET ?
        ), 0) AND (SELECT 1 FROM job WHERE requeued_from = j.id LIMIT 1) IS NULL
    """
    now = db.now() + SECOND
    return [
        RunJob._make(row) for part in in_parts(schedules, 1000) for row in db.rows(sql, part, now, now, each)
    ]


def last_success(db: Database, schedule: Schedule) -> int | None:
    """When the job that a schedule names last succeeded, for one whose recent runs all failed."""
    finished_at: int | None = db.value(
        """
        SELECT e.finished_at FROM job j CROSS JOIN ended e
        WHERE j.schedule = ? AND e.job = j.id AND e.state = 'succeeded' AND coalesce(j.batch, j.id) = j.id
        ORDER BY j.scheduled_for DESC LIMIT 1
        """,
        schedule.id,
    )
    return finished_at
