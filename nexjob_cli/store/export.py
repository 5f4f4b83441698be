"""Writes history to a plain SQLite file, whose tables are documented and do not follow the store's."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from nexjob_cli.model.codec import compact
from nexjob_cli.model.job import Job
from nexjob_cli.store import jobs, output
from nexjob_cli.store.database import Database
from nexjob_cli.store.upkeep import open_sqlite

_PAGE = 100  # jobs in memory at a time, each with up to a few MiB of JSON
_SCHEMA = """
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY, name TEXT, app TEXT, state TEXT, queue TEXT, priority INTEGER, "group" TEXT,
    key TEXT, input TEXT, result TEXT, context TEXT, error TEXT, reason TEXT, attempt INTEGER,
    retries INTEGER, schedule TEXT, scheduled_for TEXT, batch INTEGER, requeued_from INTEGER, run_at TEXT,
    deadline TEXT, created_at TEXT, started_at TEXT, finished_at TEXT
);
CREATE TABLE attempts (
    job INTEGER REFERENCES jobs (id), number INTEGER, node TEXT, started_at TEXT, finished_at TEXT,
    outcome TEXT, exit_code INTEGER, error TEXT, PRIMARY KEY (job, number)
);
CREATE TABLE outputs (job INTEGER REFERENCES jobs (id), attempt INTEGER, output, PRIMARY KEY (job, attempt));
CREATE TABLE tags (job INTEGER REFERENCES jobs (id), tag TEXT, PRIMARY KEY (job, tag));
CREATE TABLE parents (
    job INTEGER REFERENCES jobs (id), parent INTEGER REFERENCES jobs (id), PRIMARY KEY (job, parent)
);
"""
_INDEXED = (("jobs", "name"), ("jobs", "state"), ("tags", "tag"), ("parents", "parent"))
_JSON_COLUMNS = ("input", "result", "context")


def export(db: Database, path: str, on_progress: Callable[[int], None]) -> int:
    """Returns how many jobs were written. Each page is a snapshot of its own, so nothing is held up."""
    with open_sqlite(path) as file:
        file.executescript(f"PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; {_SCHEMA}")
        columns = list(file.table("jobs").columns_dict)

        def write(table: str, rows: Iterator[Sequence[object]]) -> None:
            marks = ", ".join("?" * len(file.table(table).columns))
            file.conn.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)

        done, after, last = 0, 0, db.value("SELECT max(id) FROM job") or 0
        while after < last:
            with db.read(), file.atomic():
                ids = sorted(db.ids("SELECT id FROM job WHERE id > ? ORDER BY id LIMIT ?", after, _PAGE))
                page = jobs.load(db, ids)
                write("jobs", ([_cell(job, column) for column in columns] for job in page))
                write("tags", ((job.id, tag) for job in page for tag in job.tags))
                write("parents", ((job.id, parent) for job in page for parent in job.parents))
                write("attempts", _attempts(db, ids))
                write("outputs", _outputs(db, ids))
            done, after = done + len(page), max(ids, default=last)
            on_progress(done)
        for table, column in _INDEXED:
            file.table(table).create_index([column])
    return done


def _cell(job: Job, column: str) -> object:
    value = getattr(job, column)
    if value is not None and column in _JSON_COLUMNS:
        return compact(value)
    return _time(value) if isinstance(value, datetime) else value


def _time(at: datetime | None) -> str | None:
    """Of one length and in one zone, so that they sort as text."""
    return at.astimezone(UTC).isoformat(timespec="microseconds") if at else None


def _attempts(db: Database, ids: Sequence[int]) -> Iterator[Sequence[Any]]:
    columns = "node, started_at, finished_at, outcome, exit_code, error"
    rows = db.rows(
        f"""
        SELECT job, number, {columns} FROM attempt WHERE job IN ?
        UNION ALL SELECT job, attempts, {columns} FROM ended WHERE job IN ? AND outcome IS NOT NULL
        """,
        ids,
        ids,
    )
    for job, number, node, started_at, finished_at, *ending in rows:
        yield job, number, node, _time(jobs.moment(started_at)), _time(jobs.moment(finished_at)), *ending


def _outputs(db: Database, ids: Sequence[int]) -> Iterator[Sequence[Any]]:
    for job, attempt in db.rows("SELECT DISTINCT job, attempt FROM output WHERE job IN ?", ids):
        printed, _ = output.read(db, job, attempt, 0, chunks=2**31 - 1)
        try:
            yield job, attempt, printed.decode()
        except UnicodeDecodeError:
            yield job, attempt, printed
