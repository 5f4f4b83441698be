"""Applies precedence and checks to one job's options: the call, then the declaration, then the defaults."""

import shlex
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple, get_args

from nexjob_cli.model import checks
from nexjob_cli.model.codec import compact
from nexjob_cli.model.declaration import App, Declaration, When
from nexjob_cli.model.draft import Stencil
from nexjob_cli.model.durations import parse_duration
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.lane import ALERT_QUEUE, Kind, Lane
from nexjob_cli.model.new_job import NewJob
from nexjob_cli.model.policy import Policy
from nexjob_cli.model.times import has_date, is_hour_and_minute, micros, parse_time, to_datetime, zone

_LONGEST_ARGUMENT = 128 * 1024 - 1  # what Linux passes to a program


class Occasion(NamedTuple):
    """What every job of one enqueue has in common."""

    now: int
    cwd: str = "/"
    timezone: str | None = None  # for times given without an offset, and for `scheduled_for`
    context: Mapping[str, str] = {}
    schedule: int | None = None
    scheduled_for: int | None = None
    handler: bool = False
    host: str = ""


def stencil_for(job: NewJob, app: App, declared: Declaration, occasion: Occasion) -> Stencil:
    policy = _policy(job, declared.policy, occasion)
    run_at = _run_at(job, occasion)
    deadline = _deadline(declared.deadline if job.deadline is None else job.deadline, run_at, occasion)
    kind: Kind = "declared" if declared.name else "entrypoint" if declared.entrypoint else "command"
    version = declared.version
    if job.input_version is not None:
        version = checks.integer("input_version", job.input_version, 1)
    solo = policy.retries == 0 or policy.isolate or deadline is not None
    name = declared.name or declared.entrypoint or ""
    stencil = Stencil(
        Lane(app.name, _queue(job, app, declared), kind, name, version, solo, occasion.host),
        policy,
        declared.priority if job.priority is None else checks.integer("priority", job.priority),
        "" if job.group is None else checks.text("group", job.group),
        declared.tags if job.tags is None else checks.tags((*declared.tags, *checks.several(job.tags))),
        run_at=run_at,
        deadline=deadline,
        when=declared.when if job.when is None else checks.choice("when", job.when, get_args(When)),
        schedule=occasion.schedule,
        scheduled_for=occasion.scheduled_for,
    )
    if job.key is not None:
        stencil.key = checks.text("key", job.key, 400)
        stencil.unique_for = micros(parse_duration(job.unique_for or 0))
    elif job.unique_for is not None:
        raise InputError("unique_for needs a key")
    details = _details(job, stencil, occasion)
    if kind == "command":
        stencil.command, details["command"] = _command(job)
        details["cwd"] = occasion.cwd if job.cwd is None else checks.text("cwd", job.cwd, 4096)
    elif job.cwd is not None:
        raise InputError("cwd applies only to shell and exec: set a declared job's in the jobs file")
    stencil.details = compact(details) if details else None
    return stencil


def _queue(job: NewJob, app: App, declared: Declaration) -> str:
    if job.queue is None:
        return declared.queue or app.default_queue
    if job.queue == ALERT_QUEUE:
        raise InputError(f"the queue {ALERT_QUEUE!r} is reserved for alerts: choose another name")
    return checks.text("queue", job.queue, checks.MAX_NAME)


def _policy(job: NewJob, policy: Policy, occasion: Occasion) -> Policy:
    if job.retries is not None:
        policy = policy._replace(retries=checks.integer("retries", job.retries, 0))
    if job.timeout is not None:
        if not (timeout := parse_duration(job.timeout)):
            raise InputError("timeout must be longer than 0: leave it out for no timeout")
        policy = policy._replace(timeout=timeout)
    if job.isolate is not None:
        policy = policy._replace(isolate=checks.flag("isolate", job.isolate))
    return policy._replace(on_failure=None) if occasion.handler else policy


def _run_at(job: NewJob, occasion: Occasion) -> int | None:
    if job.at is None:
        return None if job.delay is None else occasion.now + micros(parse_duration(job.delay))
    if job.delay is not None:
        raise InputError("give a delay or a time to start at, not both")
    if not isinstance(job.at, str | datetime):
        raise InputError(f"at must be a time such as 2030-01-31T22:30 or 22:30, but is {job.at!r}")
    return parse_time(job.at, occasion.timezone, occasion.now)


def _deadline(value: object, run_at: int | None, occasion: Occasion) -> int | None:
    if value is None:
        return None
    if has_date(value) or is_hour_and_minute(value):
        return parse_time(value, occasion.timezone, occasion.now)
    return (run_at or occasion.now) + micros(parse_duration(value))


def _details(job: NewJob, stencil: Stencil, occasion: Occasion) -> dict[str, Any]:
    details: dict[str, Any] = {}
    if stencil.tags:
        details["tags"] = stencil.tags
    if job.context is not None or occasion.context:
        details["context"] = {**occasion.context, **checks.context(job.context or {})}
    if occasion.scheduled_for is not None:
        details["scheduled_for"] = to_datetime(occasion.scheduled_for, zone(occasion.timezone)).isoformat()
    return details


def _command(job: NewJob) -> tuple[str, str | list[str]]:
    if job.shell is not None:
        line = checks.text("shell", job.shell, _LONGEST_ARGUMENT)
        return line, line
    arguments = [
        word if word == "" else checks.text("an argument of exec", word, _LONGEST_ARGUMENT)
        for word in checks.several(job.exec)
    ]
    if not arguments or not arguments[0]:
        raise InputError("exec needs a program to run")
    return shlex.join(arguments), arguments
