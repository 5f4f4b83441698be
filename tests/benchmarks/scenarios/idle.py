"""What a daemon's whole process tree costs with nothing to do, after running `jobs` jobs."""

import contextlib
import time
from collections.abc import Iterator

import psutil

from tests.benchmarks import systems
from tests.benchmarks.scenario import AtMost, Contender, Scenario
from tests.benchmarks.trial import Trial

SETTLING_TIME = 3
CPU_WINDOW = 15


@contextlib.contextmanager
def idle_processes(trial: Trial, jobs: int) -> Iterator[list[psutil.Process]]:
    trial.enqueue("stamp", jobs)
    daemons = trial.start_daemons()
    trial.wait_for_stamps(jobs)
    time.sleep(SETTLING_TIME)
    yield [process for daemon in daemons for process in daemon.tree()]
    # A dead daemon is the idlest of all, so it has to show that it still works.
    trial.enqueue("stamp", 1)
    trial.wait_for_stamps(jobs + 1)


def idle_memory(trial: Trial, jobs: int) -> float:
    with idle_processes(trial, jobs) as processes:
        return sum(process.memory_full_info().pss for process in processes) / 1e6


def idle_cpu(trial: Trial, jobs: int) -> float:
    with idle_processes(trial, jobs) as processes:
        before = cpu_seconds(processes)
        time.sleep(CPU_WINDOW)
        return 1000 * (cpu_seconds(processes) - before)


def cpu_seconds(processes: list[psutil.Process]) -> float:
    # psutil counts in 10 ms ticks, about the whole figure. This is the id that clock_getcpuclockid(3) gives.
    return sum(time.clock_gettime(~process.pid << 3 | 2) for process in processes)


SCENARIOS = [
    Scenario(
        "idle-memory",
        "idle memory, whole tree, PSS",
        "MB",
        Contender(systems.NEXJOB_SQLITE, idle_memory, 0),
        {Contender(systems.HUEY, idle_memory, 0): AtMost(1.5)},
    ),
    Scenario(
        "idle-memory-warm",
        "the same just after work, with nexjob's on-demand workers still up",
        "MB",
        Contender(systems.NEXJOB_SQLITE, idle_memory, 1000),
        {Contender(systems.HUEY, idle_memory, 1000): None},
    ),
    Scenario(
        "idle-cpu",
        f"idle processor time in {CPU_WINDOW} s",
        "ms",
        Contender(systems.NEXJOB_SQLITE, idle_cpu, 0),
        {Contender(systems.HUEY, idle_cpu, 0): AtMost(0.5)},
    ),
]
