"""Holding running attempts to their `timeout` and `max_memory`."""

from time import monotonic

from nexjob_cli.execution.child import Child
from nexjob_cli.execution.loop import Loop
from nexjob_cli.execution.stopper import Stopper
from nexjob_cli.model.attempt import Attempt, OutcomeKind, Task
from nexjob_cli.runner.processes import living

MEMORY_INTERVAL = 0.1
_MEMORY_SHARE = 0.05  # of the supervisor's time, on a machine with very many processes


class Guard:
    def __init__(self, loop: Loop, busy: set[Child], stopper: Stopper) -> None:
        self._busy = busy
        self._stopper = stopper
        self._clock = loop.timer(self._check_times)
        self._scales = loop.timer(self._check_memory)

    def watch(self, child: Child, task: Task) -> None:
        if task.policy.timeout is not None:
            self._clock.ring_by(child.since + task.policy.timeout)
        if task.launch.max_memory is not None:
            self._scales.ring_by(child.since + MEMORY_INTERVAL)

    def _attempts(self) -> list[tuple[Child, Attempt]]:
        return [(child, child.running) for child in self._busy if child.running and not child.ending]

    def _check_times(self) -> None:
        for child, attempt in self._attempts():
            if (timeout := attempt.task.policy.timeout) is None:
                continue
            if monotonic() < child.since + timeout:
                self._clock.ring_by(child.since + timeout)
            else:
                where = "" if child.started_at else ", before its code had loaded"
                self._stop(child, attempt, "timed_out", f"timed out after {timeout:g}s{where}", None)

    def _check_memory(self) -> None:
        began = monotonic()
        limited = [
            (c, a, limit) for c, a in self._attempts() if (limit := a.task.launch.max_memory) is not None
        ]
        if not limited:
            return
        everyone = living()
        for child, attempt, limit in limited:
            members = child.members(everyone)
            # Resident sizes count shared pages many times over, but are far cheaper to read.
            if sum(member.resident for member in members) > limit:
                used = sum(member.proportional_memory() for member in members)
                if used > limit:
                    error = (
                        f"used {used / 2**20:.0f} MiB of memory, over its max_memory of {limit / 2**20:g} MiB"
                    )
                    self._stop(child, attempt, "failed", error, 0.0)
        self._scales.ring_by(began + max(MEMORY_INTERVAL, (monotonic() - began) / _MEMORY_SHARE))

    def _stop(
        self, child: Child, attempt: Attempt, kind: OutcomeKind, error: str, grace: float | None
    ) -> None:
        child.recall(keep_running=True)
        if child.running is attempt:
            self._stopper.stop(child, kind, error, grace)
