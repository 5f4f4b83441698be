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


def held_until_success(db: Database, jobs: Sequence[int]) -> dict[int, Key]:
    """The keys of those of these unfinished jobs that have one, and no `unique_for`."""
    sql = """
        SELECT j.id, n.app, j.key FROM job j CROSS JOIN lane n
        WHERE j.id IN ? AND n.id = j.lane AND j.key IS NOT NULL AND j.unique_for IS NULL
    """
    return {job: (app, key) for job, app, key in db.rows(sql, jobs)} if jobs else {}


def give_up(db: Database, holders: Mapping[Key, int]) -> None:
    for (app, key), job in holders.items():
        db.execute("DELETE FROM job_key WHERE app = ? AND key = ? AND job = ?", app, key, job)
