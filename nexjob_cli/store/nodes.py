"""The nodes that share a database, and whether each is still there."""

import os
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

from nexjob_cli.model.codec import decode, encode
from nexjob_cli.model.member import Member, Profile
from nexjob_cli.runner import processes
from nexjob_cli.store.database import Database

# The heartbeat of a node that has been given up for dead, and still has jobs to be cleared away.
CONDEMNED = 0


def join(db: Database, profile: Profile) -> int:
    return int(
        db.value(
            "INSERT INTO node (started_at, heartbeat_at, label, body) VALUES (?, ?, ?, ?) RETURNING id",
            db.now(),
            db.now(),
            profile.label,
            encode(profile),
        )
    )


def describe(db: Database, node: int, profile: Profile) -> None:
    db.execute("UPDATE node SET body = ? WHERE id = ?", encode(profile), node)


def beat(db: Database, node: int) -> bool:
    """False if the node has been given up for dead."""
    sql = "UPDATE node SET heartbeat_at = ? WHERE id = ? AND heartbeat_at <> ? RETURNING 1"
    return bool(db.rows(sql, db.now(), node, CONDEMNED))


def members(db: Database) -> list[Member]:
    rows = db.rows("SELECT id, started_at, heartbeat_at, body FROM node ORDER BY id")
    return [Member(node, started, beat, decode(Profile, body)) for node, started, beat, body in rows]


def lock(db: Database, node: int, *, wait: bool = True) -> bool:
    """Held by each of the node's ticks, and by whoever gives it up for dead."""
    return db.lock(f"node {node}", wait=wait)


def break_lock(db: Database, member: Member) -> None:
    """End a tick that its node will never finish. No timeout of the server's does so during a COPY."""
    db.break_lock(f"node {member.id}", member.profile.lease)


def lock_if_silent(db: Database, member: Member) -> bool:
    """False if its heart has beaten since `member` was read."""
    sql = "SELECT 1 FROM node WHERE id = ? AND heartbeat_at = ? FOR UPDATE SKIP LOCKED"
    return bool(db.rows(sql, member.id, member.heartbeat_at))


def condemn(db: Database, node: int) -> None:
    db.execute("UPDATE node SET heartbeat_at = ? WHERE id = ?", CONDEMNED, node)


def leave(db: Database, node: int) -> None:
    db.execute("DELETE FROM node WHERE id = ?", node)
    db.wake_after_commit = True


def is_alive(db: Database, member: Member, now: int) -> bool:
    return member.has_lease(now) and not is_known_gone(db, member.profile)


def is_known_gone(db: Database, profile: Profile) -> bool:
    """A process on this machine need not be waited for: it is either there or not."""
    listening = db.is_listening(profile.token)
    if listening is not None:
        return not listening
    return profile.machine == this_machine() and process_start(profile.pid) not in (
        profile.process_started,
        None,
    )


def process_start(pid: int) -> float | None:
    """Ticks from boot to its start, which no clock change moves; -1 if it is gone; None if it is hidden."""
    if process := processes.find(pid):
        return -1 if process.is_dead else process.identity[1]
    try:
        with suppress(PermissionError):
            os.kill(pid, 0)
    except ProcessLookupError:
        return -1
    return None


@cache
def this_boot() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    import psutil

    return f"{socket.gethostname()} {round(psutil.boot_time(), -2)}"


@cache
def this_machine() -> str:
    """Host names repeat, and containers on one kernel number their processes separately."""
    with suppress(OSError):
        return f"{this_boot()} {os.readlink('/proc/self/ns/pid')}"
    return this_boot()
