"""The SQLite dialect."""

import os
import re
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import lru_cache
from itertools import chain
from typing import Any
from urllib.parse import quote

from nexjob_cli.model.codec import compact
from nexjob_cli.model.errors import BusyError, DatabaseError
from nexjob_cli.store.database import ROWS, Database, Listener, Row, row_columns
from nexjob_cli.store.sqlite_folder import SideFolder, file_error, refuse_network_file_system

MEMORY = ":memory:"

_APPLICATION_ID = int.from_bytes(b"nxjb")
_INSERT_SIZES = (512, 64, 8, 1)  # few, so that their statements stay compiled
# `job_id` is written only when jobs are deleted, which spares every enqueue a page.
_LAST_JOB_ID = "max(last, coalesce((SELECT max(id) FROM job), 0))"
_REWRITES = (
    (r"FOR (NO KEY UPDATE|UPDATE|KEY SHARE)( OF \w+)?( SKIP LOCKED)?", ""),
    (r"\bIN \?", "IN (SELECT value FROM json_each(?))"),
    (r"\bjson_agg\(", "json_group_array("),
    (r"\bpg_backend_pid\(\)", "0"),
    (r"\bleast\(", "min("),
    (r"bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT"),
    (r"\b(bigint|integer)\b", "INTEGER"),
    (r"\bbytea\b", "BLOB"),
    (r' COLLATE "C"| WITH \(fillfactor = \d+\)', ""),
    (r"/\* (WITHOUT ROWID) \*/", r"\1"),
)


class Sqlite(Database):
    def __init__(self, path: str, *, create: bool, clock: Callable[[], int] | None = None) -> None:
        super().__init__()
        self.shown = path
        self._clock = clock or (lambda: time.time_ns() // 1000)
        self._path = os.path.realpath(path)
        self._folder = None if path == MEMORY else SideFolder(self._path)
        self._open = True
        try:
            if create and self._folder and not self.exists(path):
                self._create(self._folder)
            self._connection = sqlite3.connect(
                f"file:{quote(os.fsencode(self._path))}?mode=rw" if self._folder else MEMORY,
                uri=True,
                timeout=self.patience,
                isolation_level=None,
                check_same_thread=False,
                cached_statements=256,
            )
            self._connection.executescript(
                "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA journal_size_limit=33554432"
            )
        except (OSError, sqlite3.Error) as error:
            raise self._explain(error) from error

    @staticmethod
    def exists(path: str) -> bool:
        try:
            return os.stat(path).st_size > 0
        except FileNotFoundError:
            return False
        except OSError as error:
            raise file_error(path, error) from error

    def _create(self, folder: SideFolder) -> None:
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        refuse_network_file_system(self._path)
        folder.lock(self.patience)
        try:
            with suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
            if not self.exists(self._path):
                first = sqlite3.connect(self._path, timeout=self.patience)
                first.execute("PRAGMA journal_mode=WAL")
                first.close()
        finally:
            folder.unlock()

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        statement, takes_lists = _translate(sql)
        if takes_lists:
            return self._run(
                statement, [compact(p) if isinstance(p, list | tuple) else p for p in parameters]
            )
        return self._run(statement, parameters)

    def execute(self, sql: str, *parameters: object) -> None:
        self.rows(sql, *parameters)

    def _run(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._explain(error) from error

    def insert_columns(
        self, table: str, columns: Mapping[str, Sequence[Any]], same: Mapping[str, object] = {}
    ) -> None:
        names, values = (*same, *columns), [*chain(*zip(*columns.values(), strict=True))]
        if len(values) == len(columns):
            self._run(_insert_statement(table, names, len(same), 1), [*same.values(), *values])
            return
        # Many rows to a statement: executemany hands the GIL back and forth for every row.
        done = 0
        for size in _INSERT_SIZES:
            while len(values) - done >= (step := size * len(columns)):
                part = [*same.values(), *values[done : done + step]]
                self._run(_insert_statement(table, names, len(same), size), part)
                done += step

    def new_job_ids(self, count: int) -> Sequence[int]:
        last = self._run(f"SELECT {_LAST_JOB_ID} FROM job_id")[0][0]
        return range(last + 1, last + count + 1)

    def retire_job_ids(self) -> None:
        self._run(f"UPDATE job_id SET last = {_LAST_JOB_ID}")

    def now(self) -> int:
        return self._clock()

    def lock(self, name: str, *, wait: bool = True) -> bool:
        return True

    def impatient(self) -> AbstractContextManager[None]:
        return nullcontext()

    def has_schema(self) -> bool:
        owner, objects = self.rows(
            "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id"
        )[0]
        if objects and owner != _APPLICATION_ID:
            raise DatabaseError(f"{self.shown} is not a nexjob database: name another file with --db")
        return bool(objects)

    def create_namespace(self) -> None:
        self._run(f"PRAGMA application_id={_APPLICATION_ID}")
        self._run("CREATE TABLE job_id (last INTEGER NOT NULL)")
        self._run("INSERT INTO job_id VALUES (0)")

    def listen(self) -> Listener:
        assert self._folder
        refuse_network_file_system(self._path)
        return self._folder.listen(self.node_token)

    def is_listening(self, token: str) -> bool | None:
        return self._folder.is_listening(token) if self._folder else None

    def forget_listener(self, token: str) -> None:
        if self._folder:
            self._folder.forget(token)

    def oldest_transaction_age(self) -> float:
        return 0.0

    def is_usable(self) -> bool:
        return self._open

    def close(self) -> None:
        self._open = False
        self._connection.close()
        if self._folder:
            self._folder.close()

    def _begin(self, *, write: bool) -> None:
        if write and self._folder:
            self._folder.lock(self.patience)
        self._run("BEGIN IMMEDIATE" if write else "BEGIN")

    def _commit(self, *, wake: bool) -> None:
        if self._folder and wake:  # daemons stir during the fsync, and cannot look before the lock is free
            self._folder.wake(sender=self.node_token)
        self._run("COMMIT")
        if self._folder:
            self._folder.unlock()

    def _rollback(self) -> None:
        with suppress(sqlite3.Error):
            self._connection.rollback()
        if self._folder:
            self._folder.unlock()

    def _roll_back_to_savepoint(self) -> None:
        if self._connection.in_transaction:  # a full disk has already ended it
            self._run("ROLLBACK TO part")
            self._run("RELEASE part")

    def _explain(self, error: OSError | sqlite3.Error) -> DatabaseError:
        if isinstance(error, OSError):
            return file_error(self.shown, error)
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY:
            return BusyError(f"another program has kept {self.shown} locked for too long")
        if code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY):
            if os.path.isdir(self._path):
                return DatabaseError(f"{self.shown} is a folder: name a database file with --db")
            if os.path.exists(self._path):
                return file_error(self.shown, PermissionError())
        hint = {
            sqlite3.SQLITE_FULL: ". Nothing was stored: free some space and try again",
            sqlite3.SQLITE_IOERR: ". Check whether its disk is full",
            sqlite3.SQLITE_NOTADB: ". Name another file with --db",
        }.get(code, "")
        return DatabaseError(f"cannot use the database {self.shown}: {error}{hint}")


@lru_cache(maxsize=1024)
def _translate(sql: str) -> tuple[str, bool]:
    """The statement, and whether any of its parameters is a list."""
    sql = ROWS.sub(_json_table, sql)
    for pattern, replacement in _REWRITES:
        sql = re.sub(pattern, replacement, sql)
    return sql, "json_each(?)" in sql


def _json_table(found: re.Match[str]) -> str:
    columns = ", ".join(f"json_extract(value, '$[{at}]') AS {name}" for at, name, _ in row_columns(found[1]))
    return f"(SELECT {columns} FROM json_each(?))"


@lru_cache(maxsize=256)
def _insert_statement(table: str, columns: tuple[str, ...], shared: int, size: int) -> str:
    """The first `shared` columns take one parameter for all rows."""
    row = ",".join("?" * (len(columns) - shared))
    source = f"* FROM (VALUES {','.join([f'({row})'] * size)})" if size > 1 else row
    # OR FAIL: any failure undoes more than the statement, which so needs no journal of its own.
    return f"INSERT OR FAIL INTO {table} ({', '.join(columns)}) SELECT {'?, ' * shared}{source}"
