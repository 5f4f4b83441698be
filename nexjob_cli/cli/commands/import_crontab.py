"""`import-crontab`."""

import os
import sys
from typing import Annotated

from nexjob_cli import config
from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import counted
from nexjob_cli.cli.files import label_of, open_to_read
from nexjob_cli.cli.options import argument, flag, option
from nexjob_cli.config.files import MAX_BYTES, cause_and_cure
from nexjob_cli.model.errors import InputError


def import_crontab(
    files: Annotated[list[str] | None, argument("FILE...", "Crontabs. With none, or -, stdin.")] = None,
    system: Annotated[
        bool, flag("--system", "Lines name a user, as in /etc/crontab and /etc/cron.d.")
    ] = False,
    user: Annotated[str | None, option("-u --user", "NAME", "Whose crontab it is. Root must say.")] = None,
    output: Annotated[str | None, option("-o --output", "FILE", "Write this new file, not stdout.")] = None,
) -> None:
    """Turn crontabs into a jobs file.

    The jobs keep cron's environment, folder, shell, user and mail. Cron itself is left alone: the steps to
    switch it off are printed on stderr.

    Examples:
      crontab -l | nexjob import-crontab -o jobs.toml
      sudo nexjob import-crontab /etc/crontab /etc/cron.d/*
      sudo crontab -l -u www-data | sudo nexjob import-crontab --user www-data
    """
    if system and user is not None:
        raise InputError("give --system or --user, not both: a system crontab names a user on each line")
    sources = [(label_of(name), _read(name)) for name in files or ["-"]]
    imported = config.import_crontabs(sources, system=False if user else system or None, user=user)
    if output in (None, "-"):
        sys.stdout.buffer.write(imported.toml.encode())
    else:
        _write_new(output, imported.toml.encode())
    for warning in imported.warnings:
        display.warning(warning)
    display.remark(f"Imported {counted(imported.count, 'job')}{f' into {output}' if output else ''}.")
    if imported.count:
        display.remark("To switch, with no job ever running in both:")
        for number, step in enumerate(imported.steps, 1):
            display.remark(f"  {number}. {step}")


def _read(name: str) -> bytes:
    with open_to_read(name) as file:
        return file.read(MAX_BYTES + 1)  # enough for the parser to see that it is over the limit


def _write_new(path: str, data: bytes) -> None:
    try:
        # Private, as a crontab is: commands and variables often hold secrets.
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(data)
    except FileExistsError:
        raise InputError(f"{path} exists already: name a new file, such as jobs.d/cron.toml") from None
    except OSError as error:
        raise InputError(f"cannot write {path}: {cause_and_cure(error)}") from None
