"""Waiting for descriptors and times, and writing without ever blocking."""

import math
import os
import select
import socket
from array import array
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic

_NAP_MS = 1
_LONGEST_WAIT = 86400.0  # epoll counts milliseconds in 32 bits


class Timer:
    """Rings once, at the earliest time that it was asked for. Its callback works out what is due."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self.callback = callback
        self.at = math.inf

    def ring_by(self, at: float) -> None:
        if at < self.at:
            self.at = at


class Loop:
    def __init__(self) -> None:
        self._epoll = select.epoll()
        self._callbacks: dict[int, Callable[[], None]] = {}
        self._timers: list[Timer] = []
        self._guests: list[int] = []
        self._guest_poll = select.poll()

    def timer(self, callback: Callable[[], None]) -> Timer:
        self._timers.append(Timer(callback))
        return self._timers[-1]

    def add(self, fd: int, callback: Callable[[], None], events: int = select.EPOLLIN) -> None:
        self._epoll.register(fd, events)
        self._callbacks[fd] = callback

    def remove(self, fd: int) -> None:
        if self._callbacks.pop(fd, None):
            self._epoll.unregister(fd)

    def add_guest(self, fd: int, callback: Callable[[], None]) -> None:
        """A descriptor of the executor's owner. These cut a nap short."""
        self.add(fd, callback)
        self._guests.append(fd)
        self._guest_poll.register(fd, select.POLLIN)

    def dismiss_guests(self) -> None:
        for fd in self._guests:
            with suppress(OSError):  # its owner may have closed it
                self.remove(fd)
        self._guests.clear()
        self._guest_poll = select.poll()

    def run_once(self, timeout: float | None, nap: bool = False) -> None:
        """With `nap`, lets events pile up for a moment first, so that one pass handles many."""
        until = min(timer.at for timer in self._timers)
        if timeout is not None:
            until = min(until, monotonic() + timeout)
        if nap and until > monotonic():
            self._guest_poll.poll(_NAP_MS)
        for fd, _ in self._epoll.poll(min(_LONGEST_WAIT, max(0.0, until - monotonic())), 256):
            if callback := self._callbacks.get(fd):
                callback()
        now = monotonic()
        for timer in self._timers:
            if timer.at <= now:
                timer.at = math.inf
                timer.callback()

    def close(self) -> None:
        self._epoll.close()


class Outbox:
    """Sends on a stream socket, keeping what does not fit until it does."""

    def __init__(self, loop: Loop, channel: socket.socket) -> None:
        self._loop = loop
        self._channel = channel
        self._unsent: deque[tuple[memoryview, Sequence[int]]] = deque()
        self._watched: int | None = None

    def send(self, data: bytes, fds: Sequence[int] = ()) -> None:
        """Takes over `fds`, and closes them once they are sent."""
        self._unsent.append((memoryview(data), fds))
        if self._watched is None:
            self._flush()

    def close(self) -> None:
        self._discard()
        self._channel.close()

    def _flush(self) -> None:
        while self._unsent:
            data, fds = self._unsent[0]
            rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array("i", fds))] if fds else []
            try:
                sent = self._channel.sendmsg([data], rights, socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL)
            except BlockingIOError:
                if self._watched is None:
                    self._watched = os.dup(self._channel.fileno())  # the original may be watched for reading
                    self._loop.add(self._watched, self._flush, select.EPOLLOUT)
                return
            except ConnectionError:  # the reader's death is noticed elsewhere
                break
            for fd in fds:
                os.close(fd)
            if sent < len(data):
                self._unsent[0] = (data[sent:], ())
            else:
                self._unsent.popleft()
        self._discard()

    def _discard(self) -> None:
        while self._unsent:
            for fd in self._unsent.pop()[1]:
                os.close(fd)
        if self._watched is not None:
            self._loop.remove(self._watched)
            os.close(self._watched)
            self._watched = None
