"""Reads whose cost has a bound, even amid a batch or a fan-in of a million jobs."""

from collections.abc import Sequence

from nexjob_cli.store.database import Database, Row
from nexjob_cli.store.jobs import SHOWN_STATE

_TEXT = 500


def parents(db: Database, job: int, most: int) -> list[int]:
    return sorted(db.ids("SELECT parent FROM edge WHERE child = ? LIMIT ?", job, most))


def children(db: Database, job: int, most: int) -> list[int]:
    return sorted(db.ids("SELECT child FROM edge WHERE parent = ? ORDER BY child LIMIT ?", job, most))


def batch_mates(db: Database, job: int, most: int) -> list[int]:
    sql = "SELECT id FROM job WHERE batch = (SELECT batch FROM job WHERE id = ?) ORDER BY batch, id LIMIT ?"
    return sorted(db.ids(sql, job, most))


def unfinished_parents(db: Database, ids: Sequence[int]) -> dict[int, int]:
    """How many each job still waits for."""
    return dict(db.rows("SELECT job, pending FROM live WHERE job IN ? AND pending > 0", ids))


def copies(db: Database, ids: Sequence[int]) -> dict[int, int]:
    """The latest job that each was requeued as."""
    sql = "SELECT requeued_from, id FROM job WHERE requeued_from IN ? AND requeued_from IS NOT NULL"
    return dict(sorted(db.rows(sql, ids)))


def labels(db: Database, ids: Sequence[int]) -> list[Row]:
    """Rows of id, lane, the start of the command, and state."""
    return db.rows(
        f"""
        SELECT j.id, j.lane, substr(j.command, 1, {_TEXT}), {SHOWN_STATE}
        FROM job j LEFT JOIN live l ON l.job = j.id LEFT JOIN ended e ON e.job = j.id WHERE j.id IN ?
        """,
        db.now(),
        ids,
    )


def errors(db: Database, ids: Sequence[int]) -> list[Row]:
    """Rows of id, lane, the starts of the command and the error, and the end, for jobs not yet requeued."""
    return db.rows(
        f"""
        SELECT j.id, j.lane, substr(j.command, 1, {_TEXT}),
            substr(coalesce(e.error, e.reason, ''), 1, {_TEXT}), e.finished_at
        FROM job j CROSS JOIN ended e
        WHERE j.id IN ? AND e.job = j.id AND (SELECT 1 FROM job WHERE requeued_from = j.id LIMIT 1) IS NULL
        """,
        ids,
    )
