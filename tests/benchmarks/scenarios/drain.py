"""Jobs a second through a full queue. The clock starts at the first job, so nobody pays for start-up."""

from dataclasses import replace
from functools import partial

import psycopg

from tests.benchmarks import systems
from tests.benchmarks.scenario import AtLeast, Contender, Scenario
from tests.benchmarks.trial import Trial, parse_times


def drain_python(trial: Trial, jobs: int, job: str = "stamp") -> float:
    trial.enqueue(job, jobs)
    return drain_rate(trial, jobs, stamps=jobs)


def drain_commands(trial: Trial, jobs: int) -> float:
    # `true` leaves no trace, so a command that does goes before and after.
    trial.enqueue("shell_stamp", 1)
    trial.enqueue("shell_true", jobs)
    trial.enqueue("shell_stamp", 1)
    return drain_rate(trial, jobs + 2, stamps=2)


def drain_rate(trial: Trial, jobs: int, stamps: int) -> float:
    system = trial.system
    if system.gets_statistics:
        with psycopg.connect(trial.store_address, autocommit=True) as connection:
            connection.execute("VACUUM ANALYZE")
    witness = trial.start(f"{system.program} confirm {jobs} {stamps}") if system.must_confirm else None
    if witness:
        witness.wait_for_log("ready")
    trial.start_daemons()
    trial.wait_for_stamps(stamps)
    recorded = parse_times(trial.wait_for_output(witness)) if witness else []
    times = trial.stamps() + recorded
    return (jobs - 1) / (times[-1] - times[0])


SCENARIOS = [
    Scenario(
        "drain-sqlite",
        "drain Python jobs, SQLite",
        "jobs/s",
        # One worker keeps up, and leaves the other core to the daemon.
        Contender(replace(systems.NEXJOB_SQLITE, workers=1), drain_python, 150_000),
        {Contender(systems.HUEY, drain_python, 10_000): AtLeast(15)},
    ),
    Scenario(
        "drain-postgres",
        "drain Python jobs, Postgres",
        "jobs/s",
        # One worker keeps up, and leaves the other core to Postgres.
        Contender(replace(systems.NEXJOB_POSTGRES, workers=1), drain_python, 100_000),
        {
            Contender(systems.PGQUEUER, drain_python, 100_000): AtLeast(2),
            Contender(systems.GRAPHILE_WORKER_BATCHED, drain_python, 100_000): AtLeast(1),
        },
    ),
    Scenario(
        "drain-isolated",
        "drain Python jobs, a fresh process each",
        "jobs/s",
        Contender(
            replace(systems.NEXJOB_SQLITE, workers=48), partial(drain_python, job="isolated_stamp"), 15_000
        ),
        {Contender(systems.RQ, drain_python, 500): AtLeast(10)},
    ),
    Scenario(
        "drain-commands",
        "drain `sh -c true`",
        "jobs/s",
        # Each command's claim is committed before it starts; more workers share that commit.
        Contender(replace(systems.NEXJOB_SQLITE, workers=64), drain_commands, 6_000),
        {Contender(systems.XARGS, drain_commands, 6_000): AtLeast(0.8)},
    ),
]
