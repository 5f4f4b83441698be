"""Reads the jobs file again when asked to, or when it has changed and come to rest."""

import logging
import threading
import time

from nexjob_cli import config
from nexjob_cli.config.changes import fingerprint, unchanged_since
from nexjob_cli.config.files import check_trusted, read_text
from nexjob_cli.daemon.doorbell import Doorbell
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.errors import ConfigError, NexjobError

log = logging.getLogger("nexjob")

_AT_REST_AFTER = 1.0
# A bad file may be mended by one that is not watched yet, such as a new include or env file.
_TRY_A_BAD_FILE_AGAIN = 5.0
_BEFORE_THE_FIRST_READ = time.time_ns()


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
    def __init__(
        self, file: JobsFile, python: str | None, doorbell: Doorbell, *, is_found: bool = False
    ) -> None:
        """A file that was found, rather than named, has to stay trustworthy."""
        self._is_found = is_found
        self._look_at = time.monotonic() + _AT_REST_AFTER if file.path else float("inf")
        self._file = file
        self._python = python
        self._doorbell = doorbell
        self._loaded = self._seen = unchanged_since(fingerprint(file.watched), _BEFORE_THE_FIRST_READ)
        self._complaint = ""
        self._retry_at = float("inf")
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
        if self._is_requested or (time.monotonic() >= self._look_at and self._calls_for_a_reload()):
            if self._is_requested or self._seen != self._loaded:
                self._complaint = ""  # so that it is logged again
            self._is_requested = False
            # In a thread, since a large file takes long enough to delay a timeout.
            self._thread = threading.Thread(target=self._reload, name="reload", daemon=True)
            self._thread.start()
        return None

    def _calls_for_a_reload(self) -> bool:
        before, self._seen = self._seen, fingerprint(self._file.watched)
        self._look_at = time.monotonic() + _AT_REST_AFTER
        return self._seen == before and (before != self._loaded or time.monotonic() >= self._retry_at)

    def _reload(self) -> None:
        began, self._retry_at = time.time_ns(), float("inf")
        try:
            self._loaded = self._seen = fingerprint(self._file.watched)
            if self._file.path:
                old, self._file = self._file, self._checked(self._file.path)
                if self._file.watched != old.watched:
                    self._loaded = self._seen = unchanged_since(fingerprint(self._file.watched), began)
        except (NexjobError, OSError) as error:
            for line in str(error).splitlines() if str(error) != self._complaint else ():
                log.error("the jobs file was not reloaded, and the last good one stays: %s", line)
            self._complaint, self._retry_at = str(error), time.monotonic() + _TRY_A_BAD_FILE_AGAIN
        finally:
            self._result = self._file
            self._doorbell.ring()

    def _checked(self, path: str) -> JobsFile:
        if self._is_found:
            check_trusted(path)
        if not read_text(path).strip():
            raise ConfigError([f"{path}: it is empty"])
        file = load_to_run(path, self._python)
        if file.app.name != self._file.app.name:
            raise ConfigError([f"{path}: app has changed, which needs a restart"])
        if self._database_in_file() != self._database:
            log.warning("%s: database has changed, and takes effect after a restart", path)
        for warning in file.warnings:
            if warning not in self._file.warnings:
                log.warning("%s", warning)
        return file

    def _database_in_file(self) -> str | None:
        try:
            return config.locate(self._file.path).database if self._file.path else None
        except NexjobError:  # it may not be the one in use
            return None
