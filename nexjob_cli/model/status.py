"""Nodes, queues and schedules, as callers see them."""

from dataclasses import dataclass, field
from datetime import datetime

from nexjob_cli.model.job import State, View

# Upper bounds, in seconds, of the classes that jobs' durations are counted in. One more class has no bound.
DURATION_BOUNDS = (0.001, 0.01, 0.1, 0.5, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, 21600.0)


@dataclass(slots=True)
class NodeStatus(View):
    id: int
    name: str  # host:pid
    app: str
    host: str
    pid: int
    version: str
    config: str | None
    queues: list[str]
    workers: int
    running: int
    started_at: datetime
    heartbeat_at: datetime
    alive: bool
    draining: bool
    outdated: bool  # another live node of its app has a newer jobs file


@dataclass(slots=True)
class QueueStatus(View):
    name: str
    counts: dict[State, int]
    paused: bool
    nodes: int  # live ones that serve it
    oldest_due_at: datetime | None  # of the jobs that may start
    window: str | None
    window_open: bool
    workers: int | None
    priority: int
    max_per_group: int | None


@dataclass(slots=True)
class ResourceStatus(View):
    name: str
    max_concurrent: int | None
    running: int
    rate: str | None
    rate_limit: int | None
    rate_used: int


@dataclass(slots=True)
class Run(View):
    """One occurrence of a schedule, taking its whole batch together."""

    job: int  # the one that decided its state
    scheduled_for: datetime
    state: State
    duration: float | None


@dataclass(slots=True)
class ScheduleStatus(View):
    name: str
    app: str
    target: str
    queue: str
    declared: bool  # in a jobs file, rather than added at run time
    cron: str | None
    every: float | None
    timezone: str
    description: str
    overlap: str
    misfire: str
    enabled: bool
    paused: bool
    overdue: bool
    next_run: datetime | None
    last_run: datetime | None = None
    last_state: State | None = None  # of the latest run that has ended and was not skipped
    last_success: datetime | None = None
    usual_duration: float | None = None
    runs: list[Run] = field(default_factory=list)  # the latest, newest first


@dataclass(slots=True)
class Status(View):
    database: str
    counts: dict[State, int]
    queues: list[QueueStatus]
    resources: list[ResourceStatus]
    nodes: list[NodeStatus]
    schedules: list[ScheduleStatus]
    problems: list[str]  # what makes `status --check` fail
    warnings: list[str]


@dataclass(slots=True)
class Activity(View):
    """The jobs of a queue that ended in one state: within a quarter of an hour, or ever."""

    period: datetime | None
    queue: str
    state: State
    jobs: int = 0
    started: int = 0  # those that ended with an attempt, which the figures below are about
    ran: float = 0.0  # seconds in all
    waited: float = 0.0  # seconds in all, from being free to start until that attempt was claimed
    # For totals only: how many fall in each class of DURATION_BOUNDS.
    by_duration: list[int] = field(default_factory=lambda: [0] * (len(DURATION_BOUNDS) + 1))
