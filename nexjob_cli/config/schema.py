"""Every key of the jobs file. A table holds only the keys that were written, so defaults layer with `|`."""

import json
from typing import Annotated, Any, Required

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from pydantic.json_schema import GenerateJsonSchema
from typing_extensions import TypedDict

from nexjob_cli.config import values as v
from nexjob_cli.model.declaration import When
from nexjob_cli.model.policy import AlertEvent
from nexjob_cli.model.timing import Misfire, Overlap

closed = with_config(ConfigDict(extra="forbid"))


def doc(description: str) -> Any:
    return Field(description=description)


@closed
class WindowTable(TypedDict, total=False):
    start: Required[Annotated[v.TimeOfDay, doc('When it opens, inclusive, such as "22:00".')]]
    end: Required[Annotated[v.TimeOfDay, doc("When it closes, exclusive. At or before start: overnight.")]]
    timezone: Annotated[v.Zone, doc("Default: the job's zone, else the file's.")]
    days: Annotated[v.Days, doc('The days on which it opens, such as "mon-fri". Default: all.')]


@closed
class BackoffTable(TypedDict, total=False):
    initial: Annotated[v.Duration, doc("The wait after the first failure. Default: 5s.")]
    multiplier: Annotated[float, Field(ge=1, le=1000), doc("How much each wait grows. Default: 2.")]
    max: Annotated[v.Duration, doc("The longest wait. Default: 1h, or initial if that is longer.")]
    jitter: Annotated[float, Field(ge=0, le=1), doc("The fraction by which waits vary. Default: 0.1.")]


@closed
class DefaultsTable(TypedDict, total=False):
    queue: Annotated[v.QueueName, doc("Default: the app's default queue.")]
    tags: Annotated[v.Tags, doc("Labels to filter by.")]
    priority: Annotated[v.Priority, doc("Higher starts first. Default: 0.")]
    retries: Annotated[v.Count, doc("Attempts after the first. Default: 4 for entrypoints, 0 for commands.")]
    backoff: Annotated[BackoffTable, doc("The waits between attempts.")]
    window: Annotated[WindowTable, doc("The hours in which the job may start.")]
    resources: Annotated[v.Texts, doc("Names from [resources] whose limits apply.")]
    max_concurrent: Annotated[v.Positive, doc("The most runs of this job at once, on all nodes.")]
    timezone: Annotated[v.Zone, doc("The zone of the job's schedule and window. Default: the file's.")]
    jitter: Annotated[v.Duration, doc("Delays each occurrence by a fixed amount below this.")]
    overlap: Annotated[Overlap, v.choice_of(Overlap), doc("If the last run is unfinished. Default: skip.")]
    misfire: Annotated[Misfire, v.choice_of(Misfire), doc("For missed occurrences. Default: once.")]
    timeout: Annotated[v.TimeLimit, doc('The longest that an attempt may run. Default: "none".')]
    kill_after: Annotated[v.Duration, doc("The time between TERM and KILL. Default: 10s.")]
    deadline: Annotated[v.TimeLimit, doc("No attempt starts later than this after the job was due.")]

    cwd: Annotated[v.Filled, doc("The working folder. ~ is the job user's home. Default: the file's folder.")]
    env: Annotated[v.Env, doc("Environment variables. Nothing in them is expanded.")]
    env_file: Annotated[v.Texts, doc("Files of NAME=value lines, read after the top-level ones.")]
    python: Annotated[v.Filled, doc("The interpreter. Default: the file's.")]
    isolate: Annotated[bool, doc("Fork a fresh process for each attempt. Default: false.")]
    shell: Annotated[v.Filled, doc("Runs a command that is text. Default: /bin/sh.")]
    user: Annotated[v.Filled, doc("The user to run as. Another user needs a root daemon.")]
    inherit_env: Annotated[bool, doc("Start from the daemon's environment. Default: unless user is another.")]
    max_memory: Annotated[v.Memory, doc("For all of the job's processes. Past it the attempt fails.")]
    output_limit: Annotated[v.Size, doc("Output kept of each attempt, from head and tail. Default: 1MiB.")]

    on_failure: Annotated[v.Text, doc('The job or entrypoint to enqueue on failure. "" for none.')]
    notify: Annotated[v.Texts, doc("Apprise URLs, mail addresses or local users. ${VAR} is expanded.")]
    notify_on: Annotated[tuple[AlertEvent, ...], v.choices_of(AlertEvent), doc("Default: failure, recovery.")]
    notify_after: Annotated[v.Positive, doc("Failures in a row before an alert. Default: 1.")]
    ping: Annotated[v.Text, doc('A healthchecks-style URL. ${VAR} is expanded. "" for none.')]


@closed
class JobTable(DefaultsTable, total=False):
    command: Annotated[v.Command, doc("Text for the shell, or a list that runs with no shell.")]
    entrypoint: Annotated[v.Entrypoint, doc("A Python function, as package.module:function.")]
    input: Annotated[v.Input, doc("Any value. The job gets it as JSON.")]
    stdin: Annotated[str, doc("Literal text for a command, in place of input.")]
    description: Annotated[v.Text, doc("What the job is for.")]
    version: Annotated[v.Positive, doc("The version of the job's input. Default: 1.")]
    upgrades: Annotated[v.Upgrades, doc("For each older version, the function that raises input by one.")]

    cron: Annotated[v.Cron, doc("Five fields, or a macro such as @daily.")]
    every: Annotated[v.Period, doc("A fixed rate, down to 1s.")]
    depends_on: Annotated[v.Texts, doc("Jobs that run before this one, in the same batch.")]
    when: Annotated[When, v.choice_of(When), doc("The outcome of depends_on to run on. Default: success.")]
    enabled: Annotated[bool, doc("When false, the schedule never fires. Default: true.")]


@closed
class QueueTable(TypedDict, total=False):
    workers: Annotated[v.Positive, doc("The most of its jobs at once on this node.")]
    priority: Annotated[v.Priority, doc("Higher queues are served first. Default: 0.")]
    max_per_group: Annotated[v.Positive, doc("The most jobs of one group at once, on all nodes.")]
    window: Annotated[WindowTable, doc("The hours in which its jobs may start.")]


@closed
class ResourceTable(TypedDict, total=False):
    max_concurrent: Annotated[v.Positive, doc("The most jobs that hold it at once, on all nodes.")]
    rate: Annotated[v.StartRate, doc('The most starts in any period, such as "100/m".')]


@closed
class RetentionTable(TypedDict, total=False):
    succeeded: Annotated[v.KeepFor, doc('A duration or "forever". Default: 7d.')]
    failed: Annotated[v.KeepFor, doc('Also cancelled, expired and skipped. Or "forever". Default: 30d.')]


@closed
class IncludedFile(TypedDict, total=False):
    defaults: Annotated[DefaultsTable, doc("Settings for every job that does not give its own.")]
    jobs: Annotated[dict[str, JobTable], doc("Jobs, by name.")]


@closed
class MainFile(IncludedFile, total=False):
    app: Annotated[v.AppName, doc("Owns this file's jobs and schedules. Its default queue is APP.default.")]
    database: Annotated[v.Filled, doc("A path, sqlite:///path or a Postgres URL. ${VAR} is expanded.")]
    env_file: Annotated[v.Texts, doc("Files of NAME=value lines, for ${VAR} and for every job.")]
    workers: Annotated[v.Positive, doc("The most jobs at once on this node. Default: 10.")]
    timezone: Annotated[v.Zone, doc("An IANA name. Default: the machine's.")]
    shutdown_timeout: Annotated[v.Duration, doc("How long jobs may run on after TERM. Default: 30s.")]
    poll_interval: Annotated[v.Span, doc("The fallback behind wake-ups. Default: 5s.")]
    lease: Annotated[v.Span, doc("How long a silent node keeps its jobs. Default: 15s.")]
    python: Annotated[v.Filled, doc("The interpreter. Default: .venv in this folder, else nexjob's own.")]
    pythonpath: Annotated[v.Texts, doc("Folders to find modules in, beside this file's.")]
    setup: Annotated[v.Entrypoints, doc("Functions that run once in each worker, before any job.")]
    middleware: Annotated[v.Entrypoints, doc("Context-manager factories, nested around every attempt.")]
    only_declared: Annotated[bool, doc("Never run ad hoc commands or undeclared entrypoints.")]
    include: Annotated[v.Texts, doc("Patterns of files with more jobs. Default: jobs.d/*.toml.")]
    retention: Annotated[RetentionTable, doc("How long finished jobs are kept.")]
    queues: Annotated[dict[str, QueueTable], doc("Queues, by name.")]
    resources: Annotated[dict[str, ResourceTable], doc("Limits that jobs share, by name.")]


class _WithoutFieldTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    """For editors that check and complete TOML."""
    schema = TypeAdapter(MainFile).json_schema(schema_generator=_WithoutFieldTitles)
    return {"$schema": _WithoutFieldTitles.schema_dialect, **schema, "title": "nexjob jobs file"}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
