"""Finds what a target means: a declared job, an entrypoint that one names, or an ad hoc entrypoint."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from nexjob_cli.model import checks
from nexjob_cli.model.declaration import App, Declaration
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.hints import did_you_mean
from nexjob_cli.model.lane import Kind, Lane


class Declared(NamedTuple):
    app: App
    job: Declaration


class Source(Protocol):
    """Declarations from one place: a jobs file, or what daemons have published."""

    def apps(self) -> Mapping[str, App]: ...

    def matching(self, target: str) -> Sequence[Declared]:
        """The jobs with this name or this entrypoint."""

    def names(self) -> Sequence[str]: ...


class FileSource:
    def __init__(self, app: App, jobs: Mapping[str, Declaration]) -> None:
        self._app = app
        self._jobs = jobs
        self._by_entrypoint: dict[str | None, list[Declaration]] = defaultdict(list)
        for job in jobs.values():
            self._by_entrypoint[job.entrypoint].append(job)

    def apps(self) -> Mapping[str, App]:
        return {self._app.name: self._app}

    def matching(self, target: str) -> Sequence[Declared]:
        jobs = [self._jobs[target]] if target in self._jobs else self._by_entrypoint.get(target, [])
        return [Declared(self._app, job) for job in jobs]

    def names(self) -> Sequence[str]:
        return list(self._jobs)


class Catalog:
    """Looks in each source in turn. `app` is the caller's own, or None for a caller that has none."""

    def __init__(self, sources: Sequence[Source], app: str | None) -> None:
        self._sources = sources
        self._app = app
        self.kept: dict[object, Any] = {}  # by plans, for as long as these declarations hold

    def owner(self, queue: str | None = None) -> App:
        """The app that an ad hoc job in this queue belongs to."""
        apps = {name: app for source in reversed(self._sources) for name, app in source.apps().items()}
        own = apps.get(self._app or "") or App(self._app or "")
        if queue is not None:
            for app in (own, *apps.values()):
                if queue == app.default_queue or queue in app.queues:
                    return app
        return own

    def find(self, target: str, queue: str | None = None) -> Declared:
        """What `target` means. An ad hoc entrypoint gets its app's defaults, which have no name."""
        if is_entrypoint := ":" in target:
            checks.entrypoint(target)
        owner = self.owner(queue)
        for source in self._sources:
            found = source.matching(target)
            preferred = [each for each in found if each.app.name == owner.name]
            # Two services may each have a module of the same name, so an entrypoint stays with its caller.
            if preferred or (is_entrypoint and self._app is not None):
                found = preferred
            if found:
                return _the_one(target, found)
        if is_entrypoint:
            return Declared(owner, owner.entrypoint_defaults._replace(entrypoint=target))
        known = [name for source in self._sources for name in source.names()]
        hint = ": declare it in the jobs file, or name a function as module:function"
        raise InputError(f"unknown job {target!r}{did_you_mean(target, known) or hint}")

    def lane_for_unresolved(self, target: str, queue: str | None = None) -> Lane:
        """For a job that must be stored although `find` fails. It waits, and says so, until a node has it."""
        kind: Kind = "entrypoint" if ":" in target else "declared"
        owner = self.owner()
        return Lane(owner.name, queue or owner.default_queue, kind, target, solo=True)

    def step(self, app: App, name: str) -> Declaration:
        """A job that another one of the same app refers to."""
        for source in self._sources:
            for found in source.matching(name):
                if found.app.name == app.name:
                    return found.job
        raise InputError(f"job {name!r} is a dependency, but is no longer declared")


def _the_one(target: str, found: Sequence[Declared]) -> Declared:
    if len(found) == 1:
        return found[0]
    apps = sorted({each.app.name for each in found})
    if len(apps) > 1:
        raise InputError(f"{target!r} is declared by the apps {', '.join(apps)}: choose one with --app")
    names = ", ".join(sorted(each.job.name for each in found))
    raise InputError(f"{target!r} is the entrypoint of several jobs ({names}): enqueue one by its name")
