"""`progress`."""

import os
from typing import Annotated

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import Bar, joined
from nexjob_cli.cli.options import argument, client_for
from nexjob_cli.model.errors import InputError, NexjobError


def progress(
    ctx: typer.Context,
    percent: Annotated[str, argument("PERCENT", "From 0 to 100.")],
    message: Annotated[list[str] | None, argument("MESSAGE", "What it is doing.")] = None,
) -> None:
    """Report how far a command job is, from inside it.

    It shows in ls, show and enqueue --wait. Under nexjob run it is only printed.

    Examples:
      nexjob progress 40 'copying photos'
    """
    job, attempt = (os.environ.get(name, "") for name in ("NEXJOB_JOB_ID", "NEXJOB_ATTEMPT"))
    if not (job.isdecimal() and attempt.isdecimal()):
        raise InputError("progress works only inside a job, where NEXJOB_JOB_ID and NEXJOB_ATTEMPT are set")
    number, text = _percentage(percent), " ".join(message or ()) or None
    if int(job) == 0:
        display.remark("progress: ", joined([Bar(number), text], " "))
    elif not client_for(ctx).report_progress(int(job), int(attempt), number, text):
        raise NexjobError(f"attempt {attempt} of job {job} is not running, so its progress was not saved")


def _percentage(text: str) -> float:
    try:
        if 0 <= (number := float(text.removesuffix("%"))) <= 100:
            return number
    except ValueError:
        pass
    raise InputError(f"PERCENT is a number from 0 to 100, but got {text!r}")
