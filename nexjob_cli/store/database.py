"""What the two databases must provide, so that every query can be written once.

Queries are written for Postgres, with `?` for parameters and two shorthands:

    job IN ?                    the parameter is a list
    ROWS(job bigint, why text)  a table whose rows are one parameter, a list of tuples

SQLite drops the locking clauses, since its writers take turns. Both join tables in the order written,
so no plan depends on statistics: put the key that is looked up on the left, as in `j.id = l.job`.
"""

import json
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from typing import Any, Protocol, TypeVar

from nexjob_cli.store import runs

T = TypeVar("T")
Row = tuple[Any, ...]
Query = tuple[str, Sequence[object]]  # with its parameters

ROWS = re.compile(r"ROWS\(([^)]*)\)")
PATIENCE = 60.0
HEAVY = 200  # rows: the database needs long enough for these that other work fits in meanwhile
_FEW_ROWS = 2


class Listener(Protocol):
    """Receives wake-ups, which are only hints: one may be lost, or come for nothing."""

    def fileno(self) -> int: ...

    def woken(self) -> bool:
        """Consume what has arrived. True if any of it came from someone else."""

    def close(self) -> None: ...


class Database(ABC):
    """One connection, used by one thread at a time."""

    shown: str  # the address, without a password
    identity = ""  # random, and fixed when the database was set up
    patience = PATIENCE  # seconds to wait for a lock or a reply
    node_token = ""  # of the node that this connection works for, which needs no wake-up from itself
    clock_offset = 0  # the database's clock less this machine's

    def __init__(self) -> None:
        # Small rows that never change, by table. Forgotten on a rollback, which may have undone some.
        self.known: dict[str, dict[Any, Any]] = defaultdict(dict)
        self.count_changes: dict[tuple[int, str], int] = defaultdict(int)  # by lane and state
        self.activity: dict[tuple[int, str, str, int], tuple[int, int, int]] = {}  # see activity.py
        # By queue, the jobs that the latest write enqueued or ended.
        self.events: dict[tuple[str, str], int] = defaultdict(int)
        self.wake_after_commit = False

    @abstractmethod
    def rows(self, sql: str, *parameters: object) -> list[Row]: ...

    @abstractmethod
    def execute(self, sql: str, *parameters: object) -> None:
        """Run a statement whose result is not needed. It may be sent, and fail, with the next one."""

    @abstractmethod
    def insert_columns(
        self, table: str, columns: Mapping[str, Sequence[Any]], same: Mapping[str, object] = {}
    ) -> None:
        """Insert one row or more. `same` has the columns whose value every row shares."""

    def start_work(self) -> None:  # noqa: B027
        """Let the database begin on what was executed so far, without waiting for it."""

    @abstractmethod
    def new_job_ids(self, count: int) -> Sequence[int]:
        """Insert their jobs before asking for more."""

    def retire_job_ids(self) -> None:  # noqa: B027
        """Call before deleting jobs, so that their ids are never given out again."""

    @abstractmethod
    def now(self) -> int: ...

    def now_if_known(self) -> int | None:
        """`now`, unless that takes a query. Any thread may ask."""
        return self.now()

    @abstractmethod
    def lock(self, name: str, *, wait: bool = True) -> bool:
        """Hold `name` until the transaction ends. False if someone else does and `wait` is off."""

    def break_lock(self, name: str, held_for: float) -> None:  # noqa: B027
        """End the transaction that holds `name`, if it is older than `held_for` seconds."""

    @abstractmethod
    def impatient(self) -> AbstractContextManager[None]:
        """Raise BusyError at once, rather than wait, for rows that another transaction holds."""

    @abstractmethod
    def has_schema(self) -> bool: ...

    @abstractmethod
    def create_namespace(self) -> None:
        """Prepare for the first migration, in its transaction."""

    @abstractmethod
    def listen(self) -> Listener: ...

    @abstractmethod
    def is_listening(self, token: str) -> bool | None:
        """Whether that node's process is still there, or None if this database cannot tell."""

    @abstractmethod
    def forget_listener(self, token: str) -> None: ...

    @abstractmethod
    def oldest_transaction_age(self) -> float:
        """Seconds for which some transaction has kept dead rows from being cleared away."""

    @abstractmethod
    def is_usable(self) -> bool: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _begin(self, *, write: bool) -> None: ...

    @abstractmethod
    def _commit(self, *, wake: bool) -> None: ...

    @abstractmethod
    def _rollback(self) -> None: ...

    @abstractmethod
    def _roll_back_to_savepoint(self) -> None: ...

    def rows_of_each(self, queries: Sequence[Query]) -> list[list[Row]]:
        """Queries that do not depend on each other's results, in one round trip."""
        return [self.rows(sql, *parameters) for sql, parameters in queries]

    def rows_among(self, jobs: Collection[int], *queries: Query) -> list[list[Row]]:
        """The rows of each query, in no set order. Each has a last parameter more, `IN ?`, for the jobs."""
        parts = _tests_for(jobs)
        found = iter(self.rows_of_each([_with_test(query, *part) for query in queries for part in parts]))
        return [[row for _ in parts for row in next(found)] for _ in queries]

    def execute_among(self, jobs: Collection[int], sql: str, *parameters: object) -> None:
        for part in _tests_for(jobs):
            statement, values = _with_test((sql, parameters), *part)
            self.execute(statement, *values)
        if len(jobs) >= HEAVY:
            self.start_work()

    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Row], same: Mapping[str, object] = {}
    ) -> None:
        if rows:
            self.insert_alike(table, dict(zip(columns, zip(*rows, strict=True), strict=True)), same)

    def insert_alike(
        self, table: str, columns: Mapping[str, Sequence[Any]], same: Mapping[str, object] = {}
    ) -> None:
        """As `insert_columns`, but a column that never varies is sent once, and one of nulls not at all."""
        varying: dict[str, Sequence[Any]] = {}
        shared = dict(same)
        for name, values in columns.items():
            if not varying or values.count(values[0]) < len(values):
                varying[name] = values
            elif values[0] is not None:
                shared[name] = values[0]
        self.insert_columns(table, varying, shared)

    def value(self, sql: str, *parameters: object) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def ids(self, sql: str, *parameters: object) -> list[int]:
        """One integer column, in no set order. Fetching it as one value is several times cheaper."""
        joined = self.value(
            f"WITH found(id) AS ({sql}) SELECT CAST(json_agg(id) AS text) FROM found", *parameters
        )
        return json.loads(joined) if joined else []

    @contextmanager
    def read(self) -> Iterator[None]:
        """One snapshot. Keep it short: an open one stops old data from being cleared away."""
        try:
            self._begin(write=False)
            yield
        finally:
            self._rollback()

    @contextmanager
    def write(self) -> Iterator[None]:
        self.events.clear()
        try:
            self._begin(write=True)
            yield
            self._record_counts()
            self._commit(wake=self.wake_after_commit)
        except BaseException:
            self.known.clear()
            self._rollback()
            raise
        finally:
            self.count_changes.clear()
            self.activity.clear()
            self.wake_after_commit = False

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        before = self.count_changes.copy(), self.activity.copy(), self.events.copy(), self.wake_after_commit
        self.rows("SAVEPOINT part")
        try:
            yield
            self.rows("RELEASE part")
        except Exception:
            self.known.clear()
            self.count_changes, self.activity, self.events, self.wake_after_commit = before
            self._roll_back_to_savepoint()
            raise

    def _record_counts(self) -> None:
        if changes := [(*key, change) for key, change in self.count_changes.items() if change]:
            # A row for each connection, so that no writer ever waits for another's count.
            self._execute_for(
                """
                INSERT INTO tally (lane, state, writer, jobs)
                SELECT lane, state, pg_backend_pid(), jobs FROM ROWS(lane bigint, state text, jobs bigint) c
                WHERE true
                ON CONFLICT (lane, state, writer) DO UPDATE SET jobs = tally.jobs + excluded.jobs
                """,
                changes,
            )
        if self.activity:
            for (period, queue, state, _), (jobs, _, _) in self.activity.items():
                self.events[queue, state] += jobs if period else 0
            self._execute_for(
                """
                INSERT INTO activity (writer, period, queue, state, size, jobs, ran, waited)
                SELECT pg_backend_pid(), a.* FROM ROWS(period bigint, queue text, state text, size integer,
                    jobs bigint, ran bigint, waited bigint) a WHERE true
                ON CONFLICT (period, queue, state, size, writer) DO UPDATE
                SET jobs = activity.jobs + excluded.jobs, ran = activity.ran + excluded.ran,
                    waited = activity.waited + excluded.waited
                """,
                [(*key, *figures) for key, figures in self.activity.items()],
            )

    def _execute_for(self, sql: str, rows: Sequence[Row]) -> None:
        """For a statement whose one parameter is ROWS. A row or two cost less as plain parameters."""
        if len(rows) > _FEW_ROWS:
            self.execute(sql, rows)
        else:
            self.execute(_spelt_out(sql, len(rows)), *sum(rows, ()))


@lru_cache
def _spelt_out(sql: str, rows: int) -> str:
    def table(found: re.Match[str]) -> str:
        row = ", ".join(f"CAST(? AS {kind}) AS {name}" for _, name, kind in row_columns(found[1]))
        return f"({' UNION ALL '.join([f'SELECT {row}'] * rows)})"

    return ROWS.sub(table, sql)


def _tests_for(jobs: Collection[int]) -> list[Query]:
    spans, rest = runs.split(jobs)
    tests: list[Query] = [("BETWEEN ? AND ?", span) for span in spans]
    return tests + [("= ?", part) if len(part) == 1 else ("IN ?", (part,)) for part in in_parts(rest)]


def _with_test(query: Query, test: str, values: Sequence[object]) -> Query:
    return query[0].replace("IN ?", test), (*query[1], *values)


def in_parts(items: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """Slices small enough that no single statement runs for long."""
    return (items[start : start + size] for start in range(0, len(items), size))


def row_columns(declaration: str) -> list[tuple[int, str, str]]:
    """The position, name and type of each column in a ROWS(...) shorthand."""
    return [(at, name, kind) for at, (name, kind) in enumerate(map(str.split, declaration.split(",")))]
