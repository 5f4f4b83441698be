"""Turns crontabs into a jobs file whose jobs behave as they did under cron."""

import os
import pwd
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import tomli_w

from nexjob_cli.config.crontab import Entry, parse_crontab
from nexjob_cli.config.crontab_advice import HEADER, entry_warnings, steps_to_switch, variable_warnings
from nexjob_cli.config.crontab_names import job_names
from nexjob_cli.config.findings import Findings, refusal
from nexjob_cli.config.secrets import MAIL_RECIPIENT
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.errors import ConfigError
from nexjob_cli.model.times import zone_name
from nexjob_cli.model.timing import Timing

_AS_IN_CRON = {"overlap": "allow", "misfire": "skip", "retries": 0, "inherit_env": False}
_NEVER_DEFAULTS = ("description", "cron", "command", "stdin")
_WORKERS_FOR_EACH_JOB = 2  # all may be due at once, each while its last run goes on
_SPOOL = re.compile(r"/var/(?:spool/cron(?:/crontabs|/tabs)?|at/tabs)/([^/]+)")


@dataclass(frozen=True, slots=True)
class Imported:
    toml: str
    warnings: list[str]
    steps: list[str]  # in order
    count: int  # of jobs


def import_crontabs(
    sources: Sequence[tuple[str, bytes]], *, system: bool | None, user: str | None
) -> Imported:
    """Each source is a path, or any other label, and its content. With `system` None, the path decides."""
    findings = Findings()
    entries: list[Entry] = []
    owners: dict[str, str | None] = {}
    for path, data in sources:
        name = path if path.isprintable() else ascii(path)
        try:
            owner = None if (_is_system(path) if system is None else system) else user or _owner_of(path)
            found = parse_crontab(name, data, owner)
        except ConfigError as error:
            findings.errors += error.problems
            continue
        findings.warnings += _warnings(name, found, is_system=owner is None)
        entries += found
        if found:
            owners[name] = owner
    if findings.errors:
        raise refusal(findings.errors)
    return Imported(_render(entries), findings.warnings, _steps(owners), len(entries))


def _is_system(path: str) -> bool:
    path = os.path.abspath(path)
    return path == "/etc/crontab" or os.path.dirname(path) == "/etc/cron.d"


def _owner_of(path: str) -> str:
    if spool := _SPOOL.fullmatch(os.path.abspath(path)):
        return spool[1]
    if caller := _caller():
        return caller
    raise ConfigError(
        [f"{path}: say whose crontab this is with --user NAME, or give --system if lines name users"]
    )


def _caller() -> str | None:
    """None for root, who may be importing anyone's crontab: its jobs must not run as root by accident."""
    with suppress(KeyError):
        return pwd.getpwuid(os.geteuid()).pw_name if os.geteuid() else None
    return None


def _warnings(name: str, entries: list[Entry], *, is_system: bool) -> list[str]:
    warnings = [] if entries else [f"{name}: it has no jobs"]
    if _is_system(name) and "." in os.path.basename(name):
        warnings.append(
            f"{name}: Debian's cron ignores a file with a dot in its name, so these may not have run"
        )
    for entry in entries:
        warnings += [f"{name}: {warning}" for warning in variable_warnings(entry.env)]
        if not all(map(MAIL_RECIPIENT.fullmatch, _recipients(entry))):
            warnings.append(f"{name}: part of MAILTO is not a mail address or a user, and was left out")
        warnings += [f"{entry.place}: {warning}" for warning in entry_warnings(entry, is_system=is_system)]
    return list(dict.fromkeys(warnings))


def _steps(owners: dict[str, str | None]) -> list[str]:
    system_files = [name for name, owner in owners.items() if owner is None]
    users = sorted({owner for owner in owners.values() if owner})
    return (
        steps_to_switch(system_files, users, as_root=bool(system_files) or users != [_caller()])
        if owners
        else []
    )


def _recipients(entry: Entry) -> list[str]:
    return entry.env.get("MAILTO", entry.user).replace(",", " ").split()


def _job(entry: Entry) -> dict[str, Any]:
    env = entry.env
    delay = int(env.get("RANDOM_DELAY") or 0)
    job = {
        "description": entry.comment,
        "cron": entry.cron,
        "command": entry.command,
        "stdin": entry.stdin,
        "timezone": zone_name(env["CRON_TZ"]) if env.get("CRON_TZ") else None,
        "jitter": f"{delay}m" if delay else None,
        "user": entry.user,
        "cwd": env.get("HOME", "").strip() or "~",
        "shell": env.get("SHELL", "").strip() or None,
        **_AS_IN_CRON,
        "notify": list(filter(MAIL_RECIPIENT.fullmatch, _recipients(entry))),
        "notify_on": ["failure" if entry.mail_only_on_failure else "output"],
        "env": {name: value for name, value in env.items() if name not in ("SHELL", "LOGNAME")} or None,
    }
    return {key: value for key, value in job.items() if value is not None}


def _take_shared(tables: list[dict[str, Any]], but: Sequence[str] = ()) -> dict[str, Any]:
    """Removes and returns what all the tables agree on."""
    shared = {
        key: value
        for key, value in tables[0].items()
        if key not in but and all(table.get(key) == value for table in tables)
    }
    for table in tables:
        for key in shared:
            del table[key]
    return shared


def _render(entries: list[Entry]) -> str:
    if not entries:
        return HEADER
    jobs = [_job(entry) for entry in entries]
    defaults = _take_shared(jobs, but=_NEVER_DEFAULTS)
    if env := _take_shared([job.get("env", {}) for job in jobs]):
        defaults["env"] = env
    sections = [HEADER]
    # Left out when the default is enough, so that the file can also go in jobs.d as it is.
    if (workers := _WORKERS_FOR_EACH_JOB * len(jobs)) > JobsFile._field_defaults["workers"]:
        note = (
            "# Cron has no limit on jobs at once. If this file goes in jobs.d, move this to the main file.\n"
        )
        sections.append(note + _toml({"workers": workers}))
    sections.append(_toml({"defaults": defaults}))
    for name, entry, job in zip(job_names(entries), entries, jobs, strict=True):
        table = {key: value for key, value in job.items() if value != {}}
        sections.append(
            f"# {entry.place}: {Timing('UTC', entry.cron).describe()}\n{_toml({'jobs': {name: table}})}"
        )
    return "\n".join(sections)


def _toml(document: dict[str, Any]) -> str:
    # tomli-w gives even a list of one three lines.
    return re.sub(r"= \[\n +(.*),\n\]", r"= [\1]", tomli_w.dumps(document))
