"""What most commands share: where the database is, --json, --app and the filters."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any

import typer

from nexjob_cli.cli.parsing import OptionsOf
from nexjob_cli.client.client import Client
from nexjob_cli.client.filters import Filters
from nexjob_cli.config import Location, locate
from nexjob_cli.model.errors import NexjobError
from nexjob_cli.model.job import STATES


def option(names: str, metavar: str | None, help: str, heading: str | None = None, **settings: Any) -> Any:
    return typer.Option(*names.split(), metavar=metavar, help=help, rich_help_panel=heading, **settings)


def flag(names: str, help: str, heading: str | None = None) -> Any:
    return option(names, None, help, heading)


def argument(metavar: str, help: str, **settings: Any) -> Any:
    return typer.Argument(metavar=metavar, help=help, **settings)


def location_of(ctx: typer.Context) -> Location:
    return locate(ctx.meta.get("config"), ctx.meta.get("db"))


def client_for(ctx: typer.Context, app: str | None = None) -> Client:
    """It is closed when the command ends."""
    return ctx.with_resource(Client(ctx.meta.get("db"), ctx.meta.get("config"), app=app))


def completing(names: Callable[[Client], Iterable[str]]) -> Callable[[typer.Context, str], list[str]]:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        try:
            return [name for name in names(client_for(ctx)) if name.startswith(incomplete)]
        except NexjobError:  # a message would land in the middle of the line being typed
            return []

    return complete


job_names = completing(lambda client: client.jobs_file.jobs if client.jobs_file else ())
queue_names = completing(lambda client: (queue.name for queue in client.queues()))
schedule_names = completing(lambda client: (schedule.name for schedule in client.schedules(history=0)))

AsJson = Annotated[bool, flag("--json", "Print JSON.")]
App = Annotated[str | None, option("--app", "APP", "The app to use, when several declare that name.")]


def _filter(names: str, metavar: str, help: str, **settings: Any) -> Any:
    return option(names, metavar, help, "Filter", **settings)


def _filters(
    tag: Annotated[
        list[str] | None, _filter("-t --tag", "TAG", "With exactly this tag. Repeat to require several.")
    ] = None,
    state: Annotated[
        list[str] | None,
        _filter("-s --state", "STATE", f"In any of: {', '.join(STATES)}.", autocompletion=lambda: STATES),
    ] = None,
    queue: Annotated[
        list[str] | None, _filter("-q --queue", "QUEUE", "In this queue.", autocompletion=queue_names)
    ] = None,
    name: Annotated[
        str | None, _filter("--name", "NAME", "With this name or entrypoint.", autocompletion=job_names)
    ] = None,
    batch: Annotated[int | None, _filter("--batch", "ID", "In this batch.")] = None,
    since: Annotated[
        str | None, _filter("--since", "WHEN", "Created within a duration (2h) or since a time (2026-03-01).")
    ] = None,
    app: Annotated[str | None, _filter("--app", "APP", "Belonging to this app.")] = None,
) -> Filters:
    return Filters(tags=tag, state=state, queue=queue, name=name, batch=batch, since=since, app=app)


JobFilters = Annotated[Filters, OptionsOf(_filters)]
