"""Carries statements to Postgres and results back, without a cursor, which costs more than a short query."""

from collections.abc import Iterable, Sequence
from typing import Any

import psycopg
from psycopg import generators
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus
from psycopg.pq.abc import PGresult
from psycopg.rows import tuple_row

from nexjob_cli.store.database import Row


class Wire:
    """Sending does not wait for the reply, so the client can work while the server does."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection
        self._values = Transformer(connection)
        self._awaits_reply = False
        self.literal = self._values.as_literal

    def send(self, statements: bytes) -> None:
        self.receive()
        self._connection.pgconn.send_query(statements)
        self._awaits_reply = True
        self._connection.wait(generators.send(self._connection.pgconn))

    def receive(self) -> Sequence[PGresult]:
        """A result for each statement that was last sent."""
        if not self._awaits_reply:
            return ()
        self._awaits_reply = False
        results: list[PGresult] = self._connection.wait(generators.fetch_many(self._connection.pgconn))
        for result in results:
            if result.status == ExecStatus.FATAL_ERROR:
                raise psycopg.errors.error_from_result(result)
        return results

    def rows(self, result: PGresult) -> list[Row]:
        if not result.ntuples:
            return []
        self._values.set_pgresult(result)
        rows: list[Row] = self._values.load_rows(0, result.ntuples, tuple)
        self._values.set_pgresult(None)  # or an idle connection would keep its last result in memory
        return rows

    def copy(self, statement: bytes, rows: Iterable[Row]) -> None:
        self.receive()
        with (
            psycopg.Cursor(self._connection, row_factory=tuple_row) as cursor,
            cursor.copy(statement) as copy,
        ):
            for row in rows:
                copy.write_row(row)
