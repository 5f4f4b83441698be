import argparse
import time

from tests.benchmarks import report, systems
from tests.benchmarks.entry import positive, run_main
from tests.benchmarks.growth import blocked, graphs, history, schedules, shapes, streaming, wholesale
from tests.benchmarks.growth.lab import FULL_SIZE, open_lab

PARTS = {
    "history": history,
    "blocked": blocked,
    "shapes": shapes,
    "schedules": schedules,
    "graphs": graphs,
    "streaming": streaming,
    "wholesale": wholesale,
}
STORES = {"sqlite": systems.NEXJOB_SQLITE, "postgres": systems.NEXJOB_POSTGRES}


def parse_options() -> argparse.Namespace:
    listing = "\n".join(f"  {name:12}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        prog="python -m tests.benchmarks.growth",
        description="Measure nexjob against itself as things grow. Use a quiet machine.",
        epilog=f"parts:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: all")
    parser.add_argument("--store", choices=STORES, default="sqlite", help="default: sqlite")
    parser.add_argument(
        "--rows",
        type=positive,
        default=FULL_SIZE,
        metavar="N",
        help=f"scales every part; default: {FULL_SIZE}",
    )
    options = parser.parse_args()
    if unknown := [name for name in options.parts if name not in PARTS]:
        parser.error(f"no part is named {unknown[0]}; choose from:\n{listing}")
    if options.rows < 2 * history.FEWEST:
        parser.error(f"--rows must be at least {2 * history.FEWEST}")
    return options


def main() -> None:
    options = parse_options()
    system = STORES[options.store]
    print(f"Machine: {report.describe_machine()}.")
    print(f"Versions: {system.environment.prepare()}, {system.store.version()}.")
    print(f"Rows: {options.rows:,}. Workers: {system.workers}. A ratio is the last figure over the first.")
    for name in options.parts or PARTS:
        print(f"\n## {name}\n\n{PARTS[name].__doc__}\n", flush=True)
        began = time.monotonic()
        with open_lab(system, options.rows) as lab:
            print(PARTS[name].measure(lab), flush=True)
        print(f"\nMeasured in {time.monotonic() - began:.0f} s.", flush=True)


if __name__ == "__main__":
    run_main(main)
