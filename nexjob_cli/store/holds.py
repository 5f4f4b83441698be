"""Uses of limits: resources, rates, max_concurrent and max_per_group."""

from collections.abc import Sequence

from nexjob_cli.model.attempt import Outcome
from nexjob_cli.model.gate import Limit, group_prefix
from nexjob_cli.store.database import Database

_FOREVER = 2**62


def used(db: Database, limiter: str, now: int) -> int:
    return int(db.value("SELECT count(*) FROM hold WHERE limiter = ? AND until > ?", limiter, now))


def next_expiry(db: Database, limiter: str, now: int) -> int | None:
    until = db.value("SELECT min(until) FROM hold WHERE limiter = ? AND until > ?", limiter, now)
    return None if until == _FOREVER else until


def clear_expired(db: Database, limiter: str, now: int) -> None:
    db.execute("DELETE FROM hold WHERE limiter = ? AND until <= ?", limiter, now)


def used_by_group(db: Database, queue: str) -> dict[str, int]:
    prefix = group_prefix(queue)
    beyond = prefix[:-1] + chr(ord(prefix[-1]) + 1)
    rows = db.rows(
        "SELECT limiter, count(*) FROM hold WHERE limiter >= ? AND limiter < ? GROUP BY limiter",
        prefix,
        beyond,
    )
    return {limiter.removeprefix(prefix): count for limiter, count in rows}


def take(db: Database, uses: Sequence[tuple[int, Limit]]) -> None:
    """A rate's period is counted from the job's real start, so until then its use has no end."""
    rows = [(job, limit.name, limit.lasts) for job, limit in uses]
    db.insert("hold", ("job", "limiter", "lasts"), rows, {"until": _FOREVER})


def started(db: Database, starts: Sequence[tuple[int, int]]) -> None:
    db.wake_after_commit = True
    db.execute(
        f"""
        UPDATE hold SET until = s.started_at + lasts FROM ROWS(job bigint, started_at bigint) s
        WHERE hold.job = s.job AND lasts IS NOT NULL AND until = {_FOREVER}
        """,
        starts,
    )


def release(db: Database, outcomes: Sequence[Outcome]) -> None:
    if not outcomes:
        return
    now = db.now()
    # A dead node's job may have started at any time up to now.
    starts = [
        (each.attempt.job, each.started_at + db.clock_offset if each.started_at and each.finished_at else now)
        for each in outcomes
        if each.attempt.task.rated and each.kind not in ("released", "foreign")
    ]
    if starts:
        started(db, starts)
    db.wake_after_commit = True
    db.execute(f"DELETE FROM hold WHERE job IN ? AND until = {_FOREVER}", [o.attempt.job for o in outcomes])
