"""Every key of the jobs file. A table holds only the keys that were written, so defaults layer with `|`."""

import json
from typing import Annotated, Any, NamedTuple, Required, TypedDict, get_args, get_origin, is_typeddict

from nexjob_cli.config import values as v
from nexjob_cli.model.declaration import When
from nexjob_cli.model.policy import AlertEvent
from nexjob_cli.model.timing import Misfire, Overlap


class WindowTable(TypedDict, total=False):
    start: Required[Annotated[v.TimeOfDay, 'When it opens, inclusive, such as "22:00".']]
    end: Required[Annotated[v.TimeOfDay, "When it closes, exclusive. At or before start: overnight."]]
    timezone: Annotated[v.Zone, "Default: the job's zone, else the file's."]
    days: Annotated[v.Days, 'The days on which it opens, such as "mon-fri". Default: all.']


class BackoffTable(TypedDict, total=False):
    initial: Annotated[v.Duration, "The wait after the first failure. Default: 5s."]
    multiplier: Annotated[v.Multiplier, "How much each wait grows. Default: 2."]
    max: Annotated[v.Duration, "The longest wait. Default: 1h, or initial if that is longer."]
    jitter: Annotated[v.Fraction, "The fraction by which waits vary. Default: 0.1."]


class DefaultsTable(TypedDict, total=False):
    queue: Annotated[v.QueueName, "Default: the app's default queue."]
    tags: Annotated[v.Tags, "Labels to filter by."]
    priority: Annotated[v.Priority, "Higher starts first. Default: 0."]
    retries: Annotated[v.Count, "Attempts after the first. Default: 4 for entrypoints, 0 for commands."]
    backoff: Annotated[BackoffTable, "The waits between attempts."]
    window: Annotated[WindowTable, "The hours in which the job may start."]
    resources: Annotated[v.Texts, "Names from [resources] whose limits apply."]
    max_concurrent: Annotated[v.Positive, "The most runs of this job at once, on all nodes."]
    timezone: Annotated[v.Zone, "The zone of the job's schedule and window. Default: the file's."]
    jitter: Annotated[v.Duration, "Delays each occurrence by a fixed amount below this."]
    overlap: Annotated[Overlap, v.choice_of(Overlap), "If the last run is unfinished. Default: skip."]
    misfire: Annotated[Misfire, v.choice_of(Misfire), "For missed occurrences. Default: once."]
    timeout: Annotated[v.TimeLimit, 'The longest that an attempt may run. Default: "none".']
    kill_after: Annotated[v.Duration, "The time between TERM and KILL. Default: 10s."]
    deadline: Annotated[v.TimeLimit, "No attempt starts later than this after the job was due."]

    cwd: Annotated[v.Filled, "The working folder. ~ is the job user's home. Default: the file's folder."]
    env: Annotated[v.Env, "Environment variables. Nothing in them is expanded."]
    env_file: Annotated[v.Texts, "Files of NAME=value lines, read after the top-level ones."]
    python: Annotated[v.Filled, "The interpreter. Default: the file's."]
    isolate: Annotated[v.Flag, "Fork a fresh process for each attempt. Default: false."]
    shell: Annotated[v.Filled, "Runs a command that is text. Default: /bin/sh."]
    user: Annotated[v.Filled, "The user to run as. Another user needs a root daemon."]
    inherit_env: Annotated[v.Flag, "Start from the daemon's environment. Default: unless user is another."]
    max_memory: Annotated[v.Memory, "For all of the job's processes. Past it the attempt fails."]
    output_limit: Annotated[v.Size, "Output kept of each attempt, from head and tail. Default: 1MiB."]

    on_failure: Annotated[v.Text, 'The job or entrypoint to enqueue on failure. "" for none.']
    notify: Annotated[v.Texts, "Apprise URLs, mail addresses or local users. ${VAR} is expanded."]
    notify_on: Annotated[tuple[AlertEvent, ...], v.choices_of(AlertEvent), "Default: failure, recovery."]
    notify_after: Annotated[v.Positive, "Failures in a row before an alert. Default: 1."]
    ping: Annotated[v.Text, 'A healthchecks-style URL. ${VAR} is expanded. "" for none.']


class JobTable(DefaultsTable, total=False):
    command: Annotated[v.Command, "Text for the shell, or a list that runs with no shell."]
    entrypoint: Annotated[v.Entrypoint, "A Python function, as package.module:function."]
    input: Annotated[v.Input, "Any value. The job gets it as JSON."]
    stdin: Annotated[v.Verbatim, "Literal text for a command, in place of input."]
    description: Annotated[v.Text, "What the job is for."]
    version: Annotated[v.Positive, "The version of the job's input. Default: 1."]
    upgrades: Annotated[v.Upgrades, "For each older version, the function that raises input by one."]

    cron: Annotated[v.Cron, "Five fields, or a macro such as @daily."]
    every: Annotated[v.Period, "A fixed rate, down to 1s."]
    depends_on: Annotated[v.Texts, "Jobs that run before this one, in the same batch."]
    when: Annotated[When, v.choice_of(When), "The outcome of depends_on to run on. Default: success."]
    enabled: Annotated[v.Flag, "When false, the schedule never fires. Default: true."]


class QueueTable(TypedDict, total=False):
    workers: Annotated[v.Positive, "The most of its jobs at once on this node."]
    priority: Annotated[v.Priority, "Higher queues are served first. Default: 0."]
    max_per_group: Annotated[v.Positive, "The most jobs of one group at once, on all nodes."]
    window: Annotated[WindowTable, "The hours in which its jobs may start."]


class ResourceTable(TypedDict, total=False):
    max_concurrent: Annotated[v.Positive, "The most jobs that hold it at once, on all nodes."]
    rate: Annotated[v.StartRate, 'The most starts in any period, such as "100/m".']


class RetentionTable(TypedDict, total=False):
    succeeded: Annotated[v.KeepFor, 'A duration or "forever". Default: 7d.']
    failed: Annotated[v.KeepFor, 'Also cancelled, expired and skipped. Or "forever". Default: 30d.']


class IncludedFile(TypedDict, total=False):
    defaults: Annotated[DefaultsTable, "Settings for every job that does not give its own."]
    jobs: Annotated[dict[str, JobTable], "Jobs, by name."]


class MainFile(IncludedFile, total=False):
    app: Annotated[v.AppName, "Owns this file's jobs and schedules. Its default queue is APP.default."]
    database: Annotated[v.Filled, "A path, sqlite:///path or a Postgres URL. ${VAR} is expanded."]
    env_file: Annotated[v.Texts, "Files of NAME=value lines, for ${VAR} and for every job."]
    workers: Annotated[v.Positive, "The most jobs at once on this node. Default: 10."]
    timezone: Annotated[v.Zone, "An IANA name. Default: the machine's."]
    shutdown_timeout: Annotated[v.Duration, "How long jobs may run on after TERM. Default: 30s."]
    poll_interval: Annotated[v.Span, "The fallback behind wake-ups. Default: 5s."]
    lease: Annotated[v.Span, "How long a silent node keeps its jobs. Default: 15s."]
    python: Annotated[v.Filled, "The interpreter. Default: .venv in this folder, else nexjob's own."]
    pythonpath: Annotated[v.Texts, "Folders to find modules in, beside this file's."]
    setup: Annotated[v.Entrypoints, "Functions that run once in each worker, before any job."]
    middleware: Annotated[v.Entrypoints, "Context-manager factories, nested around every attempt."]
    only_declared: Annotated[v.Flag, "Never run ad hoc commands or undeclared entrypoints."]
    include: Annotated[v.Texts, "Patterns of files with more jobs. Default: jobs.d/*.toml."]
    retention: Annotated[RetentionTable, "How long finished jobs are kept."]
    queues: Annotated[dict[str, QueueTable], "Queues, by name."]
    resources: Annotated[dict[str, ResourceTable], "Limits that jobs share, by name."]


class Key(NamedTuple):
    """Either a value of some `kind`, or a `table`, or with `is_named` any number of those."""

    description: str
    kind: v.Kind | None
    table: Any = None
    is_named: bool = False


def key_of(table: Any, name: str) -> Key:
    hint = table.__annotations__[name]
    holds, *kinds, description = get_args(get_args(hint)[0] if get_origin(hint) is Required else hint)
    if kinds:
        return Key(description, kinds[0])
    return (
        Key(description, None, holds)
        if is_typeddict(holds)
        else Key(description, None, get_args(holds)[1], True)
    )


def json_schema() -> dict[str, Any]:
    """For editors that check and complete TOML."""
    tables: dict[str, Any] = {}
    main = _table_schema(MainFile, tables)
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "$defs": dict(sorted(tables.items())), **main, "title": "nexjob jobs file"}


def _table_schema(table: Any, tables: dict[str, Any]) -> dict[str, Any]:
    properties = {}
    for name in table.__annotations__:
        key = key_of(table, name)
        if key.kind:
            schema = key.kind.schema
        else:
            tables[key.table.__name__] = _table_schema(key.table, tables)
            schema = {"$ref": f"#/$defs/{key.table.__name__}"}
            schema = {"type": "object", "additionalProperties": schema} if key.is_named else schema
        properties[name] = dict(sorted({**schema, "description": key.description}.items()))
    required = {"required": [name for name in properties if name in table.__required_keys__]}
    return {
        "additionalProperties": False,
        "properties": properties,
        **(required if table.__required_keys__ else {}),
        "title": table.__name__,
        "type": "object",
    }


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
