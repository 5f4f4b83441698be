"""The thread that keeps a node's lease and listens for wake-ups, on a connection of its own."""

import logging
import selectors
import threading
import time
from contextlib import closing

from nexjob_cli.daemon.doorbell import Doorbell
from nexjob_cli.model.errors import DatabaseError
from nexjob_cli.model.times import SECOND
from nexjob_cli.node.node import Node
from nexjob_cli.store import nodes
from nexjob_cli.store.connect import connect
from nexjob_cli.store.database import Database, Listener
from nexjob_cli.store.migrations import NewerDatabaseError, stored_version

log = logging.getLogger("nexjob")

_BEATS_PER_LEASE = 3
_LAPSED_AFTER = 0.6  # of the lease. The others' last beats may be a third of it older than this node's
_RETRY_PAUSE = 0.25
_CLOCK_LEAP = 1.0


class Pulse:
    def __init__(self, address: str, node: Node, doorbell: Doorbell, stopping: Doorbell) -> None:
        """Listens at once, so that nothing enqueued after the node has joined goes unnoticed."""
        self.woken = False
        self.last_beat = time.monotonic()  # when the latest beat that got through was sent
        self._steady_since = self.last_beat
        self._address = address
        self._node = node
        self._doorbell = doorbell
        self._stopping = stopping
        self._stopped = threading.Event()
        self._db = self._connect()
        self._listener = self._db.listen()
        self._skew = self._clock_skew()
        self._thread = threading.Thread(target=self._run, name="pulse", daemon=True)

    @property
    def is_lapsed(self) -> bool:
        """Whether beats have been missed, so that the lease may soon be lost, or be lost already."""
        return time.monotonic() - self.last_beat > _LAPSED_AFTER * self._node.profile.lease

    def steady_for(self) -> float:
        """For how long this node has been in touch with the database, without a break."""
        return 0.0 if self._has_had_break() else time.monotonic() - self._steady_since

    def start(self) -> None:
        self.last_beat = self._steady_since = time.monotonic()
        self._thread.start()

    def close(self) -> None:
        self._stopped.set()
        if self._thread.ident is None:
            self._hang_up()
        else:
            self._stopping.ring()
            self._thread.join(0.5)

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                if not self._db.is_usable():
                    self._db.close()
                    self._db = self._connect()
                    self._listener = self._db.listen()
                    self._wake()
                self._beat_and_listen(self._listener)
            except Exception as error:
                level = logging.DEBUG if isinstance(error, DatabaseError) else logging.ERROR
                log.log(level, "no heartbeat: %s", error)
                if isinstance(error, NewerDatabaseError):
                    self._wake()
                self._steady_since = time.monotonic() + _RETRY_PAUSE
                self._stopped.wait(_RETRY_PAUSE)
        self._hang_up()

    def _beat_and_listen(self, listener: Listener) -> None:
        with closing(selectors.DefaultSelector()) as selector:
            selector.register(listener.fileno(), selectors.EVENT_READ)
            selector.register(self._stopping.fileno(), selectors.EVENT_READ)
            while not self._stopped.is_set():
                until_beat = self.last_beat + self._node.profile.lease / _BEATS_PER_LEASE - time.monotonic()
                if until_beat <= 0:
                    self._beat()
                else:
                    selector.select(until_beat)
                    self._stopping.answer()
                if listener.woken():
                    self._wake()

    def _beat(self) -> None:
        sent = time.monotonic()
        with self._db.write():
            stored_version(self._db)
            is_member = nodes.beat(self._db, self._node.id)
        if had_break := self._has_had_break():
            self._steady_since = time.monotonic()
        self._skew = self._clock_skew()
        if is_member:
            self.last_beat = sent
        if had_break or not is_member:
            self._wake()  # the tick can claim again, or will find that the node was given up for dead
        if not is_member:
            self._stopped.wait(_RETRY_PAUSE)

    def _has_had_break(self) -> bool:
        """A suspend shows only as a leap of the clock, which ages every heartbeat at once."""
        return self.is_lapsed or abs(self._clock_skew() - self._skew) > _CLOCK_LEAP

    def _clock_skew(self) -> float:
        return time.time() + self._db.clock_offset / SECOND - time.monotonic()

    def _wake(self) -> None:
        if not self.woken:
            self.woken = True
            self._doorbell.ring()

    def _connect(self) -> Database:
        db = connect(self._address, patience=max(1.0, self._node.profile.lease / _BEATS_PER_LEASE))
        db.node_token = self._node.profile.token
        db.now()  # learns the clock's offset
        return db

    def _hang_up(self) -> None:
        self._listener.close()
        self._db.close()
