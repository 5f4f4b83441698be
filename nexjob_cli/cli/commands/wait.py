"""`wait`."""

from typing import Annotated

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.following import Follower, jobs_by_id
from nexjob_cli.cli.options import AsJson, argument, client_for, option
from nexjob_cli.model.durations import parse_duration


def wait(
    ctx: typer.Context,
    ids: Annotated[list[int], argument("ID...", "The jobs.")],
    timeout: Annotated[str | None, option("--timeout", "DURATION", "Give up after this long.")] = None,
    as_json: AsJson = False,
) -> None:
    """Wait for jobs to end.

    The exit code is 0 only if all succeeded. A timeout or Ctrl-C ends only the wait: the jobs go on.

    Examples:
      nexjob wait 41 42 --timeout 10m
      nexjob wait $(nexjob enqueue backup) && echo done
    """
    client, ids = client_for(ctx), list(dict.fromkeys(ids))
    follower = Follower(client, None, None if timeout is None else parse_duration(timeout))
    has_succeeded = follower.all_succeed(ids)
    if as_json:
        display.print_json_array(jobs_by_id(client, ids))
    if not has_succeeded:
        raise typer.Exit(1)
