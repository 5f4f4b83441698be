"""What passes between a node and whatever runs its jobs: attempts in, reports out."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nexjob_cli.model.launch import Launch
from nexjob_cli.model.policy import Policy

OutcomeKind = Literal[
    "succeeded",
    "failed",  # it raised, exited non-zero, died, or passed max_memory
    "timed_out",
    "aborted",  # failed, and a retry would not help: ctx.abort, or input that does not fit
    "retry",  # ctx.retry: failed, and `retry_after` replaces the backoff
    "cancelled",
    "interrupted",
    "released",  # handed back before it started
    "foreign",  # this node lacks the module or the function; `error` says which
]


@dataclass(slots=True, eq=False)
class Task:
    """What many attempts share. It is compared by identity, so it makes a cheap cache key."""

    name: str
    queue: str
    policy: Policy
    launch: Launch  # exactly one of `entrypoint` and `command` is set
    lane: int = 0
    version: int = 1  # of the input; upgrades from this version on apply
    solo: bool = True  # must start at once on a slot of its own, never wait behind another attempt
    spare: bool = False  # an alert: it starts even when every slot is taken, and takes none
    limited: bool = False  # holds a limit
    rated: bool = False  # that limit is a rate, so the moment it starts is reported
    exclusive: bool = False  # holds a concurrency slot, so it must stop before the node's lease ends


@dataclass(slots=True, eq=False)
class Attempt:
    job: int
    number: int
    task: Task
    input: str | None = None  # JSON text
    # JSON object, each key optional: tags, context, scheduled_for (ISO 8601, in the schedule's zone),
    # origin (the id of the job that this one is a requeued copy of), command and cwd.
    details: str | None = None
    # JSON object, each key optional: parent_results, checkpoint.
    carried: str | None = None
    waited: int = 0  # from being free to start until it was claimed


@dataclass(slots=True, eq=False)
class Outcome:
    attempt: Attempt
    kind: OutcomeKind
    started_at: int = 0  # by this machine's clock, as the job's own code begins; 0 if it never did
    finished_at: int = 0
    result: str | None = None  # JSON text
    error: str | None = None  # a summary such as "ValueError: no card"; tracebacks go to the output
    exit_code: int | None = None  # negative for a signal
    retry_after: float | None = None
    follow_ups: str | None = None  # JSON array of `nexjob batch` records, from ctx.enqueue


class Chunk(NamedTuple):
    """Output at `offset` of all that an attempt has printed. Gaps between chunks were left out."""

    attempt: Attempt
    offset: int
    data: bytes
    # Once the tail has moved on, earlier chunks that start in this range of offsets are dropped.
    drop: tuple[int, int] | None = None


class Progress(NamedTuple):
    attempt: Attempt
    percent: float
    message: str | None


class Checkpoint(NamedTuple):
    """The job is blocked until the executor is told that this is on disk."""

    attempt: Attempt
    value: str  # JSON text


@dataclass(slots=True)
class Report:
    """All that happened since the last report. An attempt's last chunk comes no later than its outcome."""

    outcomes: list[Outcome] = field(default_factory=list)
    chunks: list[Chunk] = field(default_factory=list)
    progress: list[Progress] = field(default_factory=list)
    checkpoints: list[Checkpoint] = field(default_factory=list)
    starts: list[tuple[Attempt, int]] = field(default_factory=list)  # of `rated` tasks only
    probes: list[tuple[Task, str | None]] = field(default_factory=list)  # why it is still foreign, or None


class Room(NamedTuple):
    """How much more an executor can take."""

    slots: int  # attempts that could start now
    ahead: int  # further attempts, none of them solo, that should start within about 100 ms
