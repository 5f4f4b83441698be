"""What a figure buys, for the versions and settings in systems.py. Check the source when either changes."""

GUARANTEES = {
    "nexjob": (
        "enqueues and outcomes are synced commits; keeps every job with its input, result and output; "
        "a Python job whose daemon is killed runs again, and a command fails visibly."
    ),
    # storage.py: SqliteStorage._create_connection and dequeue.
    "huey": (
        "enqueues are synced commits (fsync=True); keeps no history (results=False); "
        "deletes a job before running it, so a kill loses it."
    ),
    # domain/settings.py: Durability; build_log_job_query; core/qm.py: heartbeat_timeout.
    "pgqueuer": (
        "logged Postgres tables; deletes a finished job and logs its status, without its payload; "
        "a killed job can be taken again once its heartbeat is 30 s old."
    ),
    # dist/sql/completeJobs.js and resetLockedAt.js.
    "graphile-worker": (
        "logged Postgres tables; deletes a job that succeeded, so keeps no history; "
        "the jobs that a killed worker held stay locked for 4 hours."
    ),
    # job.py: Job.cleanup; registry.py: StartedJobRegistry.cleanup.
    "rq": (
        "nothing is on disk (Redis saves nothing here); deletes a job that succeeded (result_ttl=0); "
        "a killed job is later marked failed, and runs again only if it was given retries."
    ),
    # _dbos.py: startup_recovery_thread.
    "dbos": (
        "commits each workflow to its database; keeps finished ones with their input and result; "
        "a killed workflow runs again when its executor restarts."
    ),
    "xargs": "stores nothing: no queue, no history, and no record of where it was killed.",
    "typer": "runs no jobs; it is the cost of starting a typer program.",
}
