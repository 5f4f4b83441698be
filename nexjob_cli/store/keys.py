"""Idempotency keys: at most one job holds each, within an app."""

from collections.abc import Collection, Mapping, Sequence

from nexjob_cli.store.database import Database

Key = tuple[str, str]  # app, key

_NO_JOB = 0


def lock_and_find_holders(db: Database, keys: Collection[Key], *, unfinished_only: bool) -> dict[Key, int]:
    """Waits for any transaction that is taking one of these keys, so exactly one caller finds it free."""
    latest = db.rows(
        f"""
        INSERT INTO job_key (app, key, job)
        SELECT app, key, {_NO_JOB} FROM ROWS(app text, key text) wanted WHERE true
        ON CONFLICT (app, key) DO UPDATE SET job = job_key.job
        RETURNING app, key, job
        """,
        sorted(keys),
    )
    taken = {job: (app, key) for app, key, job in latest if job != _NO_JOB}
    holders = taken and db.ids(
        """
        SELECT j.id FROM job j LEFT JOIN ended e ON e.job = j.id
        WHERE j.id IN ? AND (e.job IS NULL OR (? = 0 AND e.finished_at + j.unique_for > ?))
        """,
        list(taken),
        int(unfinished_only),
        db.now(),
    )
    return {taken[job]: job for job in holders}


def assign(db: Database, jobs: Mapping[Key, int]) -> None:
    db.execute(
        """
        INSERT INTO job_key (app, key, job)
        SELECT * FROM ROWS(app text, key text, job bigint) taken WHERE true
        ON CONFLICT (app, key) DO UPDATE SET job = excluded.job
        """,
        [(*key, job) for key, job in jobs.items()],
    )


def give_up(db: Database, jobs: Sequence[int]) -> dict[int, Key]:
    """Free the keys of jobs that are about to succeed, so that their follow-ups can take them."""
    held = db.rows(
        """
        SELECT n.app, j.key, j.id FROM job j CROSS JOIN lane n
        WHERE j.id IN ? AND n.id = j.lane AND j.key IS NOT NULL AND j.unique_for IS NULL
        """,
        jobs,
    )
    for row in sorted(held):
        db.execute("DELETE FROM job_key WHERE app = ? AND key = ? AND job = ?", *row)
    return {job: (app, key) for app, key, job in held}
