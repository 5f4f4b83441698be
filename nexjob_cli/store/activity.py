"""How many jobs ended, when, and how long they took. Unlike the jobs, these figures outlive retention."""

from bisect import bisect_right
from collections.abc import Collection, Sequence

from nexjob_cli.model.status import DURATION_BOUNDS, Activity
from nexjob_cli.model.times import SECOND, micros, to_datetime
from nexjob_cli.store.database import Database

PERIOD = 15 * 60 * SECOND
_KEPT_APART = 25 * 3600 * SECOND
_ALL_EARLIER = 0
_BOUNDS = [*map(micros, DURATION_BOUNDS), 2**62]


def note(db: Database, queue: str, state: str, durations: Sequence[int], waited: int = 0) -> None:
    """Count jobs that ended after running for these times. `waited` is for all of them together."""
    ordered, done, period = sorted(durations), 0, db.now() // PERIOD * PERIOD
    for size, bound in enumerate(_BOUNDS):
        if (upto := bisect_right(ordered, bound)) > done:
            _add(db, (period, queue, state, size), (upto - done, max(0, sum(ordered[done:upto])), waited))
            done, waited = upto, 0
        if done == len(ordered):
            return


def note_unrun(db: Database, queue: str, state: str, jobs: int) -> None:
    _add(db, (db.now() // PERIOD * PERIOD, queue, state, -1), (jobs, 0, 0))


def _add(db: Database, key: tuple[int, str, str, int], figures: tuple[int, int, int]) -> None:
    jobs, ran, waited = db.activity.get(key, (0, 0, 0))
    db.activity[key] = (jobs + figures[0], ran + figures[1], waited + figures[2])


def read(db: Database, queues: Collection[str], since: int | None) -> list[Activity]:
    """With `since`, a row for each period. Without, totals since the database was set up."""
    period, size = ("0", "size") if since is None else ("period", "CASE WHEN size < 0 THEN -1 ELSE 0 END")
    rows = db.rows(
        f"""
        SELECT {period} + 0, queue, state, {size}, sum(jobs), sum(ran), sum(waited)
        FROM activity WHERE period >= ? GROUP BY 1, 2, 3, 4
        """,
        0 if since is None else since // PERIOD * PERIOD,
    )
    found: dict[tuple[int, str, str], Activity] = {}
    for period, queue, state, size, jobs, ran, waited in sorted(rows):
        if not queues or queue in queues:
            start = None if since is None else to_datetime(int(period))
            each = found.setdefault((int(period), queue, state), Activity(start, queue, state))
            each.jobs += int(jobs)
            each.ran += int(ran) / SECOND
            each.waited += int(waited) / SECOND
            if int(size) >= 0:
                each.started += int(jobs)
                each.by_duration[int(size)] += int(jobs) if since is None else 0
    return list(found.values())


def fold(db: Database) -> None:
    """Merge periods that no chart shows any more."""
    for queue, state, size, *figures in db.rows(
        """
        DELETE FROM activity WHERE (period, queue, state, size, writer) IN (
            SELECT period, queue, state, size, writer FROM activity
            WHERE period < ? AND (period <> ? OR writer <> pg_backend_pid()) LIMIT 5000 FOR UPDATE SKIP LOCKED
        )
        RETURNING queue, state, size, jobs, ran, waited
        """,
        db.now() - _KEPT_APART,
        _ALL_EARLIER,
    ):
        _add(db, (_ALL_EARLIER, queue, state, size), (figures[0], figures[1], figures[2]))
