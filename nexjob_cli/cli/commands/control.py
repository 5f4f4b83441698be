"""`cancel`, `requeue`, `run-now` and `rm`: an action on jobs chosen by id or by filter."""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import counted
from nexjob_cli.cli.display.jobs import print_jobs
from nexjob_cli.cli.display.meter import Meter
from nexjob_cli.cli.options import AsJson, JobFilters, argument, client_for, flag
from nexjob_cli.cli.parsing import OptionsOf
from nexjob_cli.client.client import Client
from nexjob_cli.client.filters import Filters
from nexjob_cli.model.hints import listed
from nexjob_cli.model.job import Changes

_MOST_NAMED = 8
_MOST_PREVIEWED = 20


class _Request(NamedTuple):
    ids: list[int] | None
    dry_run: bool
    as_json: bool


def _request(
    ids: Annotated[list[int] | None, argument("ID...", "The jobs, unless filters choose them.")] = None,
    dry_run: Annotated[bool, flag("--dry-run", "Say what would change, and change nothing.")] = False,
    as_json: AsJson = False,
) -> _Request:
    return _Request(ids or None, dry_run, as_json)


Request = Annotated[_Request, OptionsOf(_request)]


class _Action(NamedTuple):
    method: Callable[..., Changes]
    verb: str
    past: str


def cancel(ctx: typer.Context, request: Request, filters: JobFilters) -> None:
    """Cancel unfinished jobs, and those that needed them.

    A running job gets SIGTERM, and SIGKILL after its kill_after.

    Examples:
      nexjob cancel 42
      nexjob cancel --tag tenant:acme --state queued --dry-run
    """
    _act(client_for(ctx), _Action(Client.cancel_many, "cancel", "Cancelled"), request, filters)


def requeue(ctx: typer.Context, request: Request, filters: JobFilters) -> None:
    """Run finished jobs again, and print the new ids.

    Jobs that were cancelled because of them are copied too, so this resumes a workflow. Filters take only
    failed jobs that have not been requeued yet, unless --state is given.

    Examples:
      nexjob requeue 42
      nexjob requeue --batch 40
      nexjob requeue --name charge --since 2h
    """
    _act(client_for(ctx), _Action(Client.requeue_many, "requeue", "Requeued"), request, filters)


def run_now(ctx: typer.Context, request: Request, filters: JobFilters) -> None:
    """End the delay or backoff of jobs.

    Parents, windows, pauses and limits still hold.

    Examples:
      nexjob run-now 42
      nexjob run-now --state retrying
    """
    action = _Action(Client.run_now_many, "end the wait of", "Ended the wait of")
    _act(client_for(ctx), action, request, filters)


def rm(ctx: typer.Context, request: Request, filters: JobFilters) -> None:
    """Delete finished jobs and their output.

    A job stays while an unfinished one waits on it.

    Examples:
      nexjob rm 42
      nexjob rm --state cancelled --dry-run
    """
    _act(client_for(ctx), _Action(Client.remove_many, "remove", "Removed"), request, filters)


def _act(client: Client, action: _Action, request: _Request, filters: Filters) -> None:
    with Meter().pulsing("working"):
        changes = action.method(client, dry_run=request.dry_run, **filters | {"ids": request.ids})
    if request.as_json:
        display.print_json(changes)
    elif changes.copies or not display.stdout().is_terminal:
        display.print_ids([changes.copies.get(job, job) for job in changes.changed])
    elif request.dry_run and changes.changed:
        print_jobs(client.list(ids=changes.changed[-_MOST_PREVIEWED:]))
    if changes.changed:
        display.remark(_summary(action, changes, request.dry_run))
    elif not changes.refused:
        display.remark(f"No job to {action.verb} matches, in {client.database}")
    for job, why in changes.refused.items():
        display.error(f"cannot {action.verb} job {job}: {why}")
    if changes.refused:
        raise typer.Exit(1)


def _summary(action: _Action, changes: Changes, dry_run: bool) -> str:
    parts = [f"{f'Would {action.verb}' if dry_run else action.past} {_named(changes.changed)}"]
    if changes.descendants:
        parts.append(f"and downstream {_named(changes.descendants)}")
    if changes.stopping and not dry_run:
        parts.append(f"with a signal to the running {_named(changes.stopping)}")
    return ", ".join(parts) + "."


def _named(ids: Sequence[int]) -> str:
    if len(ids) > _MOST_NAMED:
        return counted(len(ids), "job")
    return f"job {ids[0]}" if len(ids) == 1 else f"{len(ids)} jobs ({listed([*map(str, sorted(ids))])})"
