"""The Postgres dialect.

Nothing rests on session state or prepared statements, so a pooler in transaction mode works.
Statements with no result wait for the next query and travel with it, which saves most round trips.
"""

import hashlib
import json
import re
import select
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from nexjob_cli.model.codec import compact
from nexjob_cli.model.errors import BusyError, DatabaseError
from nexjob_cli.store.database import ROWS, Database, Listener, Row, row_columns
from nexjob_cli.store.postgres_connection import CHANNEL, NotifyListener, PatientConnection, connect, explain
from nexjob_cli.store.schema import TABLES

_TABLE = re.compile(rf"\b(FROM|JOIN|INTO|UPDATE|TABLE|ON)(\s+)({'|'.join(TABLES)})\b(?![.]| =)")
_COPY_FROM_ROWS = 24
_MOST_UNSENT = 64 * 1024
_CLOCK_TRUSTED_FOR = 5_000_000
# The queue's tables grow and shrink faster than statistics follow, so the planner is given no choices.
_PLANS = "".join(
    f"SET LOCAL {setting};"
    for setting in (
        "jit=off",
        "enable_seqscan=off",
        "enable_bitmapscan=off",
        "enable_hashjoin=off",
        "enable_mergejoin=off",
        "enable_material=off",
        "enable_sort=off",
        "join_collapse_limit=1",
    )
)


class Postgres(Database):
    def __init__(self, connection: psycopg.Connection[Any], shown: str) -> None:
        super().__init__()
        self.shown = shown
        self._connection = connection
        self._cursor = psycopg.ClientCursor(connection, row_factory=tuple_row)
        self._unsent: list[str] = []
        self._unsent_size = 0
        self._clock_read_at = 0
        self._durability = ""

    @classmethod
    def open(cls, url: str, shown: str, patience: float) -> "Postgres":
        db = cls(connect(url, patience), shown)
        db.patience = patience
        if db.value("SHOW synchronous_commit") == "off":
            db._durability = "SET LOCAL synchronous_commit=on;"
        return db

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        self._unsent.append(self._bind(sql, parameters))
        self._send()
        while self._cursor.nextset():
            pass
        return self._cursor.fetchall() if self._cursor.pgresult and self._cursor.pgresult.nfields else []

    def execute(self, sql: str, *parameters: object) -> None:
        self._queue(self._bind(sql, parameters))

    def _queue(self, statement: str) -> None:
        self._unsent.append(statement)
        self._unsent_size += len(statement)
        if self._unsent_size > _MOST_UNSENT:
            self._send()

    def _bind(self, sql: str, parameters: Sequence[object]) -> str:
        translated, tables = _translate(sql)
        bound = [
            compact(each) if at in tables else _array(each) if isinstance(each, list | tuple) else each
            for at, each in enumerate(parameters)
        ]
        with self._explained():
            return self._cursor.mogrify(translated, bound)

    def _send(self) -> None:
        statements = ";\n".join(self._unsent)
        self._unsent, self._unsent_size = [], 0
        if statements:
            with self._explained():
                self._cursor.execute(statements.encode(self._connection.info.encoding))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected) as error:
            raise BusyError("another transaction holds the same jobs: try again when it has ended") from error
        except psycopg.Error as error:
            # A new connection is the cure for a lost one, and for a server that became a standby.
            self._connection.close()
            raise explain(error, self.shown) from error

    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Row], same: Mapping[str, object] = {}
    ) -> None:
        target, shared = f"nexjob.{table} ({', '.join([*columns, *same])})", tuple(same.values())
        if len(rows) >= _COPY_FROM_ROWS:
            self._send()
            with self._explained(), self._cursor.copy(f"COPY {target} FROM STDIN".encode()) as copy:
                for row in rows:
                    copy.write_row(row + shared)
        elif rows:
            values = ",".join([f"({','.join(['%s'] * (len(columns) + len(same)))})"] * len(rows))
            flat = [value for row in rows for value in row + shared]
            with self._explained():
                statement = self._cursor.mogrify(f"INSERT INTO {target} VALUES {values}", flat)
            self._queue(statement)

    def new_job_ids(self, count: int) -> Sequence[int]:
        ids: list[int] = json.loads(
            self.value("SELECT json_agg(nextval('nexjob.job_id'))::text FROM generate_series(1, ?)", count)
        )
        return ids

    def now(self) -> int:
        local = time.time_ns() // 1000
        if abs(local - self._clock_read_at) > _CLOCK_TRUSTED_FOR:
            theirs = self.value("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint")
            self._clock_read_at = time.time_ns() // 1000
            # Otherwise err on the slow side, so that nothing is ever early.
            agree = local <= theirs <= self._clock_read_at
            self.clock_offset = 0 if agree else theirs - self._clock_read_at
            local = self._clock_read_at
        return local + self.clock_offset

    def lock(self, name: str, *, wait: bool = True) -> bool:
        key = int.from_bytes(hashlib.blake2b(f"nexjob {name}".encode(), digest_size=8).digest(), signed=True)
        if wait:
            self._queue(f"SELECT pg_advisory_xact_lock({key})")
            return True
        return bool(self.value("SELECT pg_try_advisory_xact_lock(?)", key))

    @contextmanager
    def impatient(self) -> Iterator[None]:
        self._queue("SET LOCAL lock_timeout=10")
        yield
        self._queue(self._lock_timeout())

    def _lock_timeout(self) -> str:
        return f"SET LOCAL lock_timeout={int(self.patience * 750)}"

    def has_schema(self) -> bool:
        # Not to_regclass, whose cache can be older than a lock that was just granted.
        return bool(self.value("SELECT 1 FROM pg_tables WHERE schemaname = 'nexjob' AND tablename = 'meta'"))

    def create_namespace(self) -> None:
        # Asked first, since a role that was given the schema may lack the right to create one.
        if not self.value("SELECT 1 FROM pg_namespace WHERE nspname = 'nexjob'"):
            self.execute("CREATE SCHEMA nexjob")
        self.execute("CREATE SEQUENCE nexjob.job_id")

    def listen(self) -> Listener:
        self.rows(f"LISTEN {CHANNEL}")
        return NotifyListener(self._connection, self.node_token, self._explained)

    def is_listening(self, token: str) -> None:
        return None

    def forget_listener(self, token: str) -> None:
        """The server forgets it with its connection."""

    def oldest_transaction_age(self) -> float:
        age = self.value(
            """
            SELECT extract(epoch FROM clock_timestamp() - min(xact_start)) FROM pg_stat_activity
            WHERE datname = current_database() AND backend_type = 'client backend'
              AND (backend_xid IS NOT NULL OR backend_xmin IS NOT NULL)
            """
        )
        return float(age or 0)

    def is_usable(self) -> bool:
        if self._connection.closed:
            return False
        # An idle connection has something to read only when the server has said goodbye.
        readable = select.poll()
        readable.register(self._connection.fileno(), select.POLLIN)
        return not readable.poll(0)

    def close(self) -> None:
        self._connection.close()

    def _begin(self, *, write: bool) -> None:
        if isinstance(self._connection, PatientConnection):
            self._connection.patience = self.patience
        mode = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY"
        # The server ends a transaction whose client froze, or its locks would hold up every node.
        self._queue(
            f"BEGIN ISOLATION LEVEL {mode};{_PLANS}{self._durability}{self._lock_timeout()};"
            f"SET LOCAL idle_in_transaction_session_timeout={int(self.patience * 600)}"
        )

    def _commit(self, *, wake: bool) -> None:
        if wake:
            self.execute(f"NOTIFY {CHANNEL}, ?", self.node_token)
        self._unsent.append("COMMIT")
        try:
            self._send()
        except DatabaseError as error:
            if isinstance(error.__cause__, psycopg.OperationalError) and not isinstance(error, BusyError):
                raise DatabaseError(
                    f"{error}. The change may have been stored: check before repeating it"
                ) from error
            raise

    def _rollback(self) -> None:
        self._unsent, self._unsent_size = [], 0
        if self._connection.pgconn.transaction_status != TransactionStatus.IDLE:
            with suppress(DatabaseError):
                self.rows("ROLLBACK")

    def _roll_back_to_savepoint(self) -> None:
        self._unsent, self._unsent_size = [], 0
        if not self._connection.closed:
            self.rows("ROLLBACK TO part; RELEASE part")


@lru_cache(maxsize=1024)
def _translate(sql: str) -> tuple[str, frozenset[int]]:
    """The statement, and which of its parameters are ROWS."""
    marks = re.findall(r"\?|ROWS\(", sql)
    sql = _TABLE.sub(r"\1\2nexjob.\3", sql).replace("IN ?", "= ANY(?)")
    sql = ROWS.sub(_json_table, sql).replace("%", "%%").replace("?", "%s")
    return sql, frozenset(at for at, mark in enumerate(marks) if mark != "?")


def _json_table(found: re.Match[str]) -> str:
    columns = ", ".join(f"(r->>{at})::{kind} AS {name}" for at, name, kind in row_columns(found[1]))
    return f"(SELECT {columns} FROM jsonb_array_elements(?::jsonb) r)"


def _array(items: Sequence[object]) -> object:
    # psycopg adapts a list item by item, which costs more than the query does.
    return list(items) if items and isinstance(items[0], str) else f"{{{compact(items)[1:-1]}}}"
