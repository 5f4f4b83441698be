"""The `nexjob` command: parse, call the Client, render."""

import gc
import io
import signal
import sys


def main() -> None:
    gc.disable()  # until start_up.end_start_up
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        from nexjob_cli.cli.app import run  # here, because most of a command's time goes on imports

        sys.exit(run())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
