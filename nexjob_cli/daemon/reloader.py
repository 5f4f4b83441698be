"""Reads the jobs file again when asked to, or when it has changed and come to rest."""

import logging
import threading
import time
from pathlib import Path

from nexjob_cli import config
from nexjob_cli.config.changes import fingerprint
from nexjob_cli.daemon.doorbell import Doorbell
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.errors import ConfigError, NexjobError

log = logging.getLogger("nexjob")

_AT_REST_AFTER = 1.0


def load_to_run(path: str | None, python: str | None) -> JobsFile:
    """The file as a node needs it: complete, and with the command line's interpreter."""
    file = config.load(path)
    if file.faults:
        raise ConfigError(file.faults)
    if python is None:
        return file
    default = file.default_launch.python
    launches = {
        name: launch._replace(python=python) if launch.python == default else launch
        for name, launch in file.launches.items()
    }
    return file._replace(default_launch=file.default_launch._replace(python=python), launches=launches)


class Reloader:
    def __init__(self, file: JobsFile, python: str | None, doorbell: Doorbell) -> None:
        self._look_at = time.monotonic() + _AT_REST_AFTER if file.path else float("inf")
        self._file = file
        self._python = python
        self._doorbell = doorbell
        self._loaded = self._seen = fingerprint(file.watched)
        self._database = self._database_in_file()
        self._is_requested = False
        self._thread: threading.Thread | None = None
        self._result: JobsFile | None = None

    @property
    def due_at(self) -> float:
        return float("inf") if self._thread else 0.0 if self._is_requested else self._look_at

    def request(self) -> None:
        self._is_requested = True

    def poll(self) -> JobsFile | None:
        """The file to run by, once a reload has ended. That is the old one if the new one is bad."""
        if self._thread is not None:
            result = self._result
            if result is not None:
                self._thread = self._result = None
            return result
        if self._is_requested or (time.monotonic() >= self._look_at and self._has_come_to_rest()):
            self._is_requested = False
            # In a thread, since a large file takes long enough to delay a timeout.
            self._thread = threading.Thread(target=self._reload, name="reload", daemon=True)
            self._thread.start()
        return None

    def _has_come_to_rest(self) -> bool:
        before, self._seen = self._seen, fingerprint(self._file.watched)
        self._look_at = time.monotonic() + _AT_REST_AFTER
        return self._seen == before != self._loaded

    def _reload(self) -> None:
        try:
            self._loaded = self._seen = fingerprint(self._file.watched)
            if self._file.path:
                old, self._file = self._file, self._checked(self._file.path)
                if self._file.watched != old.watched:
                    self._loaded = self._seen = fingerprint(self._file.watched)
        except (NexjobError, OSError) as error:
            for line in str(error).splitlines():
                log.error("the jobs file was not reloaded, and the last good one stays: %s", line)
        finally:
            self._result = self._file
            self._doorbell.ring()

    def _checked(self, path: str) -> JobsFile:
        file = load_to_run(path, self._python)
        if not Path(path).read_text("utf-8-sig").strip():
            raise ConfigError([f"{path}: it is empty"])
        if file.app.name != self._file.app.name:
            raise ConfigError([f"{path}: app has changed, which needs a restart"])
        if self._database_in_file() != self._database:
            log.warning("%s: database has changed, and takes effect after a restart", path)
        return file

    def _database_in_file(self) -> str | None:
        try:
            return config.locate(self._file.path).database if self._file.path else None
        except NexjobError:  # it may not be the one in use
            return None
