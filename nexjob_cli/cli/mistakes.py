"""Ends a command that went wrong with a short message and an exit code, rather than a traceback."""

import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from nexjob_cli.cli import display
from nexjob_cli.model.errors import NexjobError

# A URL typed in the wrong place is quoted back as an unknown command, job or path.
_PASSWORD = r"(:/+[^:/@\s]*:)\S+(?=@)|(password=)[^&\s']+"


@contextmanager
def exit_on_mistakes() -> Iterator[None]:
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        _discard_output()
        sys.exit(128 + signal.SIGPIPE)
    except typer.TyperException as error:
        ctx = getattr(error, "ctx", None)
        _report(error.format_message())
        if ctx:
            display.remark(f"See `{ctx.command_path} --help`.")
        sys.exit(error.exit_code)
    except NexjobError as error:
        _report(str(error))
        sys.exit(error.exit_code)
    except OSError as error:
        _report(": ".join(str(part) for part in (error.filename, error.strerror or error) if part))
        _discard_output()
        sys.exit(1)


def _report(message: str) -> None:
    for line in re.sub(_PASSWORD, r"\1\2***", message).split("\n"):
        display.error(line)


def _discard_output() -> None:
    """Python flushes once more as it exits, and would complain of the same fault."""
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
