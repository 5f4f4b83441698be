"""`daemon`."""

import os
import shutil
from contextlib import nullcontext
from typing import Annotated, Literal

import typer

from nexjob_cli.cli.commands.dashboard import DashboardAddress, dashboard_beside
from nexjob_cli.cli.options import flag, location_of, option, queue_names
from nexjob_cli.cli.parsing import OptionsOf
from nexjob_cli.model import checks
from nexjob_cli.model.errors import InputError


def _interpreter(
    python: Annotated[
        str | None, option("--python", "PATH", "The interpreter for Python jobs, in place of the file's.")
    ] = None,
) -> str | None:
    if python is None:
        return None
    if not (found := shutil.which(os.path.expanduser(python))):
        raise InputError(f"--python {python} is missing or not executable: give one such as .venv/bin/python")
    return os.path.abspath(found)  # not resolved: a virtual environment's python is a symlink


Interpreter = Annotated[str | None, OptionsOf(_interpreter)]


def daemon(
    ctx: typer.Context,
    python: Interpreter,
    address: DashboardAddress,
    workers: Annotated[
        int | None, option("-w --workers", "N", "The most jobs at once. Default: the file's, or 10.", min=1)
    ] = None,
    queue: Annotated[
        list[str] | None, option("-q --queue", "QUEUE", "Serve only this queue.", autocompletion=queue_names)
    ] = None,
    burst: Annotated[
        bool, flag("--burst", "Exit once nothing is running and nothing can start now.")
    ] = False,
    log_format: Annotated[
        Literal["text", "json"], option("--log-format", "FORMAT", "text (the default) or json.")
    ] = "text",
) -> None:
    """Run jobs and schedules until stopped.

    The daemon stays in the foreground and logs to stderr. It reloads the jobs file when that changes, and on
    SIGHUP. On SIGTERM or Ctrl-C it takes no more jobs, gives the running ones shutdown_timeout to finish and
    interrupts the rest; a second signal skips the wait. Several daemons can share one database.

    Examples:
      nexjob daemon
      nexjob daemon --queue reports --workers 2
      nexjob daemon --burst
      nexjob daemon --dashboard
    """
    from nexjob_cli.daemon import logs
    from nexjob_cli.daemon.run import DaemonOptions, run_daemon

    queues = tuple(dict.fromkeys(checks.text("--queue", name, checks.MAX_NAME) for name in queue or ()))
    location = location_of(ctx)
    logs.set_up(log_format)
    with dashboard_beside(address, location, queues) if address else nullcontext():
        raise typer.Exit(run_daemon(DaemonOptions(location, workers, queues, python, burst, log_format)))
