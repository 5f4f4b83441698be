"""Queue pauses, which hold for every node."""

from collections.abc import Sequence

from nexjob_cli.store.database import Database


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


def front_due_at(db: Database, lanes: Sequence[int]) -> dict[int, int]:
    """Since when the job at the back of each lane's index has been due: its lowest priority's oldest."""
    rows = db.rows(
        """
        SELECT n.id, (
            SELECT run_at FROM live WHERE state = 'queued' AND lane = n.id ORDER BY priority, grp, job LIMIT 1
        )
        FROM lane n WHERE n.id IN ?
        """,
        lanes,
    )
    return {lane: due_at for lane, due_at in rows if due_at is not None}
