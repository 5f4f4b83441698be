"""The `schedule` commands."""

from typing import Annotated, Literal

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import Moment
from nexjob_cli.cli.display.overview import next_run, print_schedules
from nexjob_cli.cli.following import jobs_by_id
from nexjob_cli.cli.job_options import HowToQueue, WhatToRun, keywords
from nexjob_cli.cli.options import App, AsJson, argument, client_for, option, schedule_names
from nexjob_cli.cli.parsing import Family
from nexjob_cli.model.errors import NotFoundError
from nexjob_cli.model.hints import did_you_mean

Name = Annotated[str, argument("NAME", "The schedule.", autocompletion=schedule_names)]
Zone = Annotated[
    str | None, option("--timezone", "ZONE", "Such as Europe/Berlin. Default: the file's, or the machine's.")
]
_OVERLAP = "If the last run is still going: skip (the default), queue, allow or replace."
_MISFIRE = "For runs missed while no daemon was up: once (the default), skip or all."


def ls(ctx: typer.Context, as_json: AsJson = False) -> None:
    """List schedules with their next run and last result.

    Examples:
      nexjob schedule ls
    """
    client = client_for(ctx)
    schedules = client.schedules()
    (display.print_json_array if as_json else print_schedules)(schedules)
    if not schedules:
        display.remark(f"No schedules in {client.database}")


def add(
    ctx: typer.Context,
    name: Name,
    job: WhatToRun,
    options: HowToQueue,
    cron: Annotated[str | None, option("--cron", "EXPRESSION", "Five cron fields, or an @macro.")] = None,
    every: Annotated[str | None, option("--every", "DURATION", "A fixed rate, such as 10s or 2h.")] = None,
    timezone: Zone = None,
    overlap: Annotated[
        Literal["skip", "queue", "allow", "replace"], option("--overlap", "RULE", _OVERLAP)
    ] = "skip",
    misfire: Annotated[Literal["once", "skip", "all"], option("--misfire", "RULE", _MISFIRE)] = "once",
    jitter: Annotated[str, option("--jitter", "DURATION", "Delay each run by up to this long.")] = "0",
    app: App = None,
) -> None:
    """Add or update a schedule, without a jobs file.

    It stays in the database until it is removed.

    Examples:
      nexjob schedule add digest mymod:digest --cron '0 8 * * mon-fri'
      nexjob schedule add ping --shell 'curl -fs localhost/up' --every 30s
    """
    client = client_for(ctx, app)
    is_new = client.upsert_schedule(
        name,
        cron=cron,
        every=every,
        timezone=timezone,
        overlap=overlap,
        misfire=misfire,
        jitter=jitter,
        **keywords(job, options),
    )
    done = f"{'Added' if is_new else 'Updated'} schedule {name!r}"
    match [each for each in client.schedules(history=0) if each.name == name and app in (None, each.app)]:
        case [stored]:
            display.remark(f"{done}: {stored.description}; next run: ", next_run(stored))
        case _:
            display.remark(f"{done}.")


def rm(ctx: typer.Context, name: Name, app: App = None) -> None:
    """Remove a schedule that was made with add.

    Its jobs stay. A schedule in the jobs file is removed there.

    Examples:
      nexjob schedule rm digest
    """
    client = client_for(ctx)
    if not client.remove_schedule(name, app=app):
        hint = did_you_mean(name, [each.name for each in client.schedules(history=0)])
        raise NotFoundError(f"there is no schedule {name!r}{hint or ': `nexjob schedule ls` lists them'}")
    display.remark(f"Removed schedule {name!r}.")


def pause(ctx: typer.Context, name: Name, app: App = None) -> None:
    """Stop a schedule from firing until it is resumed.

    The pause survives restarts and reloads.

    Examples:
      nexjob schedule pause backup
    """
    has_changed = client_for(ctx).pause_schedule(name, app=app)
    display.remark(f"Paused schedule {name!r}." if has_changed else f"Schedule {name!r} is paused already.")


def resume(ctx: typer.Context, name: Name, app: App = None) -> None:
    """Let a paused schedule fire again.

    Examples:
      nexjob schedule resume backup
    """
    has_changed = client_for(ctx).resume_schedule(name, app=app)
    display.remark(f"Resumed schedule {name!r}." if has_changed else f"Schedule {name!r} is not paused.")


def trigger(
    ctx: typer.Context,
    name: Name,
    start: Annotated[
        str | None, option("--for", "TIME", "Run it as the occurrence of this past time.")
    ] = None,
    until: Annotated[
        str | None, option("--until", "TIME", "And for every occurrence up to this one, in order.")
    ] = None,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Run a schedule now, and print the id.

    Its regular runs stay as they are.

    Examples:
      nexjob schedule trigger backup
      nexjob schedule trigger report --for 2026-03-01 --until 2026-03-08
    """
    client = client_for(ctx)
    ids = client.backfill_schedule(name, start, until, app=app)
    if as_json:
        display.print_json_array(jobs_by_id(client, ids))
    else:
        display.print_ids(ids)
    for why in client.why_unserved(ids[0]):
        display.warning(why)


def next_(
    ctx: typer.Context,
    schedule: Annotated[
        str,
        argument(
            "NAME|EXPRESSION", "A schedule, or a quoted cron expression.", autocompletion=schedule_names
        ),
    ],
    timezone: Zone = None,
    after: Annotated[str | None, option("--after", "TIME", "Start from this time. Default: now.")] = None,
    count: Annotated[int, option("-n --count", "N", "How many times. Default: 5.")] = 5,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Print the next times that a schedule fires, in its zone.

    An expression needs no database.

    Examples:
      nexjob schedule next backup
      nexjob schedule next '30 2 * * *' --timezone Europe/Berlin -n 3
    """
    times = client_for(ctx, app).next_runs(schedule, timezone=timezone, after=after, count=count)
    if as_json:
        display.print_json_array(at.isoformat() for at in times)
    else:
        for at in times:
            display.stdout().line(Moment(at))
    if not times:
        display.remark(f"{schedule} has no times to come.")


schedule = Family(
    """List, add, pause and trigger schedules.

    Examples:
      nexjob schedule ls
      nexjob schedule next '0 9 * * mon-fri'
    """,
    {"ls": ls, "add": add, "rm": rm, "pause": pause, "resume": resume, "trigger": trigger, "next": next_},
)
