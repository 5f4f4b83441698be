import argparse
import sys
from dataclasses import replace

from tests.benchmarks import report
from tests.benchmarks.entry import positive, run_main
from tests.benchmarks.environments import BenchmarkError
from tests.benchmarks.guarantees import GUARANTEES
from tests.benchmarks.scenario import Contender, Scenario
from tests.benchmarks.scenarios import SCENARIOS
from tests.benchmarks.trial import fresh_trial


def parse_options() -> argparse.Namespace:
    listing = "\n".join(f"  {name:20}{scenario.description}" for name, scenario in SCENARIOS.items())
    systems = sorted({each.system.name for row in SCENARIOS.values() for each in (row.nexjob, *row.peers)})
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks",
        description="Measure nexjob beside its peers. Use a quiet machine.",
        epilog=f"scenarios:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help="default: all")
    parser.add_argument("--runs", type=positive, default=3, metavar="N", help="default: 3")
    parser.add_argument("--jobs", type=positive, metavar="N", help="default: a few seconds' worth")
    parser.add_argument("--workers", type=positive, metavar="N", help="nexjob's; default: the scenario's")
    parser.add_argument("--only", action="append", choices=systems, help="leave the others out; repeatable")
    options = parser.parse_args()
    if unknown := [name for name in options.scenarios if name not in SCENARIOS]:
        parser.error(f"no scenario is named {unknown[0]}; choose from:\n{listing}")
    return options


def contenders(scenario: Scenario, options: argparse.Namespace) -> list[Contender]:
    everyone = [scenario.nexjob, *scenario.peers]
    return [each for each in everyone if not options.only or each.system.name in options.only]


def measure(scenario: Scenario, options: argparse.Namespace) -> report.Figures:
    figures: report.Figures = {contender: [] for contender in contenders(scenario, options)}
    for run in range(options.runs):
        # Systems take turns, in alternating order, so that none always follows the same one.
        for contender in reversed(figures) if run % 2 else figures:
            system = contender.system
            if options.workers and contender is scenario.nexjob:
                system = replace(system, workers=options.workers)
            with fresh_trial(system) as trial:
                # No jobs means that the scenario has no size to change.
                figure = contender.measure(trial, contender.jobs and (options.jobs or contender.jobs))
            figures[contender].append(figure)
            print(f"{scenario.name}: {system.label} {report.number(figure)} {scenario.unit}", file=sys.stderr)
    return figures


def main() -> None:
    options = parse_options()
    scenarios = [SCENARIOS[name] for name in options.scenarios or SCENARIOS]
    systems = [each.system for scenario in scenarios for each in contenders(scenario, options)]
    if not systems:
        raise BenchmarkError("--only leaves nothing to measure in these scenarios")
    machine = report.describe_machine()
    versions = {system.store.version() for system in systems}
    versions |= {environment.prepare() for environment in {system.environment for system in systems}}

    rows = [row for scenario in scenarios for row in report.rows(scenario, measure(scenario, options))]
    print(f"\n{report.table(rows)}\n")
    print(f"Runs: {options.runs}, interleaved.{' Too few to quote.' if options.runs < 3 else ''}")
    print(f"Machine: {machine}.")
    print(f"Versions: {', '.join(sorted(filter(None, versions), key=str.lower))}.")
    print("\nWhat each guarantees, as it is run here:\n")
    for name in dict.fromkeys(system.name for system in systems):
        print(f"- {name}: {GUARANTEES[name]}")


if __name__ == "__main__":
    run_main(main)
