"""The options that describe a job, shared by `enqueue`, `run` and `schedule add`."""

from typing import Annotated, Any

from nexjob_cli.cli.json_input import read_input
from nexjob_cli.cli.options import argument, flag, job_names, option, queue_names
from nexjob_cli.cli.parsing import OptionsOf
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.new_job import JobOptions, NewJob

_TARGET = (
    "A job in the jobs file, or a Python function as module:function. With --exec, a program and arguments."
)


def _job(names: str, metavar: str | None, help: str, **settings: Any) -> Any:
    return option(names, metavar, help, "Job", **settings)


def _what_to_run(
    words: Annotated[list[str] | None, argument("TARGET", _TARGET, autocompletion=job_names)] = None,
    shell: Annotated[str | None, option("--shell", "COMMAND", "Run a shell command, not a target.")] = None,
    exec: Annotated[bool, flag("--exec", "Run the words after -- as a program, with no shell.")] = False,
    input: Annotated[
        str | None, option("-i --input", "JSON", "The job's input: JSON, @FILE, or - for stdin.")
    ] = None,
    tag: Annotated[list[str] | None, _job("-t --tag", "TAG", "A label to find it by.")] = None,
    context: Annotated[
        list[str] | None, _job("--context", "KEY=VALUE", "Saved with it, and passed on to jobs it enqueues.")
    ] = None,
    timeout: Annotated[str | None, _job("--timeout", "DURATION", "Stop an attempt after this long.")] = None,
    input_version: Annotated[
        int | None, _job("--input-version", "N", "The input's version, if older than the job's.")
    ] = None,
    isolate: Annotated[bool, _job("--isolate", None, "Run each attempt in a fresh process.")] = False,
) -> NewJob:
    # Input first: when its quotes are missing, the shell's leftovers look like extra targets.
    value = None if input is None else read_input(input)
    words = words or []
    _check_one_is_named(words, shell, exec)
    return NewJob(
        target=None if exec or not words else words[0],
        input=value,
        shell=shell,
        exec=tuple(words) if exec else None,
        tags=tuple(tag) if tag else None,
        context=dict(map(_pair, context)) if context else None,
        timeout=timeout,
        input_version=input_version,
        isolate=isolate or None,
    )


def _check_one_is_named(words: list[str], shell: str | None, exec: bool) -> None:
    if shell is not None and (words or exec):
        raise InputError("--shell takes the whole command in quotes, and no target: --shell 'echo hello'")
    if exec and not words:
        raise InputError("--exec needs a program, after --: --exec -- echo hello")
    if shell is None and not words:
        raise InputError(
            "say what to run: a job's name, module:function, --shell 'COMMAND' or --exec -- PROGRAM"
        )
    if len(words) > 1 and not exec:
        raise InputError(
            f"expected one target, but got {len(words)} words: "
            "pass data with --input JSON, or run a program with --exec -- PROGRAM ARG..."
        )


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise InputError(f"--context takes KEY=VALUE, such as tenant=acme, but got {text!r}")
    return key, value


def _how_to_queue(
    queue: Annotated[
        str | None, _job("-q --queue", "QUEUE", "The queue to put it in.", autocompletion=queue_names)
    ] = None,
    priority: Annotated[int | None, _job("-p --priority", "N", "Higher starts first. Default: 0.")] = None,
    group: Annotated[str | None, _job("--group", "GROUP", "Groups, such as tenants, take turns.")] = None,
    retries: Annotated[
        int | None, _job("--retries", "N", "Further attempts after a failure. Default: 4; for commands, 0.")
    ] = None,
    key: Annotated[
        str | None, _job("--key", "KEY", "Add nothing while a job with this key is unfinished.")
    ] = None,
    unique_for: Annotated[
        str | None, _job("--unique-for", "DURATION", "Hold the key for this long after the job ends.")
    ] = None,
    only: Annotated[bool, flag("--only", "Start it alone, without its workflow.", "Order")] = False,
    downstream: Annotated[
        bool, flag("--downstream", "Start it and what depends on it, but not what comes before.", "Order")
    ] = False,
    deadline: Annotated[
        str | None, option("--deadline", "WHEN", "Start no attempt after this duration or time.", "Order")
    ] = None,
    delay: Annotated[
        str | None, option("--in", "DURATION", "Start after this long: 90s, 2h.", "Order")
    ] = None,
) -> JobOptions:
    return JobOptions(
        queue=queue,
        priority=priority,
        group=group,
        retries=retries,
        key=key,
        unique_for=unique_for,
        only=only,
        downstream=downstream,
        deadline=deadline,
        delay=delay,
    )


def keywords(job: NewJob, options: JobOptions, **more: object) -> dict[str, Any]:
    """All together, as the Client takes them."""
    return {key: value for key, value in (job._asdict() | options | more).items() if value is not None}


WhatToRun = Annotated[NewJob, OptionsOf(_what_to_run)]
HowToQueue = Annotated[JobOptions, OptionsOf(_how_to_queue)]
