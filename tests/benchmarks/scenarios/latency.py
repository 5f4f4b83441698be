"""From the start of an enqueue call in one process to the start of the job in an idle worker."""

import statistics
import time
from dataclasses import replace

from tests.benchmarks import systems
from tests.benchmarks.scenario import AtMost, Contender, Scenario
from tests.benchmarks.trial import Trial

MEAN_GAP = 0.025
WARM_UP_CALLS = 10


def median_latency(trial: Trial, jobs: int) -> float:
    trial.enqueue("stamp", 1)
    trial.start_daemons()
    trial.wait_for_stamps(1)
    time.sleep(1)  # The other workers may still be starting.
    return latency_when_warm(trial, jobs)


def latency_when_warm(trial: Trial, jobs: int) -> float:
    trial.forget_stamps()
    calls = WARM_UP_CALLS + jobs
    *sent, _ended = trial.enqueue("stamp", calls, per_call=1, mean_gap=MEAN_GAP)
    trial.wait_for_stamps(calls)
    delays = [start - call for call, start in zip(sent, trial.stamps(), strict=True)]
    return 1000 * statistics.median(delays[WARM_UP_CALLS:])


SCENARIOS = [
    Scenario(
        "latency-sqlite",
        "enqueue to start, p50, SQLite",
        "ms",
        Contender(systems.NEXJOB_SQLITE, median_latency, 200),
        {
            Contender(systems.HUEY, median_latency, 200): AtMost(0.1),
            Contender(systems.HUEY_FAST_POLL, median_latency, 200): None,
        },
    ),
    Scenario(
        "latency-postgres",
        "enqueue to start, p50, Postgres",
        "ms",
        Contender(systems.NEXJOB_POSTGRES, median_latency, 200),
        {
            # A second process would only race the first for each job.
            Contender(replace(systems.PGQUEUER, workers=1), median_latency, 200): AtMost(0.5),
            Contender(systems.GRAPHILE_WORKER, median_latency, 200): None,
        },
    ),
]
