"""Tells whether a jobs file, or anything that it reads, has changed."""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress

Fingerprint = frozenset[tuple[str, int, int, int, int]]


def fingerprint(patterns: Iterable[str]) -> Fingerprint:
    """Follows symlinks, so switching one to another release counts as a change."""
    found = set()
    for pattern in patterns:
        for path in glob.glob(pattern, recursive=True):
            with suppress(OSError):
                status = os.stat(path)
                found.add((path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return frozenset(found)


def unchanged_since(files: Fingerprint, time_ns: int) -> Fingerprint:
    """Leaves out what may have changed while it was being read, so that the next look sees a change."""
    return frozenset(file for file in files if file[-1] < time_ns)
