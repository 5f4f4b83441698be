"""Noticing that a worker's code has changed on disk, and never loading a stale .pyc."""

from __future__ import annotations

import os
import sys
from importlib import machinery
from types import CodeType
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_PYC_MARGIN = 2.0  # a .pyc records its source's time only to the second


class Sources:
    """The project's files are watched one by one; installed packages by their folder, which pip changes."""

    def __init__(self, links: list[tuple[str, str]]) -> None:
        """`links` pairs each path as it was given with the one that it resolved to for this release."""
        self._links = {given: _identity(resolved) for given, resolved in links}
        self._stamps = {path: _stamp(path) for path in sys.path if path.endswith(_PACKAGE_FOLDERS)}

    def have_changed(self) -> bool:
        for path, pinned in self._links.items():
            if _identity(path) not in (pinned, None):
                return True
        return any(_stamp(path) != stamp for path, stamp in self._stamps.copy().items())

    def watch_imports(self) -> None:
        stamps = self._stamps

        class Loader(machinery.SourceFileLoader):
            def get_code(self, fullname: str) -> CodeType | None:
                stamps.setdefault(self.path, _stamp(self.path))  # before the read, so no edit slips between
                return super().get_code(fullname)

            def get_data(self, path: str) -> bytes:
                if (
                    path.endswith(".pyc")
                    and os.stat(path).st_mtime < os.stat(self.path).st_ctime + _PYC_MARGIN
                ):
                    raise OSError("compiled too soon after an edit to be trusted")
                return super().get_data(path)

        find_in = machinery.FileFinder.path_hook(
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (Loader, machinery.SOURCE_SUFFIXES),
            (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
        )

        def hook(folder: str) -> Any:
            if _is_installed(folder + os.sep):
                raise ImportError
            return find_in(folder)

        sys.path_hooks.insert(0, hook)
        sys.path_importer_cache.clear()

    def watch_module(self, name: str) -> None:
        """For a job's own module, which is watched even if it is installed or came through another loader."""
        module = sys.modules.get(name)
        if file := getattr(module, "__file__", None):
            self._stamps.setdefault(file, _stamp(file))
        else:  # a bare folder may yet get its code, perhaps even between the import and now
            for folder in getattr(module, "__path__", ()):
                self._stamps.setdefault(os.path.join(folder, "__init__.py"), None)


def _is_installed(path: str) -> bool:
    return path.startswith(_STANDARD_LIBRARY) or any(f"/{name}/" in path for name in _PACKAGE_FOLDERS)


def _identity(path: str) -> tuple[int, ...] | None:
    stamp = _stamp(path)
    return stamp and stamp[:2]


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns
