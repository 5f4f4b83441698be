"""What the two benchmark commands share."""

import argparse
import signal
import sys
from collections.abc import Callable

from tests.benchmarks.environments import BenchmarkError
from tests.support.postgres import PostgresMissing


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def run_main(main: Callable[[], None]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwind, so that no daemon is left behind.
    try:
        main()
    except (BenchmarkError, PostgresMissing) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
