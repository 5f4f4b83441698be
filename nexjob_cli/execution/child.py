"""What a command's process and a worker have in common, as the supervisor sees them."""

import fcntl
import os
import signal
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from time import monotonic
from typing import TYPE_CHECKING

from nexjob_cli.execution.environment import Credentials
from nexjob_cli.execution.launcher import Launcher
from nexjob_cli.execution.news import wall_clock
from nexjob_cli.model.attempt import Attempt, Outcome, OutcomeKind
from nexjob_cli.runner.processes import Process, family
from nexjob_cli.runner.wire import TREE_VARIABLE

if TYPE_CHECKING:
    from nexjob_cli.execution.site import Site

_PIPE_SIZE = 65536


@dataclass(slots=True)
class Ending:
    """Why an attempt's processes are being stopped, and how far that has got."""

    kind: OutcomeKind
    error: str
    kill_at: float
    signalled_at: int = 0  # by the wall clock, like the times of an outcome
    was_too_late: bool = False  # the main process had ended by itself
    outcome: Outcome | None = None  # what the job itself said in the meantime
    seen: set[tuple[int, int]] = field(default_factory=set)


class Child(ABC):
    def __init__(self, site: "Site", launcher: Launcher) -> None:
        self.site = site
        self.launcher = launcher
        self.serial = next(site.serials)
        self.tree = f"{site.environment.token}.{self.serial}"
        self.pid = 0
        self.born_at = 0
        self.has_exited = False
        self.exit_code: int | None = None
        self.running: Attempt | None = None
        self.since = 0.0  # when `running` got its turn
        self.started_at = 0  # the same by the wall clock; 0 until its own code may have begun
        self.ending: Ending | None = None
        self._output: int | None = None

    @abstractmethod
    def recall(self, keep_running: bool) -> None:
        """Takes back what has not started, and catches up with what has finished."""

    @abstractmethod
    def _on_output(self, data: bytes) -> None: ...

    @abstractmethod
    def _on_over(self) -> None:
        """Its last attempt has an outcome."""

    def on_born(self, pid: int, at: int) -> None:
        self.pid, self.born_at = pid, at
        if self.ending:
            self.site.stopper.sweep_soon()

    def on_orphaned(self, kind: OutcomeKind, error: str) -> None:
        self.has_exited = True
        self.recall(keep_running=kind == "failed" or self.ending is not None)
        self.site.stopper.stop(self, kind, error, 0.0)

    def members(self, everyone: list[Process]) -> list[Process]:
        """Its session, what descends from that, and the orphans that carry its mark."""
        seen = self.ending.seen if self.ending else ()
        is_reused = (
            self.has_exited and not self.launcher.has_ended and any(p.pid == self.pid for p in everyone)
        )
        pid = self.pid if self.pid and not is_reused else -1

        def is_member(process: Process) -> bool:
            if pid in (process.pid, process.session) or process.identity in seen:
                return True
            # Orphans go to the launcher, for as long as it lives.
            is_orphan = self.launcher.has_ended or process.parent == self.launcher.pid
            return is_orphan and process.has_variable(TREE_VARIABLE, self.tree)

        # Until a new process has made its own session, its family would take in the launcher's.
        return family([p for p in everyone if p.session != self.launcher.pid or p.pid == pid], is_member)

    def conclude(self, ending: Ending) -> None:
        """Reports the attempt that was stopped, now that all of its processes are gone."""
        self.read_all()
        if self.running:
            own = ending.outcome
            if (
                own
                and own.kind == "succeeded"
                and (ending.was_too_late or own.finished_at < ending.signalled_at)
            ):
                self.site.news.finish(own)
            else:
                outcome = Outcome(
                    self.running, ending.kind, self.started_at, wall_clock(), error=ending.error
                )
                outcome.exit_code = self.exit_code
                self.site.news.finish(outcome)
        self._vacate()
        self._on_over()

    def read(self, size: int = _PIPE_SIZE) -> None:
        if self._output is None:
            return
        try:
            data = os.read(self._output, size)
        except BlockingIOError:
            return
        if data:
            self._on_output(data)
        else:
            self.close_output()

    def read_all(self) -> None:
        """All that has been written so far, which is one pipeful, however fast a leftover is writing."""
        if self._output is not None:
            self.read(fcntl.fcntl(self._output, fcntl.F_GETPIPE_SZ))

    def close_output(self) -> None:
        if self._output is not None:
            self.site.loop.remove(self._output)
            os.close(self._output)
            self._output = None
            self.site.readers.discard(self)

    def _open_output(self, credentials: Credentials | None) -> int:
        """Returns the writing end. The pipe is read to its end, so that leftovers never get SIGPIPE."""
        self._output, writer = os.pipe()
        os.set_blocking(self._output, False)
        if credentials:
            os.fchown(writer, credentials.uid, credentials.gid)  # or `>/dev/stderr` is refused
        self.site.readers.add(self)
        return writer

    def _follow_output(self) -> None:
        if self._output is not None:
            self.site.loop.add(self._output, self.read)

    def _turn_to(self, attempt: Attempt) -> None:
        self.running = attempt
        self.since = monotonic()
        self.site.busy.add(self)
        if not attempt.task.spare:
            self.site.seated.add(self)
        self.site.guard.watch(self, attempt.task)

    def _vacate(self) -> None:
        self.running = None
        self.site.busy.discard(self)
        self.site.seated.discard(self)

    def _refuse(self, error: str) -> None:
        """No process was made."""
        self.has_exited = True
        self.site.stopper.stop(self, "failed", error, 0.0)


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    return f"killed by {name}" + (", perhaps for lack of memory" if -code == signal.SIGKILL else "")
