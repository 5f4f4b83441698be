"""Queue pauses, which hold for every node."""

from nexjob_cli.store.database import Database

_SAMPLE = 20
_MOST_HOPS = 25


def paused(db: Database) -> set[str]:
    return {name for (name,) in db.rows("SELECT name FROM paused_queue")}


def set_paused(db: Database, queue: str, pause: bool) -> bool:
    """Whether that changed anything."""
    db.wake_after_commit = True
    if pause:
        return bool(
            db.rows("INSERT INTO paused_queue (name) VALUES (?) ON CONFLICT DO NOTHING RETURNING 1", queue)
        )
    return bool(db.rows("DELETE FROM paused_queue WHERE name = ? RETURNING 1", queue))


def oldest_due_at(db: Database, lane: int) -> int | None:
    """Since when the lane's oldest queued job has been due.

    Jobs of one priority and group are in order of arrival, so only the first few of each are read.
    """
    found, start = [], (-(2**31), "")
    for _ in range(_MOST_HOPS):
        rows = db.rows(
            """
            SELECT priority, grp, run_at FROM live
            WHERE state = 'queued' AND lane = ? AND (priority, grp) >= (?, ?)
            ORDER BY priority, grp, job LIMIT ?
            """,
            lane,
            *start,
            _SAMPLE,
        )
        found += [run_at for _, _, run_at in rows]
        if len(rows) < _SAMPLE:
            break
        start = (rows[-1][0], rows[-1][1] + "\x01")  # just past that group: with >, SQLite reads through it
    return min(found, default=None)
