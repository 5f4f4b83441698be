"""`ls`."""

from itertools import chain, islice
from typing import Annotated

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.display.jobs import print_jobs
from nexjob_cli.cli.options import AsJson, JobFilters, client_for, flag, option
from nexjob_cli.model.errors import InputError

_DEFAULT_LIMIT = 50


def ls(
    ctx: typer.Context,
    filters: JobFilters,
    limit: Annotated[
        int | None,
        option("-n --limit", "N", f"The most to list. Default: {_DEFAULT_LIMIT}.", min=0, max=2**62),
    ] = None,
    everything: Annotated[bool, flag("-a --all", "List every match.")] = False,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first.

    The last column says why a job is not running, how far it is, what went wrong or what it returned.

    Examples:
      nexjob ls
      nexjob ls --state failed --since 1d
      nexjob ls --tag tenant:acme --all --json
    """
    if everything and limit is not None:
        raise InputError("give --limit or --all, not both")
    most = None if everything else _DEFAULT_LIMIT if limit is None else limit
    client = client_for(ctx)
    found = client.iterate(limit=None if most is None else most + 1, **filters)
    first = list(islice(found, 1))
    jobs = chain(first, found)
    (display.print_json_array if as_json else print_jobs)(islice(jobs, most))
    if not first:
        display.remark(f"No {'matching ' if any(filters.values()) else ''}jobs in {client.database}")
    elif next(jobs, None):
        display.remark(f"These are the newest {most:,}, and there are more: use --limit N or --all.")
