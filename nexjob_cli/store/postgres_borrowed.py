"""Enqueueing on a caller's Postgres connection, inside the caller's transaction."""

import asyncio
import threading
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, NoReturn, TypeVar
from weakref import WeakKeyDictionary

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg.rows import tuple_row

from nexjob_cli.model.errors import InputError
from nexjob_cli.store.database import Database, Row
from nexjob_cli.store.postgres import Postgres
from nexjob_cli.store.postgres_connection import CHANNEL
from nexjob_cli.store.postgres_wire import Wire

T = TypeVar("T")

# Two enqueues that shared a connection at once could roll back each other's savepoint.
_turns: "WeakKeyDictionary[object, threading.Lock]" = WeakKeyDictionary()


class OnLoop(NamedTuple):
    """An async connection, lent to a thread while its owner waits on `loop`."""

    connection: psycopg.AsyncConnection[Any]
    loop: asyncio.AbstractEventLoop


class BorrowedPostgres(Postgres):
    """Work joins the caller's transaction, and none of the caller's settings are touched."""

    def __init__(self, given: object, own: Database) -> None:
        if not isinstance(own, Postgres):
            raise InputError(f"connection= needs Postgres, but the jobs are kept in {own.shown}")
        connection: Any = given.connection if isinstance(given, OnLoop) else _blocking_connection(given)
        if connection.pgconn.pipeline_status:
            raise InputError("connection= is in pipeline mode: enqueue outside the pipeline's block")
        wire = _WireOnLoop(given) if isinstance(given, OnLoop) else _CursorWire(connection)
        super().__init__(connection, wire, own.shown)
        self.known.update({table: dict(rows) for table, rows in own.known.items()})
        self._own = own
        self._keep = self._undo = ""

    def now(self) -> int:
        return self._own.now()

    @contextmanager
    def write(self) -> Iterator[None]:
        with _turns.setdefault(self._connection, threading.Lock()), super().write():
            yield

    def _fail(self, error: psycopg.Error) -> NoReturn:
        raise error  # the caller's code, with its retries, expects its driver's errors

    def _begin(self, *, write: bool) -> None:
        is_idle = self._connection.pgconn.transaction_status == TransactionStatus.IDLE
        if is_idle and self._connection.autocommit:
            self.rows("BEGIN")
            self._keep, self._undo = "COMMIT", "ROLLBACK"
        else:
            self.rows("SAVEPOINT nexjob")
            self._keep, self._undo = "RELEASE nexjob", "ROLLBACK TO nexjob; RELEASE nexjob"
        if not self._is_same_database():
            raise InputError(f"connection= is not connected to {self.shown}, where the jobs are kept")

    def _is_same_database(self) -> bool:
        if self.has_schema():
            return bool(self.value("SELECT identity FROM meta") == self._own.identity)
        # A snapshot from before the database was set up sees no rows, but can still name the tables.
        sql = "SELECT current_database(), to_regclass('nexjob.meta')::oid"
        return self.rows(sql) == self._own.rows(sql)

    def _commit(self, *, wake: bool) -> None:
        if wake:
            self.execute(f"NOTIFY {CHANNEL}")
        self.rows(self._keep)

    def _rollback(self) -> None:
        self._unsent, self._unsent_size = [], 0
        if self._undo:  # or nothing was begun, and the transaction is all the caller's
            with suppress(psycopg.Error):
                self.rows(self._undo)


class _CursorWire(Wire):
    """Goes through a cursor, which heeds the connection's lock and begins its transaction when it is due."""

    _results: Sequence[PGresult] = ()

    def send(self, statements: bytes) -> None:
        cursor = psycopg.ClientCursor(self._connection, row_factory=tuple_row).execute(statements)
        self._results = _results_of(cursor)

    def receive(self) -> Sequence[PGresult]:
        results, self._results = self._results, ()
        return results


class _WireOnLoop(_CursorWire):
    def __init__(self, lent: OnLoop) -> None:
        super().__init__(lent.connection)  # type: ignore[arg-type]
        self._cursor = psycopg.AsyncClientCursor(lent.connection, row_factory=tuple_row)
        self._loop = lent.loop

    def send(self, statements: bytes) -> None:
        self._results = _results_of(self._wait_for(self._cursor.execute(statements)))

    def copy(self, statement: bytes, rows: Iterable[Row]) -> None:
        self._wait_for(self._copy(statement, rows))

    async def _copy(self, statement: bytes, rows: Iterable[Row]) -> None:
        async with self._cursor.copy(statement) as copy:
            for row in rows:
                await copy.write_row(row)

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


def _results_of(cursor: psycopg.Cursor[Any] | psycopg.AsyncCursor[Any]) -> list[PGresult]:
    results = [cursor.pgresult]
    while cursor.nextset():
        results.append(cursor.pgresult)
    return [result for result in results if result is not None]


async def lend(given: Any) -> OnLoop | psycopg.Connection[Any]:
    """What another thread can use in place of `given`, which may belong to this task or thread."""
    if hasattr(given, "session_factory"):  # one of SQLAlchemy's scoped sessions
        given = given()
    found = (
        await given.run_sync(_driver_connection) if hasattr(given, "run_sync") else _driver_connection(given)
    )
    return OnLoop(found, asyncio.get_running_loop()) if isinstance(found, psycopg.AsyncConnection) else found


def _blocking_connection(given: object) -> psycopg.Connection[Any]:
    found = None if hasattr(given, "run_sync") else _driver_connection(given)
    if not isinstance(found, psycopg.Connection):
        raise InputError("connection= is asynchronous: enqueue with an AsyncClient")
    return found


def _driver_connection(given: Any) -> psycopg.Connection[Any] | psycopg.AsyncConnection[Any]:
    found = given
    if hasattr(found, "ensure_connection"):  # Django's
        found.ensure_connection()
    if callable(getattr(found, "connection", None)):  # a SQLAlchemy session
        found = found.connection()
    if hasattr(found, "exec_driver_sql") and not found.in_transaction():
        found.begin()  # or SQLAlchemy would find nothing to commit
    found = getattr(found, "connection", found)
    found = getattr(found, "driver_connection", found)
    if not isinstance(found, psycopg.Connection | psycopg.AsyncConnection):
        raise InputError(
            "connection= takes a psycopg 3 connection, or a Django or SQLAlchemy one that uses psycopg 3, "
            f"but got a {type(found).__module__}.{type(found).__name__}"
        )
    return found
