"""`run`."""

import json
import sys
from typing import Annotated

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.commands.daemon import Interpreter
from nexjob_cli.cli.display.cells import counted, duration, state_label
from nexjob_cli.cli.display.jobs import compact_json
from nexjob_cli.cli.display.output import OutputWriter
from nexjob_cli.cli.job_options import WhatToRun
from nexjob_cli.cli.options import flag, location_of
from nexjob_cli.model.times import SECOND


def run(
    ctx: typer.Context,
    job: WhatToRun,
    python: Interpreter,
    as_json: Annotated[bool, flag("--json", "Print the outcome as JSON. The output goes to stderr.")] = False,
) -> None:
    """Run one attempt here and now, and store nothing.

    The job gets the folder, user, environment, interpreter and timeout that a daemon would give it. Its
    dependencies, limits, retries and alerts play no part. The output and then the result go to stdout, and
    the exit code is 0 only if it succeeded. Ctrl-C cancels it.

    Examples:
      nexjob run backup
      nexjob run mymod:job --input '{"order": 7}'
      nexjob run --shell env
    """
    from nexjob_cli.daemon.rehearsal import rehearse

    with OutputWriter(sys.stderr if as_json else sys.stdout) as output:
        outcome = rehearse(location_of(ctx), job, python, output.write)
        result = json.loads(outcome.result or "null")
        output.end_line(in_a_pipe_too=result is not None)
    seconds = (outcome.finished_at - outcome.started_at) / SECOND if outcome.started_at else None
    state = outcome.kind if outcome.kind in ("succeeded", "cancelled") else "failed"
    if as_json:
        display.print_json(
            {
                "state": state,
                "result": result,
                "error": outcome.error,
                "exit_code": outcome.exit_code,
                "duration": seconds,
            }
        )
    else:
        if result is not None:
            display.print_json(result, indent=None)
        time = None if seconds is None else f" after {duration(seconds)}"
        display.remark(state_label(state), time, outcome.error and f": {outcome.error}")
    if follow_ups := json.loads(outcome.follow_ups or "[]"):
        display.remark(
            f"it enqueued {counted(len(follow_ups), 'job')}, not stored: {compact_json(follow_ups)}"
        )
    if state != "succeeded":
        raise typer.Exit(1)
