"""How a job's own `nexjob` commands find the daemon's database, without being handed its password."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from nexjob_cli.config import Location
from nexjob_cli.model.address import split_password


@contextmanager
def reach(location: Location) -> Iterator[dict[str, str]]:
    """Environment variables for jobs that run as the daemon's user."""
    database, password = split_password(location.database)
    variables = {"NEXJOB_DB": database, **({"NEXJOB_CONFIG": location.config} if location.config else {})}
    if password is None:
        yield variables
        return
    # Unlinked from the start where /proc can name it, so that not even kill -9 leaves it behind.
    has_proc = os.path.isdir("/proc/self/fd")
    with (tempfile.TemporaryFile if has_proc else tempfile.NamedTemporaryFile)("w") as file:
        escaped = password.replace("\\", "\\\\").replace(":", "\\:")
        file.write(f"*:*:*:*:{escaped}\n")
        file.flush()
        path = f"/proc/{os.getpid()}/fd/{file.fileno()}" if has_proc else file.name
        yield variables | {"NEXJOB_DB": f"{database}{'&' if '?' in database else '?'}passfile={quote(path)}"}
