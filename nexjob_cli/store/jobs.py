"""Reads whole jobs."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime

from nexjob_cli.model.checks import MAX_ID
from nexjob_cli.model.job import AttemptRecord, Job, State
from nexjob_cli.model.lane import Lane
from nexjob_cli.model.times import from_datetime, to_datetime
from nexjob_cli.store.database import Database, Row, in_parts
from nexjob_cli.store.lanes import lanes_by_id, policies_by_id

_END_OF_CALENDAR = from_datetime(datetime(9999, 12, 30, tzinfo=UTC))  # a deadline may lie beyond it

# A job whose time has come may start, whether or not a daemon has been by to say so. Takes the time.
SHOWN_STATE = """
    CASE WHEN l.state IN ('scheduled', 'retrying') AND l.run_at <= ? THEN 'queued'
    ELSE coalesce(l.state, e.state) END
"""


def load(db: Database, ids: Sequence[int]) -> list[Job]:
    """Those that exist, in the order given. `reason` is filled in only where it was recorded."""
    return [job for job, _ in load_with_lanes(db, ids)]


def load_with_lanes(
    db: Database, ids: Sequence[int], most_parents: int | None = None
) -> list[tuple[Job, Lane]]:
    if not ids:
        return []
    rows = db.rows(
        f"""
        SELECT j.id, j.lane, j.policy, {SHOWN_STATE}, j.command, j.priority, j.grp, j.key, j.input, j.details,
            j.batch, j.requeued_from, j.scheduled_for, j.deadline, j.created_at,
            coalesce(l.run_at, j.run_at, j.created_at), coalesce(l.attempts, e.attempts),
            coalesce(l.claimed_at, e.started_at, a.started_at), e.finished_at,
            e.result, coalesce(e.error, a.error), coalesce(e.reason, l.cancel), s.name, x.progress,
            (SELECT CAST(json_agg(parent) AS text)
             FROM (SELECT parent FROM edge WHERE child = j.id LIMIT ?) few)
        FROM job j
        LEFT JOIN live l ON l.job = j.id
        LEFT JOIN ended e ON e.job = j.id
        LEFT JOIN attempt a ON a.job = j.id AND a.number = coalesce(l.attempts, e.attempts)
        LEFT JOIN schedule s ON s.id = j.schedule
        LEFT JOIN scratch x ON x.job = j.id
        WHERE j.id IN ?
        """,
        db.now(),
        most_parents or MAX_ID,
        ids,
    )
    lanes = lanes_by_id(db, [row[1] for row in rows])
    policies = policies_by_id(db, [row[2] for row in rows])
    found = {}
    for row in rows:
        job, lane, policy, state, command, priority, group, key, input, details, batch, original = row[:12]
        scheduled_for, deadline, created_at, run_at, attempt, started_at, finished_at = row[12:19]
        result, error, reason, schedule, progress, parents = row[19:]
        details = json.loads(details) if details else {}
        loaded = Job(
            id=job,
            name=command or lanes[lane].name,
            app=lanes[lane].app,
            state=state,
            queue=lanes[lane].queue,
            priority=priority or 0,
            group=group,
            key=key,
            input=json.loads(input) if input else None,
            result=json.loads(result) if result else None,
            error=error,
            attempt=attempt,
            retries=policies[policy].retries,
            reason=reason,
            schedule=schedule,
            scheduled_for=moment(scheduled_for),
            batch=batch,
            requeued_from=original,
            run_at=to_datetime(run_at),
            deadline=moment(deadline),
            created_at=to_datetime(created_at),
            started_at=moment(started_at),
            finished_at=moment(finished_at),
            tags=details.get("tags", []),
            context=details.get("context", {}),
            parents=sorted(json.loads(parents)) if parents else [],
            progress=json.loads(progress) if progress else None,
        )
        found[job] = (loaded, lanes[lane])
    return [found[job] for job in ids if job in found]


def states_of(db: Database, ids: Sequence[int]) -> dict[int, State]:
    sql = f"""
        SELECT j.id, {SHOWN_STATE}
        FROM job j LEFT JOIN live l ON l.job = j.id LEFT JOIN ended e ON e.job = j.id
        WHERE j.id IN ?
    """
    return {job: state for part in in_parts(ids) for job, state in db.rows(sql, db.now(), part)}


def position_of(db: Database, job: int) -> Row | None:
    """Its state, and how many attempts have begun."""
    sql = """
        SELECT state, attempts FROM live WHERE job = ?
        UNION ALL SELECT state, attempts FROM ended WHERE job = ?
    """
    return next(iter(db.rows(sql, job, job)), None)


def attempts_of(db: Database, job: int) -> list[AttemptRecord]:
    rows = db.rows(
        """
        SELECT number, node, started_at, finished_at, outcome, exit_code, error FROM attempt WHERE job = ?
        UNION ALL
        SELECT attempts, node, started_at, finished_at, outcome, exit_code, error FROM ended
        WHERE job = ? AND outcome IS NOT NULL
        UNION ALL
        SELECT l.attempts, n.label, l.claimed_at, NULL, NULL, NULL, NULL
        FROM live l LEFT JOIN node n ON n.id = l.node WHERE l.job = ? AND l.state = 'running'
        """,
        job,
        job,
        job,
    )
    return [
        AttemptRecord(number, node, moment(started_at), moment(finished_at), *rest)
        for number, node, started_at, finished_at, *rest in sorted(rows, key=lambda row: row[0])
    ]


def holders_of(db: Database, ids: Sequence[int]) -> dict[int, int]:
    """The node that holds each running job."""
    return dict(db.rows("SELECT job, node FROM live WHERE job IN ? AND node IS NOT NULL", ids))


def moment(instant: int | None) -> datetime | None:
    return None if instant is None else to_datetime(min(instant, _END_OF_CALENDAR))
