"""`db migrate`, `db backup` and `db export`."""

from typing import Annotated

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import counted
from nexjob_cli.cli.display.meter import Meter
from nexjob_cli.cli.options import argument, flag, location_of
from nexjob_cli.cli.parsing import Family
from nexjob_cli.model.address import shown

File = Annotated[str, argument("FILE", "The file to write. Only you can read it.")]
Force = Annotated[bool, flag("--force", "Replace FILE if it exists.")]


def migrate(ctx: typer.Context) -> None:
    """Set the database up, or upgrade it to this version's format.

    Upgrades that older daemons can live with run by themselves. Any other waits for this command, which
    refuses while a daemon is running.

    Examples:
      nexjob db backup before-upgrade.db && nexjob db migrate
    """
    from nexjob_cli.client import upkeep  # sqlite-utils is slow to import, and help needs none of it

    database = location_of(ctx).database
    before, after = upkeep.migrate(database)
    if before == after:
        display.remark(f"{shown(database)} is up to date, at format {after}.")
    elif before:
        display.remark(f"Upgraded {shown(database)} from format {before} to {after}.")
    else:
        display.remark(f"Set up {shown(database)}, at format {after}.")


def backup(ctx: typer.Context, file: File, force: Force = False) -> None:
    """Copy the database as it is at one moment. Daemons can keep running.

    A copy of SQLite is a database that --db can name. A copy of Postgres is an archive of the nexjob schema,
    made by pg_dump, for pg_restore.

    Examples:
      nexjob db backup /var/backups/nexjob-$(date +%F).db
    """
    from nexjob_cli.client import upkeep

    database = location_of(ctx).database
    upkeep.back_up(database, file, overwrite=force)
    display.remark(f"Backed up {shown(database)} to {file}.")


def export(ctx: typer.Context, file: File, force: Force = False) -> None:
    """Write the history to a plain SQLite file, for sqlite-utils or Datasette.

    Its tables are jobs, attempts, outputs, tags and parents.

    Examples:
      nexjob db export history.db
      sqlite-utils history.db 'select name, state, count(*) from jobs group by 1, 2' --table
    """
    from nexjob_cli.client import upkeep

    with Meter() as meter:
        jobs = upkeep.export_history(
            location_of(ctx).database,
            file,
            overwrite=force,
            on_progress=lambda done: meter.show(f"{counted(done, 'job')} exported"),
        )
    display.remark(f"Exported {counted(jobs, 'job')} to {file}.")


db = Family(
    """Upgrade, back up or export the database.

    Examples:
      nexjob db backup nexjob-copy.db
      nexjob db export history.db
    """,
    {"migrate": migrate, "backup": backup, "export": export},
)
