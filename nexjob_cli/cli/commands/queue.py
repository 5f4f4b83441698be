"""`queue ls`, `pause` and `resume`."""

import shlex
from typing import Annotated

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.display.overview import print_queues
from nexjob_cli.cli.options import AsJson, argument, client_for, queue_names
from nexjob_cli.cli.parsing import Family
from nexjob_cli.model.hints import did_you_mean

Name = Annotated[str, argument("QUEUE", "The queue.", autocompletion=queue_names)]


def ls(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List queues with their counts, daemons and limits.

    LATER counts the jobs that are scheduled, waiting or retrying.

    Examples:
      nexjob queue ls
    """
    client = client_for(ctx)
    queues = client.queues()
    (display.print_json_array if as_json else print_queues)(queues)
    if not queues:
        display.remark(f"No queues in {client.database}")


def pause(ctx: typer.Context, name: Name) -> None:
    """Start no more of a queue's jobs, on any daemon.

    Running jobs finish, and new ones can still be enqueued. The pause survives restarts.

    Examples:
      nexjob queue pause reports
    """
    client = client_for(ctx)
    known = [each.name for each in client.queues()]
    if client.pause_queue(name):
        display.remark(f"Paused queue {name!r} until `nexjob queue resume {shlex.quote(name)}`.")
    else:
        display.remark(f"Queue {name!r} is paused already.")
    if name not in known:
        display.warning(f"no job or daemon uses that queue yet{did_you_mean(name, known)}")


def resume(ctx: typer.Context, name: Name) -> None:
    """Let a paused queue's jobs start again.

    Examples:
      nexjob queue resume reports
    """
    client = client_for(ctx)
    if client.resume_queue(name):
        display.remark(f"Resumed queue {name!r}.")
    else:
        paused = [each.name for each in client.queues() if each.paused]
        display.remark(f"Queue {name!r} is not paused{did_you_mean(name, paused) or '.'}")


queue = Family(
    """List, pause and resume queues.

    Examples:
      nexjob queue ls
      nexjob queue pause reports
    """,
    {"ls": ls, "pause": pause, "resume": resume},
)
