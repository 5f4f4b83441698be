"""Uses of limits: resources, rates, max_concurrent and max_per_group."""

from collections import Counter
from collections.abc import Sequence

from nexjob_cli.model.attempt import Outcome
from nexjob_cli.model.gate import Limit, group_prefix
from nexjob_cli.store.database import Database

_FOREVER = 2**62
_EXPIRED = "hold WHERE limiter = ? AND until <= ?"


def used(db: Database, limit: Limit, now: int) -> int:
    if limit.period is None:
        return int(db.value("SELECT count(*) FROM hold WHERE limiter = ?", limit.name))
    sql = f"SELECT holds - (SELECT count(*) FROM {_EXPIRED}) FROM rate WHERE limiter = ?"
    return int(db.value(sql, limit.name, now, limit.name) or 0)


def next_expiry(db: Database, limiter: str, now: int) -> int | None:
    until = db.value("SELECT min(until) FROM hold WHERE limiter = ? AND until > ?", limiter, now)
    return None if until == _FOREVER else until


def clear_expired(db: Database, limiter: str, now: int) -> int:
    """Of a rate, whose lock the caller holds. Returns the uses that still count."""
    cleared, counted = db.rows_of_each(
        [
            (f"DELETE FROM {_EXPIRED} RETURNING 1", (limiter, now)),
            ("SELECT holds FROM rate WHERE limiter = ?", (limiter,)),
        ]
    )
    if cleared:
        _count(db, limiter, -len(cleared))
    return sum(holds for (holds,) in counted) - len(cleared)


def _count(db: Database, limiter: str, change: int) -> None:
    db.execute(
        """
        INSERT INTO rate (limiter, holds) VALUES (?, ?)
        ON CONFLICT (limiter) DO UPDATE SET holds = rate.holds + excluded.holds
        """,
        limiter,
        change,
    )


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
    for limiter, count in Counter(limit.name for _, limit in uses if limit.period is not None).items():
        _count(db, limiter, count)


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
    jobs = [each.attempt.job for each in outcomes]
    db.execute("DELETE FROM hold WHERE job IN ? AND lasts IS NULL", jobs)
    # A rate's unspent use only expires: deleting it takes the lock that guards the rate's count.
    db.execute(f"UPDATE hold SET until = 0 WHERE job IN ? AND until = {_FOREVER}", jobs)
