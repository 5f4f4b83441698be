"""Reads a jobs file and its includes into a JobsFile, or raises every problem in them at once."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, cast

from nexjob_cli.config import rules, values
from nexjob_cli.config.declaring import declaration, fields_for, launch, layered, window
from nexjob_cli.config.dependencies import linked
from nexjob_cli.config.files import check_trusted, read_toml, resolve, working_folder
from nexjob_cli.config.findings import Findings, Place, refusal
from nexjob_cli.config.schema import DefaultsTable, IncludedFile, JobTable, MainFile
from nexjob_cli.config.secrets import Secrets
from nexjob_cli.config.validation import check_names, validate
from nexjob_cli.model.declaration import App, Declaration, JobsFile, Queue, Resource
from nexjob_cli.model.errors import ConfigError
from nexjob_cli.model.launch import Launch

_DEFAULT_INCLUDE = ("jobs.d/*.toml",)
_NODE_SETTINGS = ("workers", "shutdown_timeout", "poll_interval", "lease", "only_declared")
_WORKER_SETTINGS = ("python", "pythonpath", "setup", "middleware")


class _Source(NamedTuple):
    place: Place
    written: dict[str, Any]
    valid: IncludedFile


def load(path: str | None) -> JobsFile:
    """With no path, the defaults, rooted in the working folder."""
    if path is None:
        return JobsFile(default_launch=Launch(working_folder()))
    return _Loader(os.path.abspath(path)).load()


class _Loader:
    def __init__(self, path: str) -> None:
        self._path = path
        self._root = os.path.dirname(path)
        self._findings = Findings()
        self._top = Place(self._findings, path)
        written = read_toml(path)
        self._main = validate(MainFile, written, self._top)
        self._secrets = Secrets(self._root, self._main.get("env_file", ()), self._top / "env_file")
        self._patterns = [self._pattern(each) for each in self._main.get("include", _DEFAULT_INCLUDE)]
        self._sources = [_Source(self._top, written, self._main), *self._included()]
        self._places = self._place_jobs()
        self._defaults = layered(
            cast(DefaultsTable, fields_for(("timezone",), self._main)), self._main.get("defaults", {})
        )
        self._base = Launch(
            self._root, **fields_for(_WORKER_SETTINGS, self._main, env=tuple(self._secrets.shared.items()))
        )

    def load(self) -> JobsFile:
        check_names(self._main.get("queues", {}), values.queue_name, self._top / "queues")
        check_names(self._main.get("resources", {}), values.name, self._top / "resources")
        declared, launches = {}, {}
        for name, job in self._jobs():
            declared[name] = declaration(name, job, is_command="entrypoint" not in job)
            launches[name] = self._launch(job, self._places[name])
            for warning in timing.warnings() if (timing := declared[name].timing) else ():
                self._places[name].warn(warning)
        jobs = linked(declared, self._places)
        default_launch = self._launch(self._defaults, self._top / "defaults")
        if self._findings.errors:
            raise refusal(self._findings.errors)
        retention = {f"keep_{state}": keep for state, keep in self._main.get("retention", {}).items()}
        return JobsFile(
            default_launch=default_launch,
            path=self._path,
            app=self._app(jobs),
            jobs=jobs,
            launches=launches,
            destinations=self._secrets.destinations,
            modified_at=self._modified_at(),
            watched=(*map(glob.escape, (self._path, *self._secrets.env_files)), *self._patterns),
            faults=tuple(self._findings.faults),
            warnings=tuple(self._findings.warnings),
            **fields_for(_NODE_SETTINGS, self._main, **retention),
        )

    def _pattern(self, written: str) -> str:
        pattern = resolve(glob.escape(self._root), written)
        if glob.escape(written) == written and not glob.glob(pattern):
            (self._top / "include").error(f"there is no file {resolve(self._root, written)}; check the path")
        return pattern

    def _included(self) -> Iterator[_Source]:
        seen = {os.path.realpath(self._path)}
        for path in (path for pattern in self._patterns for path in sorted(glob.glob(pattern))):
            if (real_path := os.path.realpath(path)) in seen:
                continue
            seen.add(real_path)
            try:
                check_trusted(path, included_by=self._path)
                written = read_toml(path)
            except ConfigError as error:
                self._findings.errors += error.problems
            else:
                place = Place(self._findings, path)
                yield _Source(place, written, validate(IncludedFile, written, place))

    def _place_jobs(self) -> dict[str, Place]:
        places: dict[str, Place] = {}
        for source in self._sources:
            section = source.place / "jobs"
            check_names(source.valid.get("jobs", {}), values.job_name, section)
            for name in source.valid.get("jobs", {}):
                if name in places:
                    (section / name).error(f"{places[name].file} has a job of this name too; rename one")
                places[name] = section / name
        return places

    def _jobs(self) -> Iterator[tuple[str, JobTable]]:
        """Each job, checked, over its own file's defaults and those of the main file."""
        for source in self._sources:
            self._check_settings(source.valid.get("defaults", {}), source.place / "defaults")
            defaults = layered(self._defaults, source.valid.get("defaults", {}))
            for name, job in source.valid.get("jobs", {}).items():
                place = source.place / "jobs" / name
                rules.check_combination(source.written["jobs"][name], place)
                rules.check_upgrades(job, place)
                self._check_settings(job, place)
                yield name, layered(defaults, job)

    def _check_settings(self, table: DefaultsTable, place: Place) -> None:
        rules.check_references(table, self._places, self._main.get("resources", {}), place)
        for destination in table.get("notify", ()):
            self._secrets.add_destination(destination, place / "notify")
        if table.get("ping"):
            self._secrets.add_destination(table["ping"], place / "ping")

    def _launch(self, job: JobTable, place: Place) -> Launch:
        return launch(self._base, job, self._secrets.variables(job.get("env_file", ()), place / "env_file"))

    def _app(self, jobs: dict[str, Declaration]) -> App:
        timezone = self._main.get("timezone")
        named = (self._defaults.get("queue"), *(job.queue for job in jobs.values()))
        queues = {name: Queue() for name in dict.fromkeys(named) if name}
        for name, table in self._main.get("queues", {}).items():
            queues[name] = Queue(
                **fields_for(Queue._fields, table, window=window(table.get("window"), timezone))
            )
        return App(
            name=self._main.get("app", ""),
            timezone=timezone,
            queues=queues,
            resources={name: Resource(**table) for name, table in self._main.get("resources", {}).items()},
            entrypoint_defaults=declaration("", self._defaults, is_command=False),
            command_defaults=declaration("", self._defaults, is_command=True),
        )

    def _modified_at(self) -> int:
        # Removing an included file changes only its folder's time. The root's changes for other reasons.
        folders = {os.path.dirname(pattern) for pattern in self._patterns} - {glob.escape(self._root)}
        paths = [source.place.file for source in self._sources] + [*self._secrets.env_files]
        newest = 0
        for path in paths + [folder for pattern in folders for folder in glob.glob(pattern)]:
            with suppress(OSError):
                newest = max(newest, os.stat(path).st_mtime_ns // 1000)
        return newest
