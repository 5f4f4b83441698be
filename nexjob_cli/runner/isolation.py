"""Running each attempt in a fork of a worker that has loaded the job, but never runs it itself."""

from __future__ import annotations

import fcntl
import gc
import io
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
        self._logs: list[io.IOBase] = []  # files that modules keep open, which a fork's exit would not flush
        self.can_fork = True

    def inspect(self) -> None:
        """After loading code. A fork would lose its threads, and share its connections and file offsets."""
        opened = _descriptors() - self._own_descriptors
        self.can_fork = all(map(_is_log, opened)) and len(os.listdir("/proc/self/task")) == 1
        if opened and self.can_fork:
            self._logs += [each for each in gc.get_objects() if type(each) is io.TextIOWrapper]
            self._logs += [each for each in gc.get_objects() if type(each) is io.BufferedWriter]
            self._flush_logs()
        gc.freeze()

    def run(self, attempt: Callable[[], None]) -> None:
        """If the fork dies before it answers, this process dies the same way, for the supervisor to see."""
        self._has_answered[0] = 0
        pid = os.fork()
        if not pid:
            try:
                attempt()
                self._has_answered[0] = 1
                if self._logs:
                    self._flush_logs()
            finally:
                os._exit(0 if self._has_answered[0] else 1)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if not self._has_answered[0]:
            die(code)

    def _flush_logs(self) -> None:
        for log in self._logs:
            with suppress(OSError, ValueError):
                log.flush()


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
