"""`status`."""

from typing import Annotated

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.display import overview
from nexjob_cli.cli.display.cells import Styled, joined, state_label
from nexjob_cli.cli.options import AsJson, client_for, flag, option, queue_names
from nexjob_cli.model.status import Status

_MOST_SCHEDULES = 20


def status(
    ctx: typer.Context,
    check: Annotated[bool, flag("--check", "Print only the problems, and exit 1 if there are any.")] = False,
    queue: Annotated[
        list[str] | None, option("-q --queue", "QUEUE", "Cover only this queue.", autocompletion=queue_names)
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show queues, daemons, schedules and what is wrong.

    A problem is one of: no live daemon, an overdue schedule, due jobs that no daemon serves, or a schedule
    whose last run failed.

    Examples:
      nexjob status
      nexjob status --check || echo 'nexjob needs attention'
      nexjob status --json | jq .counts.failed
    """
    found = client_for(ctx).status(queue or ())
    if as_json:
        display.print_json(found)
    elif check:
        _print_findings(found)
    else:
        _print_overview(found)
    if check and found.problems:
        raise typer.Exit(1)


def _print_overview(found: Status) -> None:
    screen = display.stdout()
    counts = [state_label(state, f"{count:,} {state}") for state, count in found.counts.items() if count]
    screen.fields([("database", found.database), ("jobs", joined(counts) or "none")])
    if found.queues:
        screen.line()
        overview.print_queues(found.queues)
    if found.resources:
        screen.line()
        overview.print_resources(found.resources)
    if found.nodes:
        screen.line()
        overview.print_nodes(found.nodes)
    if found.schedules:
        screen.line()
        overview.print_schedules(found.schedules[:_MOST_SCHEDULES])
    if (more := len(found.schedules) - _MOST_SCHEDULES) > 0:
        screen.line(f"and {more:,} more: `nexjob schedule ls` lists them all")
    screen.line()
    _print_findings(found)


def _print_findings(found: Status) -> None:
    screen = display.stdout()
    for problem in found.problems:
        screen.line(Styled("problem: ", "bold red"), problem)
    for warning in found.warnings:
        screen.line(Styled("warning: ", "bold yellow"), warning)
    if not found.problems:
        screen.line(Styled("ok: ", "bold green"), "no problems")
