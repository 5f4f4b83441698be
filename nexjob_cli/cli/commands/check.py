"""`check`."""

import os
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

import typer

from nexjob_cli import config
from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import Cell, Column, Row, Styled, counted, dim, duration, joined
from nexjob_cli.cli.display.overview import last_result
from nexjob_cli.cli.options import AsJson, client_for, flag
from nexjob_cli.client.client import Client
from nexjob_cli.model.declaration import Declaration, JobsFile
from nexjob_cli.model.errors import ConfigError, DatabaseError, InputError
from nexjob_cli.model.hints import listed
from nexjob_cli.model.job import State, View
from nexjob_cli.model.times import micros, to_datetime, zone

_RECENT = 10
_COLUMNS = (
    Column("job", least=14),
    Column("starts", least=20, wraps=True),
    Column("next run"),
    Column("queue", least=10, spare=2),
    Column("retries", right=True),
    Column("timeout", right=True, spare=3),
    Column("last result"),
    Column("usually", right=True, spare=1),
)


@dataclass(slots=True)
class Checked(View):
    name: str
    queue: str
    retries: int
    timeout: float | None
    depends_on: list[str]
    when: str
    window: str | None
    schedule: str | None = None  # in words
    enabled: bool = True
    paused: bool = False
    next_run: datetime | None = None
    last_run: datetime | None = None
    last_state: State | None = None
    usual_duration: float | None = None


def check(
    ctx: typer.Context,
    schema: Annotated[bool, flag("--schema", "Print the JSON Schema of jobs files, for editors.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the jobs file, and show what it means.

    Every error is listed at once, with exit code 2. What would go wrong only on this machine, such as a
    missing user or program, is a warning. Last results come from the database, if there is one.

    Examples:
      nexjob check
      nexjob check -c /etc/nexjob/jobs.toml
      nexjob check --schema > jobs.schema.json
    """
    if schema:
        display.print_json(config.json_schema())
        return
    # A database is named so that a fault in the file's own is listed with the others, not ahead of them.
    if (path := config.locate(ctx.meta.get("config"), db=os.devnull).config) is None:
        raise InputError(
            "there is no jobs file here: name one with --config, or write one with `nexjob init`"
        )
    file = config.load(path)
    jobs = {name: _checked(file, job) for name, job in file.jobs.items()}
    errors, warnings = list(file.faults), config.lint(file)
    try:
        _add_history(client_for(ctx), file.app.name, jobs)
    except ConfigError as error:
        errors += error.problems
    except DatabaseError as error:
        warnings.append(f"last results are not shown: {error}")
    if as_json:
        display.print_json({"file": path, "jobs": [*jobs.values()], "errors": errors, "warnings": warnings})
    else:
        display.stdout().table(_COLUMNS, map(_row, jobs.values()))
    for warning in warnings:
        display.warning(warning)
    if errors:
        raise ConfigError(errors)
    scheduled = sum(job.schedule is not None for job in jobs.values())
    counts = f"{counted(len(jobs), 'job')}, {scheduled:,} scheduled"
    display.remark(Styled("ok: ", "bold green"), f"{path} has {counts}")


def _checked(file: JobsFile, job: Declaration) -> Checked:
    queue = job.queue or file.app.default_queue
    windows = [job.window, file.app.queues[queue].window if queue in file.app.queues else None]
    window = " and ".join(each.describe() for each in windows if each) or None
    found = Checked(
        job.name, queue, job.policy.retries, job.policy.timeout, [*job.depends_on], job.when, window
    )
    if timing := job.timing:
        found.schedule, found.enabled = timing.describe(), timing.enabled
        if timing.enabled and (instant := timing.next_after(micros(time.time()))):
            found.next_run = to_datetime(instant, zone(timing.timezone))
    return found


def _add_history(client: Client, app: str, jobs: dict[str, Checked]) -> None:
    for schedule in client.schedules():
        if schedule.declared and schedule.app == app and (job := jobs.get(schedule.name)):
            job.paused, job.usual_duration = schedule.paused, schedule.usual_duration
            job.last_run, job.last_state = schedule.last_run, schedule.last_state
    if not any(client.counts().values()):
        return
    for job in (each for each in jobs.values() if each.last_state is None):
        if recent := client.list(name=job.name, app=app, state=("succeeded", "failed"), limit=_RECENT):
            job.last_run, job.last_state = recent[0].finished_at, recent[0].state
            seconds = [
                (each.finished_at - each.started_at).total_seconds()
                for each in recent
                if each.state == "succeeded" and each.started_at and each.finished_at
            ]
            job.usual_duration = statistics.median_high(seconds) if seconds else None


def _row(job: Checked) -> Row:
    next_run = (
        Styled("paused", "bold yellow") if job.paused else job.next_run if job.enabled else dim("disabled")
    )
    return (
        *(job.name, joined([*_starts(job)], "; "), next_run),
        *(job.queue, job.retries, duration(job.timeout)),
        *(last_result(job.last_state, job.last_run), duration(job.usual_duration)),
    )


def _starts(job: Checked) -> Iterator[Cell]:
    yield job.schedule
    if job.depends_on:
        condition = {"failure": ", on failure", "always": ", whatever the result"}.get(job.when, "")
        yield f"after {listed(job.depends_on)}{condition}"
    elif not job.schedule:
        yield dim("when enqueued")
    yield job.window and f"only {job.window}"
