"""Ending all of an attempt's processes: TERM, then KILL, then a wait until none is left."""

import signal
from time import monotonic

from nexjob_cli.execution.child import Child, Ending
from nexjob_cli.execution.loop import Loop
from nexjob_cli.execution.news import wall_clock
from nexjob_cli.model.attempt import OutcomeKind
from nexjob_cli.runner.processes import Process, living, send_signal

_FIRST_PAUSE = 0.004
_LONGEST_PAUSE = 0.1
_LAUNCHER_PATIENCE = 5.0


class Stopper:
    def __init__(self, loop: Loop) -> None:
        self.endings: dict[Child, Ending] = {}
        self._timer = loop.timer(self.sweep)
        self._pause = _FIRST_PAUSE

    def stop(self, child: Child, kind: OutcomeKind, error: str, grace: float | None = None) -> None:
        """The first reason stands, except that a cancel replaces any other, which could lead to a retry."""
        if grace is None:
            grace = child.running.task.policy.kill_after if child.running else 0.0
        kill_at = monotonic() + grace
        if child.ending is None:
            child.ending = self.endings[child] = Ending(kind, error, kill_at)
        elif kind == "cancelled":
            child.ending.kind, child.ending.error = kind, error
        child.ending.kill_at = min(child.ending.kill_at, kill_at)
        self.sweep_soon()

    def sweep_soon(self) -> None:
        self._pause = _FIRST_PAUSE
        self._timer.ring_by(0.0)

    def sweep(self) -> None:
        """One look at the machine's processes serves every ending."""
        if not self.endings:
            return
        everyone = living()
        now = monotonic()
        for child, ending in list(self.endings.items()):
            members = child.members(everyone) if child.pid or child.has_exited else []
            if members:
                self._signal(child, ending, members, now)
            elif child.has_exited:
                ending.was_too_late |= not ending.signalled_at
                del self.endings[child]
                child.conclude(ending)
            elif now > ending.kill_at + _LAUNCHER_PATIENCE:
                child.launcher.kill()  # it hangs: it has reported neither a start nor an exit
        if self.endings:
            kills = [ending.kill_at for ending in self.endings.values() if ending.kill_at > now]
            self._timer.ring_by(min([now + self._pause, *kills]))
            self._pause = min(_LONGEST_PAUSE, self._pause * 2)

    def _signal(self, child: Child, ending: Ending, members: list[Process], now: float) -> None:
        ending.seen.update(member.identity for member in members)  # they may soon lose their parents
        is_first = not ending.signalled_at
        if is_first:
            members.sort(key=lambda member: member.pid != child.pid)
            ending.was_too_late = members[0].pid != child.pid
            ending.signalled_at = wall_clock()
        if now >= ending.kill_at:
            send_signal(members, signal.SIGKILL)
        elif is_first:
            send_signal(members, signal.SIGTERM)
            send_signal(members, signal.SIGCONT)  # a suspended process would not see the TERM
