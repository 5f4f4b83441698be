"""What a node says about itself, for other nodes and for `status` and `reason`."""

from typing import NamedTuple

from nexjob_cli.model.lane import ALERT_QUEUE, Lane
from nexjob_cli.model.times import micros


class Profile(NamedTuple):
    token: str  # random for each start
    host: str
    pid: int
    machine: str  # the same for two processes only if they can see each other's ids
    process_started: float
    version: str
    app: str
    queues: tuple[str, ...]
    workers: int
    lease: float
    config: str | None = None
    digest: str | None = None  # of the jobs file's public part
    draining: bool = False
    refused: tuple[tuple[int, str], ...] = ()  # lanes that it leaves to others, and why

    @property
    def label(self) -> str:
        return f"{self.host}:{self.pid}"

    def serves(self, lane: Lane) -> bool:
        if lane.queue == ALERT_QUEUE:
            return lane.app == self.app and self.config is not None
        return lane.queue in self.queues and lane.host in ("", self.host)


class Member(NamedTuple):
    id: int
    started_at: int
    heartbeat_at: int
    profile: Profile

    def has_lease(self, now: int) -> bool:
        return now - self.heartbeat_at <= micros(self.profile.lease)
