"""The supervisor's end of a launcher process."""

import os
import resource
import socket
import subprocess
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from time import monotonic
from typing import Any, Protocol

from nexjob_cli import runner
from nexjob_cli.execution.environment import Credentials
from nexjob_cli.execution.loop import Loop, Outbox
from nexjob_cli.model.attempt import OutcomeKind
from nexjob_cli.runner import wire

# Loads the runner through an open descriptor of its folder. That puts nothing else of nexjob's on the
# job's path, and works for a user who may not walk the folders above it.
_BOOT = """\
import sys
if sys.version_info < (3, 10): sys.exit("nexjob needs Python 3.10 or later")
if sys.path[0] == "": del sys.path[0]
package = sys.modules["nexjob_runner"] = type(sys)("nexjob_runner")
package.__path__ = ["/proc/self/fd/" + sys.argv[2]]
from nexjob_runner.launcher import main
main(int(sys.argv[1]), int(sys.argv[2]))"""
# As they were before `raise_open_file_limit`, which is how jobs get them.
_OPEN_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)


def raise_open_file_limit() -> None:
    """Each worker takes four descriptors, and the usual soft limit is 1,024."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


class Listener(Protocol):
    """Hears what became of one request for a process."""

    def on_born(self, pid: int, at: int) -> None: ...

    def on_refused(self, step: int, reason: str) -> None: ...

    def on_exit(self, code: int, at: int) -> None: ...

    def on_orphaned(self, kind: OutcomeKind, error: str) -> None: ...


class Launcher:
    def __init__(
        self,
        loop: Loop,
        interpreter: Sequence[str],
        *,
        env: dict[str, str],
        on_end: Callable[["Launcher"], None],
        cwd: str = "/",
        credentials: Credentials | None = None,
        pool: tuple[Any, ...] | None = None,
    ) -> None:
        """`pool` holds the arguments of the runner's Worker, for a launcher that forks those."""
        self._loop = loop
        self._python = interpreter[0]
        self._on_end = on_end
        self._unread = b""
        self._is_ready = False
        self.listeners: dict[int, Listener] = {}
        self.is_open = True  # to new requests
        self.has_ended = False
        self.used_at = monotonic()
        with ExitStack() as always, ExitStack() as on_failure:
            self._channel, theirs = socket.socketpair()
            always.enter_context(theirs)
            on_failure.enter_context(self._channel)
            package = os.open(runner.__path__[0], os.O_PATH)
            always.callback(os.close, package)
            self._complaints = os.memfd_create("nexjob-launcher")
            on_failure.callback(os.close, self._complaints)
            uid, gid, groups = credentials or (None, None, None)
            self._process = subprocess.Popen(
                [*interpreter, "-c", _BOOT, str(theirs.fileno()), str(package)],
                stdin=subprocess.DEVNULL,
                stdout=self._complaints,
                stderr=self._complaints,
                pass_fds=(theirs.fileno(), package),
                env=env,
                cwd=cwd,
                user=uid,
                group=gid,
                extra_groups=groups,
                start_new_session=True,  # so that a terminal's Ctrl-C reaches only the daemon
            )
            on_failure.pop_all()
        self.pid = self._process.pid
        self._outbox = Outbox(loop, self._channel)
        self._outbox.send(wire.pack((_OPEN_FILES, pool)))
        loop.add(self._channel.fileno(), self._read)

    def request(self, listener: Listener, message: tuple[Any, ...], fds: Sequence[int]) -> None:
        """`message` starts with the request and a serial number. Takes over `fds`."""
        self.listeners[message[1]] = listener
        self.used_at = monotonic()
        self._outbox.send(wire.pack(message), fds)

    def retire(self) -> None:
        """It exits once all that it started has, including what jobs left in the background."""
        if self.is_open:
            self.is_open = False
            self._outbox.send(wire.pack((wire.RETIRE, 0)))

    def hang_up(self) -> None:
        """It kills all that it started, and exits."""
        self.is_open = False
        self._channel.shutdown(socket.SHUT_WR)

    def kill(self) -> None:
        self._process.kill()

    def _read(self) -> None:
        try:
            data = self._channel.recv(16384, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        except ConnectionError:
            data = b""
        if not data:
            return self.end()
        data = self._unread + data
        whole = len(data) - len(data) % wire.NOTICE.size
        self._unread = data[whole:]
        for kind, serial, value, at in wire.NOTICE.iter_unpack(data[:whole]):
            if kind == wire.READY:
                self._is_ready = True
            elif serial not in self.listeners:
                continue
            elif kind == wire.BORN:
                self.listeners[serial].on_born(value, at)
            elif kind == wire.EXITED:
                self.listeners.pop(serial).on_exit(value, at)
            else:
                self.listeners.pop(serial).on_refused(kind, os.strerror(value))

    def end(self) -> None:
        self.is_open, self.has_ended = False, True
        self._loop.remove(self._channel.fileno())
        self._outbox.close()
        self._process.kill()
        code = self._process.wait()
        complaints = os.pread(self._complaints, 65536, 0).decode(errors="replace").strip()
        os.close(self._complaints)
        self._on_end(self)
        for listener in self.listeners.values():
            if self._is_ready or (code < 0 and not complaints):
                listener.on_orphaned("interrupted", "the launcher process that started the job died")
            else:
                reason = complaints.rpartition("\n")[2] or f"it exited with code {code}"
                listener.on_orphaned("failed", f"cannot run jobs under {self._python}: {reason}")
        self.listeners.clear()
