"""Jobs that have been checked and resolved, and lack only their ids."""

from dataclasses import dataclass

from nexjob_cli.model.declaration import When
from nexjob_cli.model.lane import Lane
from nexjob_cli.model.policy import Policy


@dataclass(slots=True, eq=False)
class Stencil:
    """All of a job but its input and its parents, so that jobs enqueued in bulk can share one."""

    lane: Lane
    policy: Policy
    priority: int = 0
    group: str = ""
    tags: tuple[str, ...] = ()
    details: str | None = None  # see Attempt.details
    command: str | None = None  # an ad hoc command, as listings show it
    run_at: int | None = None
    deadline: int | None = None
    when: When = "success"
    key: str | None = None
    unique_for: int = 0
    schedule: int | None = None
    scheduled_for: int | None = None
    batch: int | None = None  # one to join
    requeued_from: int | None = None


@dataclass(slots=True, eq=False)
class Draft:
    stencil: Stencil
    input: str | None = None
    parents: tuple[int, ...] = ()  # ids of stored jobs
    earlier: tuple[int, ...] = ()  # parents among the drafts before this one, by how far back they are
    # The job that was asked for, when this is another step of its workflow. If that one turns out to
    # be a duplicate, this is dropped with it.
    step_of: "Draft | None" = None
