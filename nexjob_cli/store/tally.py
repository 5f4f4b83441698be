"""Counts of jobs. Each transaction adds what it changed, so counting never reads the jobs."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from nexjob_cli.model.job import STATES, State
from nexjob_cli.store.database import Database


def by_lane(db: Database) -> dict[int, Counter[State]]:
    counts: dict[int, Counter[State]] = defaultdict(Counter)
    for lane, state, jobs in db.rows("SELECT lane, state, sum(jobs) FROM tally GROUP BY lane, state"):
        counts[lane][state] = int(jobs)
    now = db.now()
    # Jobs whose time has come, and that no daemon has moved yet.
    for lane, state, jobs in db.rows(
        """
        SELECT lane, state || '', count(*) FROM live WHERE wake_at <= ? AND run_at <= ? GROUP BY 1, 2
        """,
        now,
        now,
    ):
        if state in ("scheduled", "retrying"):
            counts[lane].update({state: -jobs, "queued": jobs})
    return counts


def by_state(db: Database, lanes: Sequence[int] | None = None) -> dict[State, int]:
    counts = by_lane(db)
    totals = dict.fromkeys(STATES, 0)
    for lane in list(counts) if lanes is None else lanes:
        for state, jobs in counts[lane].items():
            totals[state] += jobs
    return totals


def fold(db: Database) -> None:
    """Merge the rows of other connections, most of them long closed, into this one's."""
    for lane, state, jobs in db.rows(
        """
        DELETE FROM tally WHERE (lane, state, writer) IN (
            SELECT lane, state, writer FROM tally WHERE writer <> pg_backend_pid()
            LIMIT 5000 FOR UPDATE SKIP LOCKED
        )
        RETURNING lane, state, jobs
        """
    ):
        db.count_changes[lane, state] += jobs
