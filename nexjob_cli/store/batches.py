"""Where a batch's jobs lie among the ids. One span for many jobs costs less than an index entry for each."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from nexjob_cli.store.database import Database


class Span(NamedTuple):
    """It can hold other jobs too, which were enqueued at the same moment."""

    low: int
    high: int


def add(db: Database, batch: int, jobs: Sequence[int]) -> None:
    """`jobs` are in order."""
    db.insert("batch_span", ("batch", "low", "high"), [(batch, jobs[0], jobs[-1])])


def add_each(db: Database, batches: Iterable[int | None], jobs: Sequence[int]) -> None:
    spans: dict[int, tuple[int, int]] = {}
    for batch, job in zip(batches, jobs, strict=True):
        if batch is not None:
            spans[batch] = (spans[batch][0] if batch in spans else job, job)
    db.insert("batch_span", ("batch", "low", "high"), [(batch, *span) for batch, span in spans.items()])


def spans(db: Database, batch: int) -> list[Span]:
    """The one that reaches highest comes first."""
    found = map(Span._make, db.rows("SELECT low, high FROM batch_span WHERE batch = ?", batch))
    return sorted(found, key=lambda span: -span.high)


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
