"""The `nexjob` command: parse, call the Client, render."""

import gc
import os
import signal
import sys


def main() -> None:
    gc.disable()  # until start_up.end_start_up
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115 (None if the caller closed it)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        setattr(sys, name, stream)
    try:
        from nexjob_cli.cli.app import run  # here, because most of a command's time goes on imports

        sys.exit(run())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
