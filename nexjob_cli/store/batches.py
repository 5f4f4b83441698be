"""Where a batch's jobs lie among the ids. One span for many jobs costs less than an index entry for each."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from nexjob_cli.store.database import Database

_CHEAPER_THAN_A_QUERY = 200  # rows to pass over


class Span(NamedTuple):
    """It can hold other jobs too."""

    low: int
    high: int


def add(db: Database, members: Iterable[tuple[int | None, int]]) -> None:
    """Pairs of a batch and a job, in the order of the jobs. A batch's first and last are enough."""
    found: dict[int, Span] = {}
    for batch, job in members:
        if batch is not None:
            found[batch] = Span(found[batch].low if batch in found else job, job)
    db.insert("batch_span", ("batch", "low", "high"), [(batch, *span) for batch, span in found.items()])


def spans(db: Database, batch: int) -> list[Span]:
    """Highest first, with those that lie close together joined."""
    joined: list[Span] = []
    for low, high in db.rows("SELECT low, high FROM batch_span WHERE batch = ? ORDER BY low", batch):
        if joined and low - joined[-1].high <= _CHEAPER_THAN_A_QUERY:
            joined[-1] = Span(joined[-1].low, max(high, joined[-1].high))
        else:
            joined.append(Span(low, high))
    return joined[::-1]


def of_job(db: Database, job: int) -> int | None:
    batch: int | None = db.value("SELECT batch FROM job WHERE id = ?", job)
    return batch


def some_jobs(db: Database, batch: int, most: int) -> list[int]:
    found: set[int] = set()
    for span in spans(db, batch):
        if len(found) < most:
            sql = "SELECT id FROM job WHERE id BETWEEN ? AND ? AND batch = ? LIMIT ?"
            found.update(db.ids(sql, *span, batch, most))
    return sorted(found)[:most]


def lanes(db: Database, batch: int) -> set[int]:
    sql = "SELECT DISTINCT lane + 0 FROM job WHERE id BETWEEN ? AND ? AND batch = ?"
    found = db.rows_of_each([(sql, (*span, batch)) for span in spans(db, batch)])
    return {lane for rows in found for (lane,) in rows}


def unfinished(db: Database, batches: Collection[int]) -> set[int]:
    sql = """
        SELECT batch FROM batch_span s WHERE batch IN ? AND (
            SELECT 1 FROM live l CROSS JOIN job j
            WHERE l.job BETWEEN s.low AND s.high AND j.id = l.job AND j.batch = s.batch LIMIT 1
        ) = 1
    """
    return set(db.ids(sql, list(batches)))


def drop_empty_spans(db: Database, batches: Collection[int]) -> None:
    db.execute(
        """
        DELETE FROM batch_span AS s WHERE batch IN ?
            AND (SELECT 1 FROM job WHERE id BETWEEN s.low AND s.high AND batch = s.batch LIMIT 1) IS NULL
        """,
        list(batches),
    )
