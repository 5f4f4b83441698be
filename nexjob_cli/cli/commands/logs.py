"""`logs`."""

import sys
from typing import Annotated

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.display.output import OutputWriter
from nexjob_cli.cli.options import App, argument, client_for, flag, job_names, option
from nexjob_cli.client.client import Client
from nexjob_cli.client.filters import Filters
from nexjob_cli.model.errors import NotFoundError
from nexjob_cli.model.job import UNFINISHED_STATES

_MAY_HAVE_RUN = ("running", "retrying", "succeeded", "failed", "cancelled", "expired")


def logs(
    ctx: typer.Context,
    job: Annotated[
        str, argument("ID|NAME", "A job, or a name for its latest job that ran.", autocompletion=job_names)
    ],
    follow: Annotated[
        bool, flag("-f --follow", "Keep printing until the job ends, through retries.")
    ] = False,
    attempt: Annotated[int | None, option("--attempt", "N", "Which attempt. Default: the latest.")] = None,
    app: App = None,
) -> None:
    """Print what a job wrote to stdout and stderr.

    A pipe gets the bytes as they were written. A terminal gets the text and its colours, with other control
    characters spelled out.

    Examples:
      nexjob logs 42
      nexjob logs backup -f
      nexjob logs 42 --attempt 1
    """
    client = client_for(ctx)
    is_id = job.isdecimal() and len(job) < 30
    job_id = int(job) if is_id else _latest(client, Filters(name=job, app=app), follow)
    is_empty = True
    with OutputWriter(sys.stdout) as output:
        for data in client.stream_output(job_id, attempt, follow=follow):
            output.write(data)
            is_empty = False
    if is_empty and (found := client.get(job_id)):
        why = "printed nothing" if found.attempt else f"has not run: it is {found.state}"
        display.remark(f"job {job_id} {why}")


def _latest(client: Client, named: Filters, may_be_to_come: bool) -> int:
    for job in client.iterate(**named | {"state": _MAY_HAVE_RUN}):
        if job.attempt:
            return job.id
    if may_be_to_come and (coming := client.list(limit=1, **named | {"state": UNFINISHED_STATES})):
        return coming[0].id
    raise NotFoundError(f"no job named {named['name']!r} has run: `nexjob ls` lists the jobs that are kept")
