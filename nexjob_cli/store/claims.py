"""Finds jobs that may start, and takes them. Each probe is an index seek, whatever else is queued."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nexjob_cli.model.codec import compact
from nexjob_cli.store.database import Database, Row

_QUEUED = "live WHERE state = 'queued'"
# A subquery gives one value, so a head is packed into one: lane, 32 bits of priority, and two flags.
_TOP = f"""
    SELECT (lane << 34) + (priority + {2**31}) * 4 + CASE WHEN grp = '' THEN 0 ELSE 2 END
    FROM {_QUEUED} AND {{}} ORDER BY lane DESC, priority DESC, grp DESC LIMIT 1
"""
_PRIORITY = f"(top >> 2 & {2**32 - 1}) - {2**31}"
_WITH_LOWER = f"""
    top + coalesce((
        SELECT 1 FROM {_QUEUED} AND lane = top >> 34 AND priority < {_PRIORITY}
        ORDER BY priority DESC LIMIT 1
    ), 0)
"""
_TAKE = """
    UPDATE live SET state = 'running', node = ?, claim = ?, claimed_at = ?, wake_at = NULL,
        attempts = attempts + 1
    WHERE job IN ?
"""
_ASKED_FOR = """
    SELECT id, lane, policy, input, details, CASE WHEN run_at > created_at THEN run_at ELSE created_at END
    FROM job WHERE id IN ?
"""
_WITH_A_PAST = (
    "SELECT job, attempts, run_at FROM live WHERE job IN ? AND (attempts > 0 OR pending IS NOT NULL)"
)


class Head(NamedTuple):
    """The front of a lane that has queued jobs."""

    lane: int
    priority: int
    grouped: bool  # whether any job at that priority has a group
    has_lower: bool  # whether the lane has jobs of a lower priority too


Stream = tuple[int, int, str]  # lane, priority and group: jobs that start strictly oldest first


def heads(db: Database) -> list[Head]:
    """The front of every lane that has queued jobs, hopping from one lane to the next."""
    packed = db.ids(
        f"""
        WITH RECURSIVE hop(top) AS (
            SELECT ({_TOP.format("true")})
            UNION ALL SELECT ({_TOP.format("lane < top >> 34")}) FROM hop WHERE top IS NOT NULL
        )
        SELECT {_WITH_LOWER} FROM hop WHERE top IS NOT NULL
        """
    )
    return [_unpack(each) for each in packed]


def heads_below(db: Database, exhausted: Sequence[Head], depths: Sequence[int]) -> list[Head]:
    """That many further priorities down, in each of these lanes. They come in no set order."""
    packed = db.ids(
        f"""
        WITH RECURSIVE hop(top, hops) AS (
            SELECT ({_TOP.format("lane = w.lane AND priority < w.priority")}), w.depth
            FROM ROWS(lane bigint, priority integer, depth integer) w
            UNION ALL SELECT ({_TOP.format(f"lane = top >> 34 AND priority < {_PRIORITY}")}), hops - 1
            FROM hop WHERE top IS NOT NULL AND hops > 1
        )
        SELECT {_WITH_LOWER} FROM hop WHERE top IS NOT NULL
        """,
        [(*head[:2], depth) for head, depth in zip(exhausted, depths, strict=True)],
    )
    return [_unpack(each) for each in packed]


def fronts(db: Database, lanes: Sequence[int]) -> list[tuple[Head, int]]:
    """The heads of those lanes that have queued jobs, each with its oldest job that has no group, or 0."""
    rows = db.rows(
        f"""
        WITH hop(top) AS MATERIALIZED (SELECT ({_TOP.format("lane = w.lane")}) FROM ROWS(lane bigint) w)
        SELECT {_WITH_LOWER}, coalesce((
            SELECT job FROM {_QUEUED} AND lane = top >> 34 AND priority = {_PRIORITY} AND grp <= ''
            ORDER BY grp, job LIMIT 1
        ), 0)
        FROM hop WHERE top IS NOT NULL
        """,
        [(lane,) for lane in lanes],
    )
    return [(_unpack(packed), oldest) for packed, oldest in rows]


def newest_job(db: Database) -> int:
    return db.value("SELECT max(id) FROM job") or 0


def jobs_after(db: Database, job: int, limit: int) -> list[Row]:
    """Rows of job and lane."""
    return db.rows("SELECT id, lane FROM job WHERE id > ? ORDER BY id LIMIT ?", job, limit)


def _unpack(packed: int) -> Head:
    return Head(packed >> 34, (packed >> 2) % 2**32 - 2**31, bool(packed & 2), bool(packed & 1))


def groups_between(db: Database, head: Head, first: str, last: str | None, limit: int) -> list[str]:
    """The lane's groups at that priority from `first` on, in no set order. It may go one beyond `last`."""
    same = f"SELECT grp FROM {_QUEUED} AND lane = ? AND priority = ?"
    found = db.value(
        f"""
        WITH RECURSIVE hop(grp, hops) AS (
            SELECT ({same} AND grp >= ? ORDER BY grp LIMIT 1), 1
            UNION ALL
            SELECT ({same} AND grp > hop.grp ORDER BY grp LIMIT 1), hops + 1
            FROM hop WHERE hop.grp IS NOT NULL AND hops < ? AND (hop.grp < ?) IS NOT false
        )
        SELECT CAST(json_agg(grp) AS text) FROM hop WHERE grp IS NOT NULL
        """,
        *(head.lane, head.priority, first),
        *(head.lane, head.priority, limit, last),
    )
    return json.loads(found) if found else []


def peek(
    db: Database, streams: Sequence[Stream], floors: Mapping[Stream, int], limit: int, now: int
) -> dict[Stream, list[int]]:
    """Lock each stream's oldest jobs above its floor, passing over those that another node is looking at."""
    # Ordered by group too, so that no plan can walk the primary key through other lanes' jobs.
    rows = db.rows(
        f"""
        WITH s AS MATERIALIZED (
            SELECT * FROM ROWS(place integer, lane bigint, priority integer, grp text, floor bigint) given
        )
        SELECT s.place, (
            SELECT CAST(json_agg(job) AS text) FROM (
                SELECT job FROM {_QUEUED} AND lane = s.lane AND priority = s.priority
                    AND (grp, job) > (s.grp, s.floor) AND grp <= s.grp AND (deadline IS NULL OR deadline > ?)
                ORDER BY grp, job LIMIT ? FOR NO KEY UPDATE SKIP LOCKED
            ) oldest
        )
        FROM s
        """,
        [(place, *stream, floors.get(stream, 0)) for place, stream in enumerate(streams)],
        now,
        limit,
    )
    lines = json.loads(f"[{','.join([jobs or '[]' for _, jobs in rows])}]")
    return {streams[row[0]]: sorted(line) for row, line in zip(rows, lines, strict=True)}


class Taken(NamedTuple):
    jobs: list[Row]  # job, lane, policy, input, details, and when it was first due
    with_a_past: list[Row]  # those with parents or earlier attempts: job, attempts so far, when it was due


def take(db: Database, jobs: Sequence[int], node: int, claim: int, now: int) -> Taken:
    """Mark peeked jobs as running."""
    taken = Taken(*db.rows_among(jobs, (_ASKED_FOR, ()), (_WITH_A_PAST, ())))
    db.execute_among(jobs, _TAKE, node, claim, now)
    for lane, count in Counter([row[1] for row in taken.jobs]).items():
        db.count_changes[lane, "queued"] -= count
        db.count_changes[lane, "running"] += count
    return taken


def carried(db: Database, jobs: Sequence[int]) -> dict[int, str]:
    """What earlier work left for these jobs: their checkpoints, and their parents' results by name."""
    found: dict[int, dict[str, object]] = {}
    for job, checkpoint in db.rows("SELECT job, checkpoint FROM scratch WHERE job IN ?", jobs):
        if checkpoint is not None:
            found[job] = {"checkpoint": json.loads(checkpoint)}
    results: dict[int, dict[str, object]] = {}
    for child, parent, name, result in db.rows(
        """
        SELECT g.child, g.parent, coalesce(p.command, n.name), e.result
        FROM edge g CROSS JOIN ended e CROSS JOIN job p CROSS JOIN lane n
        WHERE g.child IN ? AND e.job = g.parent AND p.id = g.parent AND n.id = p.lane
        ORDER BY g.child, g.parent
        """,
        jobs,
    ):
        named = results.setdefault(child, {})
        named[f"{name}#{parent}" if name in named else name] = json.loads(result) if result else None
    for child, named in results.items():
        found.setdefault(child, {})["parent_results"] = named
    return {job: compact(parts) for job, parts in found.items()}


def held_by(db: Database, node: int, after_claim: int = -1) -> list[Row]:
    """Rows of job, attempt, lane, policy and claim time for what a node holds."""
    return db.rows(
        """
        SELECT l.job, l.attempts, l.lane, j.policy, l.claimed_at FROM live l CROSS JOIN job j
        WHERE l.state = 'running' AND l.state <> 'queued' AND l.node = ? AND l.claim > ? AND j.id = l.job
        """,
        node,
        after_claim,
    )


def running_counts(db: Database) -> list[Row]:
    """Rows of node, lane and count."""
    return db.rows(
        """
        SELECT node, lane + 0, count(*) FROM live
        WHERE state = 'running' AND state <> 'queued' GROUP BY 1, 2
        """
    )


def running_counts_in_snapshot(db: Database) -> list[Row]:
    """The same, stopping at the last one: after a drain, Postgres has a long trail of dead entries below."""
    return db.rows(
        """
        SELECT node, lane, count(*) FROM (
            SELECT node, lane FROM live WHERE state >= 'running' AND state <= 'running' AND state <> 'queued'
            ORDER BY state DESC, job DESC
            LIMIT (SELECT CAST(coalesce(sum(jobs), 0) AS bigint) FROM tally WHERE state = 'running')
        ) running GROUP BY 1, 2
        """
    )


def told_to_stop(db: Database, node: int) -> dict[int, str]:
    return dict(db.rows("SELECT job, cancel FROM live WHERE node = ? AND cancel IS NOT NULL", node))
