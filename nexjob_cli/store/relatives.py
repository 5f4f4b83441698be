"""Reads the graph of parents and children. A walk is one statement, however deep it goes."""

from collections.abc import Sequence

from nexjob_cli.store.database import Database, Row, in_parts


def children_of(db: Database, ids: Sequence[int]) -> list[int]:
    sql = "SELECT child FROM edge WHERE parent IN ?"
    return sorted({child for part in in_parts(ids) for child in db.ids(sql, part)})


def edges_into(db: Database, children: Sequence[int]) -> list[Row]:
    """Rows of parent and child."""
    sql = "SELECT parent, child FROM edge WHERE child IN ?"
    return [edge for part in in_parts(children) for edge in db.rows(sql, part)]


def edges_to_unfinished(db: Database, parents: Sequence[int]) -> list[Row]:
    """Rows of parent and unfinished child."""
    sql = "SELECT g.parent, g.child FROM edge g CROSS JOIN live l WHERE g.parent IN ? AND l.job = g.child"
    return [edge for part in in_parts(parents) for edge in db.rows(sql, part)]


def needing_success_of(db: Database, jobs: Sequence[int]) -> list[int]:
    """The descendants that cannot run unless these unfinished jobs succeed."""
    return _descendants(db, jobs, "(SELECT run_when FROM live WHERE job = g.child) = 'success'")


def cancelled_below(db: Database, jobs: Sequence[int]) -> list[int]:
    """The descendants that a parent's end cancelled, and that have not been requeued."""
    condition = "(SELECT by_parent FROM ended WHERE job = g.child AND requeued IS NULL) = 1"
    return _descendants(db, jobs, condition)


def _descendants(db: Database, jobs: Sequence[int], condition: str) -> list[int]:
    sql = f"""
        WITH RECURSIVE below(job) AS (
            SELECT g.child FROM edge g WHERE g.parent IN ? AND {condition}
            UNION SELECT g.child FROM below CROSS JOIN edge g WHERE g.parent = below.job AND {condition}
        )
        SELECT job FROM below
    """
    return sorted(set(db.ids(sql, jobs)).difference(jobs))


def earlier_runs(db: Database, jobs: Sequence[int]) -> list[Row]:
    """Rows of an unfinished job and a later run of its schedule, with only jobs that never ran between."""
    sql = """
        WITH RECURSIVE above(job, later, schedule, scheduled_for) AS (
            SELECT g.parent, j.id, j.schedule, j.scheduled_for FROM job j CROSS JOIN edge g
            WHERE j.id IN ? AND j.schedule + 0 IS NOT NULL AND g.child = j.id
            UNION SELECT g.parent, a.later, a.schedule, a.scheduled_for FROM above a CROSS JOIN edge g
            WHERE g.child = a.job AND (SELECT attempts FROM ended WHERE job = a.job) = 0
        )
        SELECT a.job, a.later FROM above a CROSS JOIN live l CROSS JOIN job j
        WHERE l.job = a.job AND j.id = l.job AND j.schedule + 0 = a.schedule
            AND j.scheduled_for <> a.scheduled_for
    """
    return [edge for part in in_parts(jobs) for edge in db.rows(sql, part)]
