"""The Postgres dialect.

Nothing rests on session state, so a pooler in transaction mode works. Only a connection that has a
server process to itself keeps its settings and plans there.
Statements with no result wait for the next query and travel with it, which saves most round trips.
"""

import hashlib
import select
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NoReturn

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.pq.abc import PGresult

from nexjob_cli.model.errors import BusyError, DatabaseError
from nexjob_cli.store.database import HEAVY, Database, Listener, Query, Row
from nexjob_cli.store.postgres_connection import CHANNEL, NotifyListener, PatientConnection, connect, explain
from nexjob_cli.store.postgres_sql import PLANNER_SETTINGS, Prepared, as_series, translate
from nexjob_cli.store.postgres_wire import Wire

_MOST_UNSENT = 64 * 1024
_CLOCK_TRUSTED_FOR = 5_000_000
_BEGIN_WRITING = b"BEGIN ISOLATION LEVEL READ COMMITTED"
_BEGIN_READING = b"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"


class Postgres(Database):
    def __init__(self, connection: psycopg.Connection[Any], wire: Wire, shown: str) -> None:
        super().__init__()
        self.shown = shown
        self._connection = connection
        self._wire = wire
        self._unsent: list[bytes] = []
        self._unsent_size = 0
        self._clock_read_at = 0
        self._settings = list(PLANNER_SETTINGS)
        self._prepared: Prepared | None = None
        self._session_patience = 0.0

    @classmethod
    def open(cls, url: str, shown: str, patience: float) -> "Postgres":
        connection = connect(url, patience)
        db = cls(connection, Wire(connection), shown)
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
        return self._wire.rows(self._exchange()[-1])

    def rows_of_each(self, queries: Sequence[Query]) -> list[list[Row]]:
        if not queries:
            return []
        for sql, parameters in queries:
            self._unsent.append(self._bind(sql, parameters))
        tables = [result for result in self._exchange() if result.nfields]
        return [self._wire.rows(result) for result in tables[-len(queries) :]]

    def execute(self, sql: str, *parameters: object) -> None:
        self._queue(self._bind(sql, parameters))

    def start_work(self) -> None:
        if self._unsent:
            statements = b";\n".join(self._unsent)
            self._unsent, self._unsent_size = [], 0
            try:
                self._wire.send(statements)
            except psycopg.Error as error:
                self._fail(error)

    def _exchange(self) -> Sequence[PGresult]:
        self.start_work()
        try:
            return self._wire.receive()
        except psycopg.Error as error:
            self._fail(error)

    def _queue(self, statement: bytes) -> None:
        self._unsent.append(statement)
        self._unsent_size += len(statement)
        if self._unsent_size > _MOST_UNSENT:
            self.start_work()

    def _bind(self, sql: str, parameters: Sequence[object]) -> bytes:
        statement = translate(sql)
        try:
            literals = tuple(map(self._wire.literal, statement.values(parameters)))
        except psycopg.Error as error:
            self._fail(error)
        return (self._prepared.template(sql, parameters) if self._prepared else statement.template) % literals

    def _abandon(self) -> None:
        """Drop what is unsent, and let what was sent end."""
        if self._prepared and any(each.startswith(b"PREPARE") for each in self._unsent):
            self._prepared.forget()
        self._unsent, self._unsent_size = [], 0
        with suppress(DatabaseError):
            self._exchange()

    def _fail(self, error: psycopg.Error) -> NoReturn:
        if isinstance(error, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected):
            if self._prepared:
                self._prepared.forget()
            raise BusyError("another transaction holds the same jobs: try again when it has ended") from error
        # A new connection is the cure for a lost one, and for a server that became a standby.
        self._connection.close()
        raise explain(error, self.shown) from error

    def insert_columns(
        self, table: str, columns: Mapping[str, Sequence[Any]], same: Mapping[str, object] = {}
    ) -> None:
        target = f"nexjob.{table} ({', '.join([*same, *columns])})"
        count = len(next(iter(columns.values())))
        if count == 1:
            row = [*same.values(), *[values[0] for values in columns.values()]]
            return self.execute(f"INSERT INTO {target} VALUES ({','.join('?' * len(row))})", *row)
        sources, parameters = ["?"] * len(same), [*same.values()]
        for values in columns.values():
            if not (series := as_series(values)):
                shared = tuple(same.values())
                return self._copy(target, (shared + row for row in zip(*columns.values(), strict=True)))
            sources.append(series[0])
            parameters += series[1]
        self.execute(f"INSERT INTO {target} SELECT {', '.join(sources)}", *parameters)
        if count >= HEAVY:
            self.start_work()

    def _copy(self, target: str, rows: Iterable[Row]) -> None:
        self.start_work()
        try:
            self._wire.copy(f"COPY {target} FROM STDIN".encode(), rows)
        except psycopg.Error as error:
            self._fail(error)

    def new_job_ids(self, count: int) -> Sequence[int]:
        if count == 1:
            return self.rows("SELECT nextval('nexjob.job_id')")[0]
        first, all_of_them = self.rows(
            """
            SELECT ids[1], CASE WHEN ids[cardinality(ids)] - ids[1] >= cardinality(ids) THEN ids END
            FROM (SELECT array_agg(nextval('nexjob.job_id')) ids FROM (SELECT generate_series(1, ?)) n) drawn
            """,
            count,
        )[0]
        return all_of_them or range(first, first + count)  # they have gaps if someone else drew meanwhile

    def now_if_known(self) -> int | None:
        local = time.time_ns() // 1000
        return local + self.clock_offset if abs(local - self._clock_read_at) <= _CLOCK_TRUSTED_FOR else None

    def now(self) -> int:
        if (known := self.now_if_known()) is not None:
            return known
        asked_at = time.time_ns() // 1000
        theirs = self.value("SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint")
        answered_at = time.time_ns() // 1000
        # Unless they agree, err on the slow side, so that nothing is ever early.
        self.clock_offset = 0 if asked_at <= theirs <= answered_at else theirs - answered_at
        self._clock_read_at = answered_at
        return answered_at + self.clock_offset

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
        self.execute("SET LOCAL lock_timeout=10")
        yield
        self.execute(f"SET LOCAL {self._timeouts()[0]}")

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
        return NotifyListener(self._connection, self.node_token, self._fail)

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
        self._unsent.append(_BEGIN_WRITING if write else _BEGIN_READING)
        if not self._prepared:
            self.execute(";".join(f"SET LOCAL {setting}" for setting in (*self._settings, *self._timeouts())))
        elif self._prepared.is_empty:
            self.execute("DEALLOCATE ALL")

    def _commit(self, *, wake: bool) -> None:
        if wake:
            self.execute(f"NOTIFY {CHANNEL}, ?", self.node_token)
        self._unsent.append(b"COMMIT")
        try:
            self._exchange()
        except DatabaseError as error:
            if isinstance(error.__cause__, psycopg.OperationalError) and not isinstance(error, BusyError):
                raise DatabaseError(
                    f"{error}. The change may have been stored: check before repeating it"
                ) from error
            raise

    def _rollback(self) -> None:
        self._abandon()
        if self._connection.pgconn.transaction_status != TransactionStatus.IDLE:
            with suppress(DatabaseError):
                self.rows("ROLLBACK")

    def _roll_back_to_savepoint(self) -> None:
        self._abandon()
        if not self._connection.closed:
            self.rows("ROLLBACK TO part; RELEASE part")


@lru_cache
def _lock_key(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"nexjob {name}".encode(), digest_size=8).digest(), signed=True)
