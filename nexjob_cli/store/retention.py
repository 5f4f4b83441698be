"""Deletes finished jobs, and finds those that must stay."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from nexjob_cli.model.job import State
from nexjob_cli.store import batches
from nexjob_cli.store.database import Database
from nexjob_cli.store.lanes import lanes_by_id


class Finished(NamedTuple):
    job: int
    lane: int
    state: State
    created_at: int
    finished_at: int
    batch: int | None
    unique_for: int | None
    requeued_from: int | None


def finished_after(db: Database, job: int, limit: int) -> list[Finished]:
    rows = db.rows(
        """
        SELECT e.job, j.lane, e.state, j.created_at, e.finished_at, j.batch, j.unique_for, j.requeued_from
        FROM ended e CROSS JOIN job j WHERE e.job > ? AND j.id = e.job ORDER BY e.job LIMIT ?
        """,
        job,
        limit,
    )
    return [Finished._make(row) for row in rows]


def still_stored(db: Database, ids: Sequence[int]) -> set[int]:
    return set(db.ids("SELECT id FROM job WHERE id IN ?", ids)) if ids else set()


def latest_runs(db: Database, lanes: Collection[int]) -> set[int]:
    """The latest job that ran in each lane, and the latest that succeeded."""
    latest = """
        (SELECT j.id FROM job j CROSS JOIN ended e WHERE j.lane = n.id AND e.job = j.id AND {}
         ORDER BY j.id DESC LIMIT 1)
    """
    ran, succeeded = latest.format("e.attempts > 0"), latest.format("e.state = 'succeeded'")
    rows = db.rows(f"SELECT {ran}, {succeeded} FROM lane n WHERE n.id IN ?", list(lanes))
    return {job for row in rows for job in row}


def delete(db: Database, ids: Sequence[int]) -> list[int]:
    """Delete finished jobs with all that belongs to them. Returns those that were still there."""
    free = db.ids("SELECT id FROM job WHERE id IN ? FOR UPDATE SKIP LOCKED", ids)
    states: dict[int, State] = dict(db.rows("DELETE FROM ended WHERE job IN ? RETURNING job, state", free))
    gone = sorted(states)
    db.retire_job_ids()
    rows = db.rows("DELETE FROM job WHERE id IN ? RETURNING id, lane, key, details, batch", gone)
    lanes = lanes_by_id(db, [row[1] for row in rows])
    for job, lane, *_ in rows:
        db.count_changes[lane, states[job]] -= 1
    if tags := [
        (tag, job) for job, _, _, details, _ in rows for tag in json.loads(details or "{}").get("tags", ())
    ]:
        # Without the casts, SQLite looks up only the name, and reads every job that shares the tag.
        db.execute(
            """
            DELETE FROM tag WHERE (name, job) IN (
                SELECT CAST(name AS text), CAST(job AS bigint) FROM ROWS(name text, job bigint) t
            )
            """,
            tags,
        )
    if keys := [(lanes[lane].app, key, job) for job, lane, key, *_ in rows if key]:
        db.execute(
            """
            DELETE FROM job_key WHERE (app, key) IN (
                SELECT k.app, k.key FROM ROWS(app text, key text, job bigint) w CROSS JOIN job_key k
                WHERE k.app = w.app AND k.key = w.key AND k.job = w.job FOR UPDATE OF k SKIP LOCKED
            )
            """,
            keys,
        )
    if thinned := {batch for *_, batch in rows if batch}:
        batches.drop_empty_spans(db, thinned)
    for table in ("attempt", "output", "scratch"):
        db.execute(f"DELETE FROM {table} WHERE job IN ?", gone)
    for end in ("parent", "child"):
        db.execute(f"DELETE FROM edge WHERE {end} IN ?", gone)
    return gone


def trusted_time(db: Database, app: str, now: int, longest_step: int) -> int:
    """`now`, unless that is further than `longest_step` beyond the latest time that was trusted."""
    trusted: int = db.value(
        """
        INSERT INTO sweep (app, trusted_at) VALUES (?, ?)
        ON CONFLICT (app) DO UPDATE SET trusted_at = CASE WHEN excluded.trusted_at < sweep.trusted_at
            THEN sweep.trusted_at ELSE least(excluded.trusted_at, sweep.trusted_at + ?) END
        RETURNING trusted_at
        """,
        app,
        now,
        longest_step,
    )
    return min(now, trusted)
