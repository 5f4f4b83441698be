"""Turns a job's table, over its defaults, into what is published and what the node keeps."""

from collections.abc import Mapping
from typing import Any, cast

from nexjob_cli.config.schema import DefaultsTable, JobTable, WindowTable
from nexjob_cli.config.secrets import destination_id
from nexjob_cli.model.declaration import Declaration
from nexjob_cli.model.launch import Launch
from nexjob_cli.model.policy import COMMAND_RETRIES, ENTRYPOINT_RETRIES, Backoff, Policy
from nexjob_cli.model.times import zone_name
from nexjob_cli.model.timing import Timing
from nexjob_cli.model.window import Window


def layered(under: DefaultsTable, over: DefaultsTable) -> JobTable:
    """`env` and `backoff` merge key by key. Any other key replaces the one under it."""
    merged = cast(JobTable, {**under, **over})
    if "env" in under and "env" in over:
        merged["env"] = under["env"] | over["env"]
    if "backoff" in under and "backoff" in over:
        merged["backoff"] = under["backoff"] | over["backoff"]
    return merged


def fields_for(fields: tuple[str, ...], table: Mapping[str, object], **others: object) -> dict[str, Any]:
    """The keys of the table that are also fields of a value. The value's defaults fill the rest."""
    return {key: value for key, value in table.items() if key in fields} | others


def declaration(name: str, job: JobTable, *, is_command: bool) -> Declaration:
    return Declaration(
        **fields_for(
            Declaration._fields,
            job,
            name=name,
            policy=_policy(job, COMMAND_RETRIES if is_command else ENTRYPOINT_RETRIES),
            window=window(job.get("window"), job.get("timezone")),
            timing=_timing(job),
        )
    )


def launch(base: Launch, job: JobTable, from_env_files: Mapping[str, str]) -> Launch:
    env = base.env
    if from_env_files or "env" in job:
        env = tuple({**dict(env), **from_env_files, **job.get("env", {})}.items())
    upgrades = tuple(sorted(job.get("upgrades", {}).items()))
    return base._replace(**fields_for(Launch._fields, job, env=env, upgrades=upgrades))


def window(table: WindowTable | None, timezone: str | None) -> Window | None:
    if table is None:
        return None
    return Window(**fields_for(Window._fields, table, timezone=zone_name(table.get("timezone", timezone))))


def _policy(job: JobTable, default_retries: int) -> Policy:
    backoff = Backoff(**job.get("backoff", {}))
    if backoff.initial > backoff.max and "max" not in job["backoff"]:
        backoff = backoff._replace(max=backoff.initial)
    return Policy(
        **fields_for(
            Policy._fields,
            job,
            retries=job.get("retries", default_retries),
            backoff=backoff,
            on_failure=job.get("on_failure") or None,
            notify=tuple(map(destination_id, job.get("notify", ()))),
            ping=destination_id(job["ping"]) if job.get("ping") else None,
        )
    )


def _timing(job: JobTable) -> Timing | None:
    if "cron" not in job and "every" not in job:
        return None
    return Timing(**fields_for(Timing._fields, job, timezone=zone_name(job.get("timezone"))))
