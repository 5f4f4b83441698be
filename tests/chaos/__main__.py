"""Runs three daemons under random faults, then checks every delivery promise."""

import argparse
import random
import signal
import sys
import time

from tests.chaos.cluster import FAULTS
from tests.chaos.programs.sabotage import SABOTAGES
from tests.chaos.run import run_chaos
from tests.chaos.stage import DATABASES, stage


def main() -> int:
    parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
    parser.add_argument("--database", choices=DATABASES, action="append", help="default: both")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=100_000)
    parser.add_argument("--only", choices=FAULTS, action="append", help="kinds of fault; default: all")
    parser.add_argument("--sabotage", choices=SABOTAGES, help="break a safeguard, to see the checker fail")
    parser.add_argument("--keep", action="store_true", help="keep the logs and the ledger")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    return max([run_on(database, options) for database in options.database or DATABASES])


def run_on(database: str, options: argparse.Namespace) -> int:
    began = time.monotonic()

    def say(text: str) -> None:
        print(f"{time.monotonic() - began:4.0f} s  {text}", flush=True)

    say(f"{database}, seed {options.seed}")
    with stage(database, keep=options.keep) as (project, server):
        result = run_chaos(
            project,
            server,
            seed=options.seed,
            faults=options.faults,
            jobs=options.jobs,
            kinds=options.only or tuple(FAULTS),
            sabotage=options.sabotage,
            say=say,
        )
    kinds = ", ".join(f"{kind} {count}" for kind, count in result.faults.most_common())
    print(f"{result.faults.total():>12,} faults ({kinds})")
    for name, total in result.totals.items():
        print(f"{total:>12,} {name}")
    for promise, examples in result.violations.items():
        print(f"BROKEN: {promise}, {len(examples):,} times, such as", *examples[:3], sep="\n    ")
    say("FAILED" if result.violations else "every promise was kept")
    return int(bool(result.violations))


sys.exit(main())
