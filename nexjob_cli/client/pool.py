"""A client's connections, shared between threads and never carried across a fork."""

import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext

from nexjob_cli.client import forks
from nexjob_cli.model.address import is_postgres
from nexjob_cli.store.connect import Clock, connect, connect_if_set_up, empty_stand_in
from nexjob_cli.store.database import Database, Row

_MOST_IDLE = 8

_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()


class Pool:
    def __init__(self, address: str, clock: Clock | None = None) -> None:
        self._address = address
        self._clock = clock
        self._idle: list[Database] = []
        # A write to Postgres may be waiting for a transaction of the very thread that forks.
        # The child never touches a connection that was in use.
        is_remote = is_postgres(address)
        self._in_use = nullcontext() if is_remote else forks.held_off()
        self._changing_hands = forks.held_off() if is_remote else nullcontext()
        with forks.held_off():
            _pools.add(self)
        weakref.finalize(self, _close_all, self._idle)

    @contextmanager
    def connection(self, *, create: bool) -> Iterator[Database]:
        """Unless `create`, a database that does not exist yet reads as an empty one."""
        with self._in_use:
            db = self._take(create)
            if db is None:
                with forks.held_off(), closing(empty_stand_in(self._address, clock=self._clock)) as stand_in:
                    yield stand_in
                return
            try:
                yield db
            finally:
                self._give_back(db)

    @contextmanager
    def reading(self) -> Iterator[Database]:
        with forks.held_off(), self.connection(create=False) as db, db.read():
            yield db

    @contextmanager
    def writing(self, *, create: bool = True) -> Iterator[Database]:
        with self.connection(create=create) as db, db.write():
            yield db

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self.connection(create=False) as db:
            return db.rows(sql, *parameters)

    def now(self) -> int:
        if (idle := self._idle[-1:]) and (now := idle[0].now_if_known()) is not None:
            return now
        with self.connection(create=False) as db:
            return db.now()

    def close(self) -> None:
        with forks.held_off():
            _close_all(self._idle)

    def _take(self, create: bool) -> Database | None:
        with self._changing_hands:
            while db := _pop(self._idle):
                if db.is_usable():
                    return db
                db.close()
            return (connect if create else connect_if_set_up)(self._address, clock=self._clock)

    def _give_back(self, db: Database) -> None:
        with self._changing_hands:
            if len(self._idle) < _MOST_IDLE:
                self._idle.append(db)
            else:
                db.close()


def _pop(connections: list[Database]) -> Database | None:
    try:
        return connections.pop()
    except IndexError:  # another thread may take the last one at any moment
        return None


def _close_all(connections: list[Database]) -> None:
    while db := _pop(connections):
        db.close()


def _close_every_pool() -> None:
    for pool in _pools:
        pool.close()


forks.prepare_with(_close_every_pool)
