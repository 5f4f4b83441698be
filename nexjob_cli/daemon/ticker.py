"""The thread that talks to the database, so that the main loop never waits for it."""

import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue
from time import monotonic
from typing import Generic, TypeVar

from nexjob_cli.daemon.doorbell import Doorbell
from nexjob_cli.store.connect import connect
from nexjob_cli.store.database import Database

T = TypeVar("T")

_LONGEST_PATIENCE = 120.0


class Ticker(Generic[T]):
    """Runs one call at a time, on a connection that it replaces when it breaks."""

    def __init__(self, db: Database, address: str, doorbell: Doorbell) -> None:
        self.is_busy = False
        self._db = db
        self._was_connected = True
        self._address = address
        self._doorbell = doorbell
        self._calls: SimpleQueue[Callable[[Database], T] | None] = SimpleQueue()
        self._results: SimpleQueue[T | Exception] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="ticker", daemon=True)
        self._thread.start()

    def start(self, call: Callable[[Database], T]) -> None:
        self.is_busy = True
        self._calls.put(call)

    def collect(self) -> T | Exception | None:
        try:
            result = self._results.get_nowait()
        except Empty:
            return None
        self.is_busy = False
        return result

    def close(self) -> None:
        self._calls.put(None)
        self._thread.join(0 if self.is_busy else 2)

    def _serve(self) -> None:
        patience = self._db.patience
        while call := self._calls.get():
            began = monotonic()
            try:
                self._results.put(call(self._connection(patience)))
                self._db.patience = patience
            except Exception as error:
                if self._was_connected and monotonic() - began > self._db.patience / 2:
                    # In case it was honest work that took so long.
                    self._db.patience = min(_LONGEST_PATIENCE, self._db.patience * 1.25)
                self._results.put(error)
            self._doorbell.ring()
        self._db.close()

    def _connection(self, patience: float) -> Database:
        if not self._db.is_usable():
            self._was_connected = False
            self._db.close()
            old, self._db = self._db, connect(self._address, patience=patience)
            self._db.node_token, self._db.patience = old.node_token, old.patience
        self._was_connected = True
        return self._db
