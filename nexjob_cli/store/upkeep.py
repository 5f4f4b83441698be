"""Backups of either database, taken while daemons go on working."""

import os
import sqlite3
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager

import sqlite_utils

from nexjob_cli.model.address import is_postgres, split_password
from nexjob_cli.model.errors import DatabaseError, InputError, NexjobError
from nexjob_cli.store.database import Database

_COMPANIONS = ("", "-wal", "-shm", "-journal")


@contextmanager
def new_file(path: str, database: str, *, overwrite: bool) -> Iterator[str]:
    """A private, empty file to fill. It takes the name `path` only once it is complete and on disk."""
    _refuse_to_replace(path, database, overwrite)
    folder, name = os.path.split(os.path.abspath(path))
    try:
        with tempfile.TemporaryDirectory(prefix=f".{name}.", dir=folder) as scratch:
            partial = os.path.join(scratch, "partial")
            os.close(os.open(partial, os.O_CREAT, 0o600))
            yield partial
            _flush(partial)
            _refuse_to_replace(path, database, overwrite)
            os.replace(partial, path)
        _flush(folder)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", error)
        raise NexjobError(
            f"cannot write {path}: {cause}; name a file in a folder that you can write"
        ) from error


def open_sqlite(path: str) -> closing[sqlite_utils.Database]:
    return closing(sqlite_utils.Database(path, execute_plugins=False))


def back_up(db: Database, address: str, path: str) -> None:
    """One snapshot, without its nodes: a daemon on the copy must not act against those of the original."""
    if is_postgres(address):
        return _dump(address, path)
    db.rows("VACUUM INTO ?", path)
    with open_sqlite(path) as copy:
        copy.executescript("DELETE FROM node")
        copy.enable_wal()


def _dump(url: str, path: str) -> None:
    public, password = split_password(url)
    options = ["--format=custom", "--schema=nexjob", "--exclude-table-data=nexjob.node", "--no-password"]
    try:
        done = subprocess.run(
            ["pg_dump", *options, f"--file={path}", f"--dbname={public}"],
            env=os.environ | ({} if password is None else {"PGPASSWORD": password}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise NexjobError("a backup of Postgres needs pg_dump: install postgresql-client") from None
    if done.returncode:
        raise DatabaseError(f"cannot back up {public}: {done.stderr.strip()}")


def _refuse_to_replace(path: str, database: str, overwrite: bool) -> None:
    if os.path.realpath(path) in (os.path.realpath(database) + suffix for suffix in _COMPANIONS):
        raise InputError(f"{path} is part of the database itself: name another file")
    if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
        raise InputError(f"{path} is not a regular file: name the file to write")
    if os.path.lexists(path) and not overwrite:
        raise InputError(f"{path} already exists: name another file, or add --force to replace it")
    if os.path.exists(f"{path}-wal"):  # SQLite would replay it into the new file
        raise InputError(f"{path} is in use, as {path}-wal shows: close it, or name another file")


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
