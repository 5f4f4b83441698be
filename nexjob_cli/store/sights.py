"""Reads whose cost has a bound, even amid a batch or a fan-in of a million jobs."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from nexjob_cli.model.job import State
from nexjob_cli.store.database import Database, Row
from nexjob_cli.store.jobs import SHOWN_STATE
from nexjob_cli.store.lanes import lanes_by_id

_TEXT = 500


class Label(NamedTuple):
    job: int
    name: str
    queue: str
    state: State


class Failure(NamedTuple):
    job: int
    name: str
    queue: str
    error: str
    finished_at: int


def links(db: Database, ids: Sequence[int], most: int) -> dict[int, tuple[list[int], list[int]]]:
    """Up to `most` parents and as many children of each job."""
    few = "(SELECT CAST(json_agg(id) AS text) FROM (SELECT {} AS id FROM edge WHERE {} = j.id LIMIT ?) few)"
    up, down = few.format("parent", "child"), few.format("child", "parent")
    sql = f"SELECT j.id, {up}, {down} FROM job j WHERE j.id IN ?"
    return {
        job: (sorted(json.loads(parents or "[]")), sorted(json.loads(children or "[]")))
        for job, parents, children in db.rows(sql, most, most, ids)
    }


def unfinished_parents(db: Database, ids: Sequence[int]) -> dict[int, int]:
    """How many each job still waits for."""
    return dict(db.rows("SELECT job, pending FROM live WHERE job IN ? AND pending > 0", ids))


def copies(db: Database, ids: Sequence[int]) -> dict[int, int]:
    """The latest job that each was requeued as."""
    sql = "SELECT requeued_from, id FROM job WHERE requeued_from IN ? AND requeued_from IS NOT NULL"
    return dict(sorted(db.rows(sql, ids)))


def labels(db: Database, ids: Sequence[int]) -> list[Label]:
    rows = db.rows(
        f"""
        SELECT j.id, j.lane, substr(j.command, 1, {_TEXT}), {SHOWN_STATE}
        FROM job j LEFT JOIN live l ON l.job = j.id LEFT JOIN ended e ON e.job = j.id WHERE j.id IN ?
        """,
        db.now(),
        ids,
    )
    return [Label._make(row) for row in _with_name_and_queue(db, rows)]


def errors(db: Database, ids: Sequence[int]) -> list[Failure]:
    """Of the jobs that have not been requeued yet."""
    rows = db.rows(
        f"""
        SELECT j.id, j.lane, substr(j.command, 1, {_TEXT}),
            substr(coalesce(e.error, e.reason, ''), 1, {_TEXT}), e.finished_at
        FROM job j CROSS JOIN ended e
        WHERE j.id IN ? AND e.job = j.id AND e.requeued IS NULL
        """,
        ids,
    )
    return [Failure._make(row) for row in _with_name_and_queue(db, rows)]


def _with_name_and_queue(db: Database, rows: Sequence[Row]) -> list[Row]:
    """In place of the lane and the command, which follow the id."""
    lanes = lanes_by_id(db, [lane for _, lane, *_ in rows])
    return [
        (job, command or lanes[lane].name, lanes[lane].queue, *rest) for job, lane, command, *rest in rows
    ]
