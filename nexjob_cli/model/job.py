"""A stored job, as callers see it."""

from dataclasses import dataclass, field, fields, is_dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, get_args

State = Literal[
    "scheduled",
    "waiting",
    "queued",
    "retrying",
    "running",
    "succeeded",
    "failed",
    "cancelled",
    "expired",
    "skipped",
]

STATES: tuple[State, ...] = get_args(State)
UNFINISHED_STATES = STATES[:5]
FINAL_STATES = STATES[5:]


class View:
    """A dataclass that is also shown as JSON."""

    __slots__ = ()

    def to_json(self) -> dict[str, Any]:
        assert is_dataclass(self)
        return {item.name: _jsonable(getattr(self, item.name)) for item in fields(self)}


def _jsonable(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, View):
        return value.to_json()
    if isinstance(value, list) and value and isinstance(value[0], View):
        return [item.to_json() for item in value]
    return value


@dataclass(slots=True)
class Job(View):
    id: int
    name: str
    app: str
    state: State
    queue: str
    priority: int
    group: str | None
    key: str | None
    input: Any
    result: Any
    error: str | None
    attempt: int
    retries: int
    reason: str | None
    schedule: str | None
    scheduled_for: datetime | None
    batch: int | None
    requeued_from: int | None
    run_at: datetime
    deadline: datetime | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    tags: list[str] = field(default_factory=list)
    context: dict[str, str] = field(default_factory=dict)
    parents: list[int] = field(default_factory=list)
    progress: dict[str, Any] | None = None  # percent and message

    @property
    def is_final(self) -> bool:
        return self.state in FINAL_STATES


@dataclass(slots=True)
class AttemptRecord(View):
    number: int
    node: str | None
    started_at: datetime | None
    finished_at: datetime | None
    outcome: str | None  # None while it runs
    exit_code: int | None
    error: str | None


class Selection(NamedTuple):
    """Which jobs a listing or an action covers. Every part that is given must match."""

    ids: tuple[int, ...] | None = None
    states: tuple[State, ...] = ()
    tags: tuple[str, ...] = ()
    queues: tuple[str, ...] = ()
    name: str | None = None
    app: str | None = None
    batch: int | None = None
    since: int | None = None


@dataclass(slots=True)
class Changes(View):
    """What an action on several jobs did, or in a dry run would do."""

    changed: list[int] = field(default_factory=list)
    refused: dict[int, str] = field(default_factory=dict)  # why, for each id that was named and not changed
    descendants: list[int] = field(default_factory=list)  # cancelled or requeued along with them
    stopping: list[int] = field(default_factory=list)  # of `changed`: running, and told to stop
    copies: dict[int, int] = field(default_factory=dict)  # the new id of each requeued job
