"""What a running job notes about itself: its progress and its checkpoint."""

from typing import Literal

from nexjob_cli.model.checks import storable
from nexjob_cli.model.codec import compact
from nexjob_cli.store.database import Database


def save_progress(db: Database, job: int, attempt: int, percent: float, message: str | None) -> None:
    progress = {"percent": percent, "message": message and storable(message, 1000)}
    _save(db, "progress", compact(progress), job, attempt)


def save_checkpoint(db: Database, job: int, attempt: int, value: str) -> None:
    _save(db, "checkpoint", value, job, attempt)


def _save(
    db: Database, column: Literal["progress", "checkpoint"], value: str, job: int, attempt: int
) -> None:
    """Does nothing unless that attempt is the one that is running."""
    db.execute(
        f"""
        INSERT INTO scratch (job, {column})
        SELECT job, ? FROM live WHERE job = ? AND attempts = ? AND state = 'running'
        ON CONFLICT (job) DO UPDATE SET {column} = excluded.{column}
        """,
        value,
        job,
        attempt,
    )
