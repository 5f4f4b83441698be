"""Where a client stands: its database, its jobs file, and the jobs that it can therefore name."""

import json
import os
import time
from contextlib import suppress

from nexjob_cli import config
from nexjob_cli.client import forks
from nexjob_cli.client.pool import Pool
from nexjob_cli.config.changes import Fingerprint, fingerprint
from nexjob_cli.model import checks
from nexjob_cli.model.catalog import Catalog, FileSource, Source
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.errors import ConfigError, InputError
from nexjob_cli.model.stencils import Occasion
from nexjob_cli.store.connect import Clock
from nexjob_cli.store.declarations import Published

_FRESH_FOR = 1.0  # seconds before the file and the published jobs are looked at again

# The settings of the test harnesses that are open. Clients that name no database follow the last.
harnesses: list["Setting"] = []


class Setting:
    def __init__(
        self, location: config.Location, app: str | None, clock: Clock | None, pool: Pool | None = None
    ) -> None:
        self.location = location
        self.pool = pool or Pool(location.database, clock)
        self._app = app
        self._file: JobsFile | None = None
        self._own_source: FileSource | None = None
        self._fingerprint: Fingerprint | None = None
        self._catalog: Catalog | None = None
        self._catalog_made_at = 0.0

    @property
    def file(self) -> JobsFile | None:
        """Read on first use, since most commands never need it."""
        if self._file is None and self.location.config is not None:
            self._read_file()
        return self._file

    @property
    def app(self) -> str | None:
        return self._app if self._app is not None or self.file is None else self.file.app.name

    @property
    def timezone(self) -> str | None:
        return self.file.app.timezone if self.file else None

    def catalog(self) -> Catalog:
        if self._catalog is None or time.monotonic() - self._catalog_made_at > _FRESH_FOR:
            if self._file and fingerprint(self._file.watched) != self._fingerprint:
                with suppress(ConfigError):  # like a daemon, keep to the last good one
                    self._read_file()
            sources: list[Source] = [Published(self.pool.rows)]
            if self.file and self._own_source and self.app == self.file.app.name:
                sources.insert(0, self._own_source)
            self._catalog, self._catalog_made_at = Catalog(sources, self.app), time.monotonic()
        return self._catalog

    def occasion(self) -> Occasion:
        return Occasion(self.pool.now(), _working_folder(), self.timezone, _inherited_context())

    def as_app(self, app: str | None) -> "Setting":
        return self if app is None else Setting(self.location, app, None, self.pool)

    def _read_file(self) -> None:
        with forks.held_off():  # the first time, this imports modules
            file = config.load(self.location.config)
        self._own_source = FileSource(file.app, file.jobs)
        self._file, self._fingerprint = file, fingerprint(file.watched)


def _inherited_context() -> dict[str, str]:
    """That of the job which this process is a part of, if any."""
    if not (text := os.environ.get("NEXJOB_CONTEXT")):
        return {}
    try:
        return checks.context(json.loads(text))
    except (ValueError, RecursionError) as error:
        raise InputError(f"$NEXJOB_CONTEXT must be a JSON object of strings, or unset: {error}") from None


def _working_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # an old release, since deleted
        return "/"
