"""Finding and signalling the processes that descend from a job, through /proc."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress

TYPE_CHECKING = False  # the launcher of commands does without `typing`
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable

_PAGE_SIZE = os.sysconf("SC_PAGE_SIZE")
_KILL_PATIENCE = 10.0


class Process:
    __slots__ = ("group", "identity", "is_dead", "parent", "pid", "resident", "session")

    def __init__(self, pid: int, stat: bytes) -> None:
        fields = stat.rpartition(b")")[2].split()
        self.pid = pid
        self.parent, self.group, self.session = map(int, fields[1:4])
        self.is_dead = fields[0] in b"ZX" and int(fields[17]) <= 1  # a zombie's other threads may run on
        self.identity = (pid, int(fields[19]))  # with its start time, since pids are reused
        self.resident = int(fields[21]) * _PAGE_SIZE

    def has_variable(self, name: str, value: str) -> bool:
        """Whether its program was started with that in its environment."""
        return os.fsencode(f"{name}={value}") in _read(self.pid, "environ").split(b"\0")

    def proportional_memory(self) -> int:
        """Its resident bytes, with each shared page divided among the processes that share it."""
        _, found, rest = _read(self.pid, "smaps_rollup").partition(b"\nPss:")
        return int(rest.split()[0]) * 1024 if found else 0


def find(pid: int) -> Process | None:
    stat = _read(pid, "stat")
    return Process(pid, stat) if stat else None


def living() -> list[Process]:
    found = [find(int(name)) for name in os.listdir("/proc") if name.isdigit()]
    return [process for process in found if process and not process.is_dead]


def family(everyone: Collection[Process], is_member: Callable[[Process], bool]) -> list[Process]:
    """The members, and all that descend from them or share a session that a launcher gave them."""
    own_session = os.getsid(0)
    members = [process for process in everyone if is_member(process)]
    while True:
        pids = {member.pid for member in members}
        sessions = {member.session for member in members} - {own_session}
        more = [p for p in everyone if p.pid not in pids and (p.parent in pids or p.session in sessions)]
        if not more:
            return members
        members += more


def send_signal(members: Iterable[Process], number: int) -> list[Process]:
    """Signals each once, and returns those that it could. A whole group at a time misses no new fork."""
    members = list(members)
    leaders = {member.pid for member in members if member.pid == member.group} - {os.getpgrp()}
    reached = []
    for member in members:
        with suppress(ProcessLookupError, PermissionError):
            if member.pid in leaders:
                os.killpg(member.pid, number)
            elif member.group not in leaders:
                os.kill(member.pid, number)
            reached.append(member)
    return reached


def kill_family(is_member: Callable[[Process], bool]) -> None:
    """Kills a family, the caller aside, and waits for its end."""
    known: set[tuple[int, int]] = set()
    # One that outlasts this is stuck in the kernel, and will never run its own code again.
    give_up = time.monotonic() + _KILL_PATIENCE
    while time.monotonic() < give_up:
        others = [process for process in living() if process.pid != os.getpid()]
        members = family(others, lambda process: process.identity in known or is_member(process))
        known.update(member.identity for member in members)
        if not send_signal(members, signal.SIGKILL):
            return
        time.sleep(0.002)


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except OSError:  # it has gone, or is another user's
        return b""
