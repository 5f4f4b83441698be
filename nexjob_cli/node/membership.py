"""A node's place among the others: joining, publishing its file, and noticing who has died."""

import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.member import Member, Profile
from nexjob_cli.model.times import SECOND
from nexjob_cli.model.version import VERSION
from nexjob_cli.node import recovery, scheduling
from nexjob_cli.store import claims, nodes, publishing
from nexjob_cli.store.database import Database

_SHORTEST_PAUSE = 0.2


def profile_for(file: JobsFile, token: str, queues: Sequence[str], workers: int | None) -> Profile:
    return Profile(
        token=token,
        host=socket.gethostname(),
        pid=os.getpid(),
        machine=nodes.this_machine(),
        process_started=nodes.process_start(os.getpid()) or 0,
        version=VERSION,
        app=file.app.name,
        queues=tuple(dict.fromkeys(queues or (file.app.default_queue, *file.app.queues))),
        workers=workers or file.workers,
        lease=file.lease,
        config=file.path,
    )


def join(db: Database, profile: Profile) -> int:
    with db.write():
        publishing.lock(db, profile.app)
        for member in nodes.members(db):
            if _is_rival(profile, member.profile) and nodes.is_alive(db, member, db.now()):
                raise InputError(
                    f"another daemon on this host (pid {member.profile.pid}) runs {member.profile.config} "
                    "on this database, and the two files would replace each other's jobs: "
                    "set `app` in one of them"
                )
        return nodes.join(db, profile)


def _is_rival(ours: Profile, theirs: Profile) -> bool:
    if not (ours.config and theirs.config) or ours.config == theirs.config:
        return False
    same_place = (ours.app, ours.host, ours.machine) == (theirs.app, theirs.host, theirs.machine)
    return same_place and os.path.realpath(ours.config) != os.path.realpath(theirs.config)


def publish(
    db: Database, node: int, profile: Profile, file: JobsFile, version: publishing.FileVersion
) -> None:
    publishing.lock(db, profile.app)
    publishing.add(db, version)
    nodes.describe(db, node, profile)
    _merge(db, profile.app)
    scheduling.fire_boot_jobs(db, file, _host_identity(), nodes.this_boot())


def _merge(db: Database, app: str) -> None:
    publishing.merge(db, app, _digests(nodes.members(db), app))


def _digests(members: Sequence[Member], app: str) -> set[str]:
    return {each.profile.digest for each in members if each.profile.app == app and each.profile.digest}


def _host_identity() -> str:
    """The same in every boot, and different for two machines that were given one name."""
    with suppress(OSError):
        return f"{socket.gethostname()} {Path('/etc/machine-id').read_text().strip()[:12]}"
    return socket.gethostname()


class Lookout:
    """Checks on the other nodes now and then."""

    def __init__(self) -> None:
        self.due_at = 0.0  # monotonic
        self.has_company = False

    def check(
        self, db: Database, node: int, profile: Profile, steady_for: Callable[[], float]
    ) -> recovery.Judged:
        holders = {row[0] for row in claims.running_counts(db)}  # first, or a newcomer would seem unlisted
        members, now = nodes.members(db), db.now()
        steady = steady_for()  # asked last: whatever held this tick up may have silenced the others too
        others = [member for member in members if member.id != node]
        dead = recovery.dead_among(db, others, now, steady)
        judged = [each for member in dead for each in recovery.recover(db, member) or ()]
        judged += recovery.recover_orphans(db, holders - {member.id for member in members})
        if profile.digest:
            merged = publishing.merged_versions(db).get(profile.app, [])
            if merged and set(merged) != _digests(nodes.members(db) if others else members, profile.app):
                publishing.lock(db, profile.app)
                _merge(db, profile.app)
        self.has_company = bool(others)
        leases_end = [
            0 if each in dead else each.profile.lease - min((now - each.heartbeat_at) / SECOND, steady)
            for each in others
        ]
        self.due_at = time.monotonic() + max(_SHORTEST_PAUSE, min([profile.lease / 3, *leases_end]))
        return judged
