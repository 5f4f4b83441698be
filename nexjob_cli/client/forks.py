"""Makes a fork wait for a moment at which the child can use a client.

A child must not inherit an open SQLite file, nor a lock that another thread holds, such as that of
a module which it is importing.
"""

# Fork hooks run newest first, and logging's takes a lock that the threads we wait for may need.
import logging  # noqa: F401
import os
import threading
from collections.abc import Callable

_lock = threading.RLock()
_changed = threading.Condition(_lock)
_holders: list[int] = []  # thread ids
_forkers: set[int] = set()
_preparations: list[Callable[[], None]] = []


class held_off:
    """A context manager. It is a class because every call of a client passes through it."""

    def __enter__(self) -> None:
        me = threading.get_ident()
        with _lock:
            while _forkers and me not in _forkers and me not in _holders:  # or busy threads would starve it
                _changed.wait()
            _holders.append(me)

    def __exit__(self, *_: object) -> None:
        with _lock:
            _holders.remove(threading.get_ident())
            if _forkers:
                _changed.notify_all()


def prepare_with(preparation: Callable[[], None]) -> None:
    """Call it before each fork, once no other thread is holding forks off."""
    _preparations.append(preparation)


def _before() -> None:
    _lock.acquire()
    _forkers.add(threading.get_ident())
    _changed.wait_for(lambda: _forkers.issuperset(_holders))
    for preparation in _preparations:
        preparation()


def _after_in_parent() -> None:
    _forkers.discard(threading.get_ident())
    _changed.notify_all()
    _lock.release()


def _after_in_child() -> None:
    global _lock, _changed
    _lock = threading.RLock()
    _changed = threading.Condition(_lock)
    _forkers.clear()
    _holders[:] = [thread for thread in _holders if thread == threading.get_ident()]


os.register_at_fork(before=_before, after_in_parent=_after_in_parent, after_in_child=_after_in_child)
