"""The stages of stopping: let jobs finish, interrupt the rest, record what happened."""

import logging
from time import monotonic

from nexjob_cli.daemon.systemd import Notifier
from nexjob_cli.execution.executor import Executor
from nexjob_cli.model.durations import format_duration

log = logging.getLogger("nexjob")

_GRACE_WHEN_HURRIED = 1.0
_LEAST_TIME_TO_RECORD = 3.0
_WHY = "the daemon was stopped before it finished"


class Shutdown:
    def __init__(self, executor: Executor, notifier: Notifier, timeout: float) -> None:
        self._executor = executor
        self._ends_at = monotonic() + timeout
        self._interrupted = self._hurried = False
        self._empty_since: float | None = None
        executor.release_waiting()
        running = executor.running
        status = "stopping"
        if running:
            status += f": waiting up to {format_duration(timeout)} for {len(running)} running"
            log.info("%s; signal again to interrupt them now", status)
        kill_after = max((attempt.task.policy.kill_after for attempt in running), default=0)
        notifier.stopping(status, timeout + kill_after + 5 * _LEAST_TIME_TO_RECORD)

    @property
    def due_at(self) -> float:
        if self._empty_since is not None:
            return monotonic() + 0.1
        return float("inf") if self._interrupted else self._ends_at

    def advance(self, *, hurry: bool) -> None:
        if hurry and not self._hurried:
            self._hurried, self._ends_at = True, monotonic()
            self._interrupt(_GRACE_WHEN_HURRIED)
        elif monotonic() >= self._ends_at and not self._interrupted:
            self._interrupt(None)
        if not self._executor.held and self._empty_since is None:
            self._empty_since = monotonic()

    def is_out_of_time(self, *, has_outcomes: bool) -> bool:
        """Whether to stop waiting for a database that does not answer."""
        if self._empty_since is None:
            return False
        return monotonic() > max(
            self._empty_since + _LEAST_TIME_TO_RECORD, self._ends_at if has_outcomes else 0
        )

    def _interrupt(self, grace: float | None) -> None:
        self._interrupted = True
        self._executor.stop([attempt.job for attempt in self._executor.running], "interrupted", _WHY, grace)
