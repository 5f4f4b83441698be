"""A whole process, from exec to exit. Here `jobs` is the number of times that it is run."""

import statistics
import timeit
from functools import partial

from tests.benchmarks import systems
from tests.benchmarks.scenario import AtMost, Contender, Scenario
from tests.benchmarks.trial import Trial


def time_command(trial: Trial, repeats: int, command: str) -> float:
    trial.run(command)  # Fills the page cache.
    return 1000 * statistics.median(timeit.repeat(lambda: trial.run(command), number=1, repeat=repeats))


def time_nexjob(trial: Trial, repeats: int, arguments: str) -> float:
    trial.enqueue("stamp", 1000)
    return time_command(trial, repeats, f"nexjob {arguments}")


def against_bare_typer(subcommand: str, arguments: str = "") -> Scenario:
    bare_typer = Contender(systems.TYPER, partial(time_command, command=systems.TYPER.program), 10)
    return Scenario(
        f"cli-{subcommand}",
        f"`nexjob {subcommand}`, whole process",
        "ms",
        Contender(systems.NEXJOB_SQLITE, partial(time_nexjob, arguments=f"{subcommand} {arguments}"), 10),
        {bare_typer: AtMost(1.25)},
    )


SCENARIOS = [against_bare_typer("enqueue", """stamp --input '{"n": 1}'"""), against_bare_typer("ls")]
