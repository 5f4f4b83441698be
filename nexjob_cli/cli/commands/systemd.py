"""`systemd`."""

import os
import sys
from typing import Annotated

import typer

from nexjob_cli import config
from nexjob_cli.cli import display
from nexjob_cli.cli.options import flag, location_of
from nexjob_cli.daemon.unit import Unit


def systemd(
    ctx: typer.Context,
    user: Annotated[bool, flag("--user", "A unit for your own systemd, which needs no root.")] = False,
    install: Annotated[
        bool, flag("--install", "Write it where systemd looks, and say how to start it.")
    ] = False,
) -> None:
    """Print or install a systemd unit that runs the daemon.

    The unit uses the jobs file and the database that this command does. It never holds a password. A file
    with an app gets a unit named nexjob-APP.

    Examples:
      sudo nexjob -c /etc/nexjob/jobs.toml systemd --install
      nexjob systemd --user --install
      nexjob systemd > nexjob.service
    """
    location = location_of(ctx)
    is_named = bool(ctx.meta.get("db") or os.environ.get("NEXJOB_DB"))
    unit = Unit(_this_program(), location, config.load(location.config), names_database=is_named, user=user)
    for warning in unit.warnings():
        display.warning(warning)
    if not install:
        print(unit.text(), end="")
        return
    unit.install()
    display.remark(f"Wrote {unit.path}. To start it now and at every boot, and watch its log:")
    for command in unit.commands_to_start():
        print(command)


def _this_program() -> list[str]:
    if os.path.basename(sys.argv[0]) == "__main__.py":
        return [sys.executable, "-P", "-m", "nexjob_cli"]
    return [os.path.abspath(sys.argv[0])]
