"""The files that `nexjob init` writes."""

import os
from pathlib import Path

from nexjob_cli.config.files import cause_and_cure
from nexjob_cli.model.errors import InputError

_TEMPLATES = Path(__file__).with_name("templates")
_NAMES = ("jobs.toml", "hello_job.py")


def write_starter(folder: str | os.PathLike[str]) -> list[Path]:
    """Writes both files or, if either is there already, neither."""
    paths = [Path(folder, name) for name in _NAMES]
    for path in paths:
        if os.path.lexists(path):
            raise InputError(f"{path} exists already; move it away, or start in another folder")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
        for path in paths:
            # Whatever the umask, never world-writable: such a jobs file would be refused.
            path.touch(mode=0o664, exist_ok=False)
            path.write_bytes((_TEMPLATES / path.name).read_bytes())
    except OSError as error:
        raise InputError(f"cannot write {error.filename or folder}: {cause_and_cure(error)}") from None
    return paths
