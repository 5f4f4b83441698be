"""The Postgres dialect.

Nothing rests on session state, so a pooler in transaction mode works. Only a connection that has a
server process to itself keeps its settings and plans there.
Statements with no result wait for the next query and travel with it, which saves most round trips.
"""

import hashlib
import json
import select
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row

from nexjob_cli.model.errors import BusyError, DatabaseError
from nexjob_cli.store.database import Database, Listener, Row
from nexjob_cli.store.postgres_connection import CHANNEL, NotifyListener, PatientConnection, connect, explain
from nexjob_cli.store.postgres_sql import PLANNER_SETTINGS, Prepared, as_arrays, translate

_MOST_UNSENT = 64 * 1024
_CLOCK_TRUSTED_FOR = 5_000_000


class Postgres(Database):
    returns_joined_rows = True

    def __init__(self, connection: psycopg.Connection[Any], shown: str) -> None:
        super().__init__()
        self.shown = shown
        self._connection = connection
        self._cursor = psycopg.ClientCursor(connection, row_factory=tuple_row)
        self._unsent: list[str] = []
        self._unsent_size = 0
        self._clock_read_at = 0
        self._settings = list(PLANNER_SETTINGS)
        self._prepared: Prepared | None = None
        self._session_patience = 0.0

    @classmethod
    def open(cls, url: str, shown: str, patience: float) -> "Postgres":
        db = cls(connect(url, patience), shown)
        db.patience = patience
        durability, process = db.rows("SELECT current_setting('synchronous_commit'), pg_backend_pid()")[0]
        if durability == "off":
            db._settings.append("synchronous_commit=on")
        if process == db._connection.info.backend_pid:  # a pooler announces an id of its own
            db._prepared = Prepared()
            db._set_up_session()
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
        statement = translate(sql)
        template = self._prepared.template(sql, parameters) if self._prepared else statement.template
        if all(type(each) is int and each >= 0 for each in parameters):  # nothing to quote, and far quicker
            return template % tuple(parameters)
        with self._explained():
            return self._cursor.mogrify(template, statement.values(parameters))

    def _drop_unsent(self) -> None:
        if self._prepared and any(each.startswith("PREPARE") for each in self._unsent):
            self._prepared.forget()
        self._unsent, self._unsent_size = [], 0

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
            if self._prepared:
                self._prepared.forget()
            raise BusyError("another transaction holds the same jobs: try again when it has ended") from error
        except psycopg.Error as error:
            # A new connection is the cure for a lost one, and for a server that became a standby.
            self._connection.close()
            raise explain(error, self.shown) from error

    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Row], same: Mapping[str, object] = {}
    ) -> None:
        target, shared = f"nexjob.{table} ({', '.join([*same, *columns])})", tuple(same.values())
        if len(rows) == 1:
            self.execute(
                f"INSERT INTO {target} VALUES ({','.join('?' * len(rows[0] + shared))})", *shared, *rows[0]
            )
        elif source := as_arrays(rows):
            self.execute(
                f"INSERT INTO {target} SELECT {'?, ' * len(shared)}* FROM {source[0]}", *shared, *source[1]
            )
        elif rows:
            self._copy(target, shared, rows)

    def _copy(self, target: str, shared: Row, rows: Sequence[Row]) -> None:
        self._send()
        with self._explained(), self._cursor.copy(f"COPY {target} FROM STDIN".encode()) as copy:
            for row in rows:
                copy.write_row(shared + row)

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
        if wait:
            self.execute("SELECT pg_advisory_xact_lock(?)", _lock_key(name))
            return True
        return bool(self.value("SELECT pg_try_advisory_xact_lock(?)", _lock_key(name)))

    def break_lock(self, name: str, held_for: float) -> None:
        self.rows(
            """
            SELECT pg_terminate_backend(a.pid) FROM pg_locks k JOIN pg_stat_activity a USING (pid)
            WHERE k.locktype = 'advisory' AND k.granted AND (k.classid::bigint << 32 | k.objid::bigint) = ?
              AND a.datname = current_database() AND a.usename = current_user
              AND a.xact_start < clock_timestamp() - make_interval(secs => ?)
            """,
            _lock_key(name),
            float(held_for),
        )

    @contextmanager
    def impatient(self) -> Iterator[None]:
        self._queue("SET LOCAL lock_timeout=10")
        yield
        self._queue(f"SET LOCAL {self._timeouts()[0]}")

    def _timeouts(self) -> tuple[str, str]:
        # The server ends a transaction whose client froze, or its locks would hold up every node.
        return (
            f"lock_timeout={int(self.patience * 750)}",
            f"idle_in_transaction_session_timeout={int(self.patience * 600)}",
        )

    def _set_up_session(self) -> None:
        self.rows("".join(f"SET {setting};" for setting in (*self._settings, *self._timeouts())))
        self._session_patience = self.patience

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
        if self._prepared and self._session_patience != self.patience:
            self._set_up_session()
        self._queue(f"BEGIN ISOLATION LEVEL {'READ COMMITTED' if write else 'REPEATABLE READ READ ONLY'}")
        if not self._prepared:
            self._queue(";".join(f"SET LOCAL {setting}" for setting in (*self._settings, *self._timeouts())))
        elif self._prepared.is_empty:
            self._queue("DEALLOCATE ALL")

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
        self._drop_unsent()
        if self._connection.pgconn.transaction_status != TransactionStatus.IDLE:
            with suppress(DatabaseError):
                self.rows("ROLLBACK")

    def _roll_back_to_savepoint(self) -> None:
        self._drop_unsent()
        if not self._connection.closed:
            self.rows("ROLLBACK TO part; RELEASE part")


def _lock_key(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"nexjob {name}".encode(), digest_size=8).digest(), signed=True)
