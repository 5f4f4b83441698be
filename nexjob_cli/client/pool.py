"""A client's connections, shared between threads and never carried across a fork."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

from nexjob_cli.model.address import is_postgres
from nexjob_cli.store.connect import Clock, connect, connect_if_set_up, empty_stand_in
from nexjob_cli.store.database import Database, Row

_MOST_IDLE = 8

_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()
_state = threading.Condition()


class Pool:
    def __init__(self, address: str, clock: Clock | None = None) -> None:
        self._address = address
        self._clock = clock
        self._idle: list[Database] = []
        self._borrowers: list[int] = []  # thread ids
        with _state:
            _pools.add(self)
        weakref.finalize(self, _close_all, self._idle)

    @contextmanager
    def connection(self, *, create: bool) -> Iterator[Database]:
        """Unless `create`, a database that does not exist yet reads as an empty one."""
        with _state:
            db = self._idle.pop() if self._idle else None
            self._borrowers.append(threading.get_ident())
        stand_in = None
        try:
            if db is not None and not db.is_usable():
                db.close()
                db = None
            if db is None:
                db = (connect if create else connect_if_set_up)(self._address, clock=self._clock)
            if db is None:
                stand_in = empty_stand_in(self._address, clock=self._clock)
                yield stand_in
            else:
                yield db
        finally:
            with _state:
                if db is not None and len(self._idle) < _MOST_IDLE:
                    self._idle.append(db)
                elif unwanted := db or stand_in:
                    unwanted.close()
                self._borrowers.remove(threading.get_ident())
                _state.notify_all()

    @contextmanager
    def reading(self) -> Iterator[Database]:
        with self.connection(create=False) as db, db.read():
            yield db

    @contextmanager
    def writing(self, *, create: bool = True) -> Iterator[Database]:
        with self.connection(create=create) as db, db.write():
            yield db

    def rows(self, sql: str, *parameters: object) -> list[Row]:
        with self.connection(create=False) as db:
            return db.rows(sql, *parameters)

    def now(self) -> int:
        with self.connection(create=False) as db:
            return db.now()

    def close(self) -> None:
        with _state:
            _close_all(self._idle)

    def _is_safe_to_fork(self) -> bool:
        """A child must not inherit an open SQLite file. A Postgres connection it simply never touches."""
        return is_postgres(self._address) or set(self._borrowers) <= {threading.get_ident()}


def _close_all(connections: list[Database]) -> None:
    while connections:
        connections.pop().close()


def _before_fork() -> None:
    _state.acquire()
    _state.wait_for(lambda: all(pool._is_safe_to_fork() for pool in _pools))
    for pool in _pools:
        pool.close()


def _after_fork_in_child() -> None:
    global _state
    _state = threading.Condition()
    for pool in _pools:
        pool._borrowers[:] = [thread for thread in pool._borrowers if thread == threading.get_ident()]


os.register_at_fork(
    before=_before_fork, after_in_parent=lambda: _state.release(), after_in_child=_after_fork_in_child
)
