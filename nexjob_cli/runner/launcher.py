"""The small single-threaded parent of jobs. It runs no user code.

It spawns commands or forks workers, reaps all that descends from them, and kills it all when the
supervisor's socket closes.
"""

from __future__ import annotations

import errno
import gc
import os
import resource
import select
import signal
import socket
import time
from contextlib import suppress

from . import wire
from .processes import kill_family
from .spawn import Refusal, spawn

TYPE_CHECKING = False  # the launcher of commands does without `typing`
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_QUIET_MS = 5  # a process that ends within this is reported once, which wakes the supervisor once
_FD_SPACE = socket.CMSG_SPACE(3 * 4)


def main(channel_fd: int, package_fd: int) -> None:
    _reset_signals()
    open_files, pool = wire.receive(channel_fd)
    resource.setrlimit(resource.RLIMIT_NOFILE, open_files)
    worker = None
    if pool:
        from .worker import Worker

        worker = Worker(*pool)
    os.close(package_fd)
    launcher = Launcher(channel_fd)
    gc.freeze()  # or a collection in a worker would copy every page that it shares
    assignment = launcher.serve()
    assert worker
    worker.serve(*assignment)


class Launcher:
    def __init__(self, channel_fd: int) -> None:
        os.set_inheritable(channel_fd, False)
        self._channel = socket.socket(fileno=channel_fd)
        self._serials: dict[int, int] = {}
        self._unannounced: dict[int, tuple[float, bytes]] = {}
        self._is_retiring = False
        self._prctl = _load_prctl()
        self._prctl(_PR_SET_CHILD_SUBREAPER, 1)  # orphans come here, so they are reaped and can be found
        self._wake, self._waker = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(self._waker, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self) -> tuple[bytes, int, int]:
        """Returns only in a forked worker, with its mark and the descriptors of its orders and tickets."""
        events = select.poll()
        events.register(self._wake, select.POLLIN)
        events.register(self._channel, select.POLLIN)
        with suppress(EOFError, ConnectionError):
            self._notify(wire.READY, 0, 0)
            while True:
                for fd, _ in events.poll(_QUIET_MS if self._unannounced else None):
                    if fd == self._wake:
                        os.read(fd, 4096)
                        self._reap()
                    elif assignment := self._obey():
                        return assignment
                if self._unannounced:
                    self._announce()
        own = os.getpid()
        kill_family(lambda process: process.parent == own)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        os._exit(0)

    def _obey(self) -> tuple[bytes, int, int] | None:
        start, ancillary, _, _ = self._channel.recvmsg(wire.LENGTH.size, _FD_SPACE, socket.MSG_CMSG_CLOEXEC)
        fds = [fd for _, _, data in ancillary for fd in memoryview(data).cast("i")]
        request, serial, *details = wire.receive(self._channel.fileno(), start)
        if request == wire.RETIRE:
            self._is_retiring = True
            self._reap()
            return None
        began = time.time_ns() // 1000
        try:
            pid = spawn(fds, *details) if request == wire.SPAWN else os.fork()
        except Refusal as refusal:
            self._notify(refusal.step, serial, refusal.number)
        except OSError as error:
            self._notify(wire.NO_PROGRAM, serial, error.errno or errno.EIO)
        else:
            if not pid:
                return self._become_worker(fds, *details)
            self._serials[pid] = serial
            self._unannounced[pid] = (time.monotonic(), wire.NOTICE.pack(wire.BORN, serial, pid, began))
        for fd in fds:
            os.close(fd)
        return None

    def _become_worker(self, fds: list[int], tree: str, mark: bytes) -> tuple[bytes, int, int]:
        output, orders, tickets = fds
        os.setsid()
        self._prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self._channel.close()
        os.dup2(output, 1)
        os.dup2(output, 2)
        for fd in (output, self._wake, self._waker):
            os.close(fd)
        os.environ[wire.TREE_VARIABLE] = tree
        return mark, orders, tickets

    def _reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if serial := self._serials.pop(ended[0], 0):
                    code = os.waitstatus_to_exitcode(ended[1])
                    _, birth = self._unannounced.pop(ended[0], (0.0, b""))
                    death = wire.NOTICE.pack(wire.EXITED, serial, code, time.time_ns() // 1000)
                    self._channel.sendall(birth + death)
        except ChildProcessError:
            if self._is_retiring:
                os._exit(0)

    def _announce(self) -> None:
        due = time.monotonic() - _QUIET_MS / 1000
        for pid, (at, birth) in list(self._unannounced.items()):
            if at <= due:
                del self._unannounced[pid]
                self._channel.sendall(birth)

    def _notify(self, kind: int, serial: int, value: int) -> None:
        self._channel.sendall(wire.NOTICE.pack(kind, serial, value, 0))


def _reset_signals() -> None:
    """Undoes what the daemon inherited (from nohup, say), leaving what any fresh Python has."""
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)


def _load_prctl() -> Callable[[int, int], Any]:
    try:
        import ctypes
    except ImportError:  # a job's interpreter may have been built without it
        return lambda option, value: None
    prctl = ctypes.CDLL(None).prctl
    return lambda option, value: prctl(option, ctypes.c_ulong(value), 0, 0, 0)
