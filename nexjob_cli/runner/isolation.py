"""Running each attempt in a fork of a worker that has loaded the job, but never runs it itself."""

from __future__ import annotations

import fcntl
import gc
import mmap
import os
import resource
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn


class Isolation:
    def __init__(self) -> None:
        self._own_descriptors = _descriptors()
        self._has_answered = mmap.mmap(-1, 1)  # shared with each fork
        self.can_fork = True

    def inspect(self) -> None:
        """After loading code. A fork would lose its threads, and share its connections and file offsets."""
        shared = [fd for fd in _descriptors() - self._own_descriptors if not _is_log(fd)]
        self.can_fork = not shared and len(os.listdir("/proc/self/task")) == 1
        gc.freeze()

    def run(self, attempt: Callable[[], None]) -> None:
        """If the fork dies before it answers, this process dies the same way, for the supervisor to see."""
        self._has_answered[0] = 0
        pid = os.fork()
        if not pid:
            try:
                attempt()
                self._has_answered[0] = 1
            finally:
                os._exit(0 if self._has_answered[0] else 1)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if not self._has_answered[0]:
            die(code)


def die(exit_code: int) -> NoReturn:
    """Ends this process at once with that code, which is negative for a signal."""
    if exit_code < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-exit_code, signal.SIG_DFL)
        os.kill(os.getpid(), -exit_code)
    os._exit(exit_code)


def _descriptors() -> set[int]:
    names = os.listdir("/proc/self/fd")
    return {int(name) for name in names if os.path.lexists(f"/proc/self/fd/{name}")}  # not the listing's own


def _is_log(fd: int) -> bool:
    return bool(fcntl.fcntl(fd, fcntl.F_GETFL) & os.O_APPEND)
