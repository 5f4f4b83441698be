"""Jobs a second into the store, from one client, with a commit for each call."""

from functools import partial

from tests.benchmarks import systems
from tests.benchmarks.scenario import AtLeast, Contender, Scenario
from tests.benchmarks.trial import Trial


def enqueue_rate(trial: Trial, jobs: int, per_call: int) -> float:
    # One call more, off the clock, connects and sets the store up.
    _warm_up, began, *_, ended = trial.enqueue("stamp", per_call + jobs, per_call=per_call)
    return jobs / (ended - began)


in_bulk = partial(enqueue_rate, per_call=1000)
singly = partial(enqueue_rate, per_call=1)

SCENARIOS = [
    Scenario(
        "bulk-sqlite",
        "bulk enqueue, 1,000 a call, SQLite",
        "jobs/s",
        Contender(systems.NEXJOB_SQLITE, in_bulk, 200_000),
        {Contender(systems.PGQUEUER, in_bulk, 100_000): AtLeast(2)},
    ),
    Scenario(
        "bulk-postgres",
        "bulk enqueue, 1,000 a call, Postgres",
        "jobs/s",
        Contender(systems.NEXJOB_POSTGRES, in_bulk, 200_000),
        {Contender(systems.PGQUEUER, in_bulk, 100_000): AtLeast(2)},
    ),
    Scenario(
        "enqueue-sqlite",
        "single durable enqueue, SQLite",
        "jobs/s",
        Contender(systems.NEXJOB_SQLITE, singly, 10_000),
        {Contender(systems.HUEY, singly, 10_000): AtLeast(0.8)},
    ),
]
