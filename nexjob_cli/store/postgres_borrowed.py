"""Enqueueing inside a caller's own Postgres transaction."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus

from nexjob_cli.model.errors import InputError
from nexjob_cli.store.database import Database
from nexjob_cli.store.postgres import Postgres
from nexjob_cli.store.postgres_connection import CHANNEL


class BorrowedPostgres(Postgres):
    """A caller's connection. Work joins the caller's transaction, and none of its settings are touched."""

    def __init__(self, connection: object, own: Database) -> None:
        if not isinstance(own, Postgres):
            raise InputError(f"connection= needs Postgres, but the jobs are kept in {own.shown}")
        super().__init__(_psycopg_connection(connection), own.shown)
        self.known.update({table: dict(rows) for table, rows in own.known.items()})
        self._own = own
        self._nested = False

    def now(self) -> int:
        return self._own.now()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        yield  # the caller's code, with its retries, expects its driver's errors

    def _begin(self, *, write: bool) -> None:
        idle = self._connection.pgconn.transaction_status == TransactionStatus.IDLE
        self._nested = False
        if idle and self._connection.autocommit:
            self.rows("BEGIN")
        else:
            self.rows("SAVEPOINT nexjob")
            self._nested = True
        if not self.has_schema() or self.value("SELECT identity FROM meta") != self._own.identity:
            raise InputError(f"connection= is not connected to {self.shown}, where the jobs are kept")

    def _commit(self, *, wake: bool) -> None:
        if wake:
            self.execute(f"NOTIFY {CHANNEL}")
        self.rows("RELEASE nexjob" if self._nested else "COMMIT")

    def _rollback(self) -> None:
        self._unsent, self._unsent_size = [], 0
        with suppress(psycopg.Error):
            if self._nested:
                self.rows("ROLLBACK TO nexjob; RELEASE nexjob")
            elif self._connection.autocommit:
                self.rows("ROLLBACK")


def _psycopg_connection(given: Any) -> psycopg.Connection[Any]:
    found = given
    if hasattr(found, "ensure_connection"):  # Django's
        found.ensure_connection()
    if callable(getattr(found, "connection", None)):  # a SQLAlchemy session
        found = found.connection()
    if hasattr(found, "exec_driver_sql") and not found.in_transaction():
        found.begin()  # or SQLAlchemy would find nothing to commit
    found = getattr(found, "connection", found)
    found = getattr(found, "driver_connection", found)
    if not isinstance(found, psycopg.Connection):
        raise InputError(
            "connection= takes a psycopg 3 connection, or a Django or SQLAlchemy one that uses psycopg 3, "
            f"but got a {type(found).__module__}.{type(found).__name__}"
        )
    return found
