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
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
Row = tuple[Any, ...]

ROWS = re.compile(r"ROWS\(([^)]*)\)")
PATIENCE = 60.0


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
    returns_joined_rows = False  # whether UPDATE ... FROM can return columns of the other table
    clock_offset = 0  # the database's clock less this machine's

    def __init__(self) -> None:
        # Small rows that never change, by table. Forgotten on a rollback, which may have undone some.
        self.known: dict[str, dict[Any, Any]] = defaultdict(dict)
        self.count_changes: dict[tuple[int, str], int] = defaultdict(int)  # by lane and state
        self.activity: dict[tuple[int, str, str, int], tuple[int, int, int]] = {}  # see activity.py
        self.events = Counter[tuple[str, str]]()  # by queue, the jobs that the latest write enqueued or ended
        self.wake_after_commit = False

    @abstractmethod
    def rows(self, sql: str, *parameters: object) -> list[Row]: ...

    @abstractmethod
    def execute(self, sql: str, *parameters: object) -> None:
        """Run a statement whose result is not needed. It may be sent, and fail, with the next one."""

    @abstractmethod
    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Row], same: Mapping[str, object] = {}
    ) -> None:
        """Insert in bulk. `same` has the columns whose value every row shares."""

    @abstractmethod
    def new_job_ids(self, count: int) -> Sequence[int]: ...

    @abstractmethod
    def now(self) -> int: ...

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
            self.execute(
                """
                INSERT INTO tally (lane, state, writer, jobs)
                SELECT lane, state, pg_backend_pid(), jobs FROM ROWS(lane bigint, state text, jobs bigint) c
                WHERE true
                ON CONFLICT (lane, state, writer) DO UPDATE SET jobs = tally.jobs + excluded.jobs
                """,
                changes,
            )
        for (period, queue, state, _), (jobs, _, _) in self.activity.items():
            self.events[queue, state] += jobs if period else 0
        if self.activity:
            self.execute(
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


def in_parts(items: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """Slices small enough that no single statement runs for long."""
    return (items[start : start + size] for start in range(0, len(items), size))


def row_columns(declaration: str) -> list[tuple[int, str, str]]:
    """The position, name and type of each column in a ROWS(...) shorthand."""
    return [(at, name, kind) for at, (name, kind) in enumerate(map(str.split, declaration.split(",")))]
