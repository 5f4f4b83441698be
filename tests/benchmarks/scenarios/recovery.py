"""From `kill -9` of the daemon in the middle of a job, through a restart, to that job's second start."""

import time
from dataclasses import replace

from tests.benchmarks import systems
from tests.benchmarks.scenario import AtMost, Contender, Scenario
from tests.benchmarks.systems import System
from tests.benchmarks.trial import Trial


def recovery_time(trial: Trial, _jobs: int) -> float:
    trial.enqueue("stall", 1)
    [daemon] = trial.start_daemons()
    trial.wait_for_stamps(1)
    daemon.kill()
    killed = time.time()
    trial.start_daemons()
    trial.wait_for_stamps(2)
    return 1000 * (trial.stamps()[1] - killed)


def against_dbos(store_name: str, nexjob: System) -> Scenario:
    def on_the_same_store(system: System) -> Contender:
        return Contender(replace(system, store=nexjob.store), recovery_time, 0)

    return Scenario(
        f"recovery-{store_name.lower()}",
        f"re-run after kill -9 and restart, {store_name}",
        "ms",
        on_the_same_store(nexjob),
        {on_the_same_store(systems.DBOS): AtMost(0.5), on_the_same_store(systems.DBOS_FAST_POLL): None},
    )


SCENARIOS = [against_dbos("SQLite", systems.NEXJOB_SQLITE), against_dbos("Postgres", systems.NEXJOB_POSTGRES)]
