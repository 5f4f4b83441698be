"""Lanes: jobs that are either all free to start on a node, or all held back for the same reason."""

from typing import Literal, NamedTuple

Kind = Literal["declared", "entrypoint", "command", "alert"]

ALERT_QUEUE = "nexjob.alerts"


class Lane(NamedTuple):
    app: str
    queue: str
    kind: Kind
    name: str  # empty for ad hoc commands, which share a lane; for an alert, the job that it is about
    version: int = 1
    # Its jobs are claimed only when a worker is free: being held without starting could cost them
    # their one attempt or their deadline.
    solo: bool = False
    host: str = ""  # for an @reboot run, the host that booted: no other may take it
