"""What a jobs file says: the public part that daemons publish, and the private part that they keep."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from nexjob_cli.model.durations import Rate as Rate
from nexjob_cli.model.lane import Kind
from nexjob_cli.model.launch import Launch
from nexjob_cli.model.policy import ENTRYPOINT_RETRIES, Policy
from nexjob_cli.model.timing import Timing
from nexjob_cli.model.window import Window

When = Literal["success", "failure", "always"]

DAY = 86400.0


class Declaration(NamedTuple):
    """A declared job with `[defaults]` applied, or the defaults themselves when it has no name."""

    name: str = ""
    entrypoint: str | None = None  # None for a command
    description: str | None = None
    input: str | None = None  # JSON text
    version: int = 1
    queue: str | None = None  # None: the app's default queue
    tags: tuple[str, ...] = ()
    priority: int = 0
    deadline: float | None = None
    policy: Policy = Policy()
    window: Window | None = None
    resources: tuple[str, ...] = ()
    max_concurrent: int | None = None
    depends_on: tuple[str, ...] = ()
    dependents: tuple[str, ...] = ()  # jobs that depend on this one and have no schedule of their own
    when: When = "success"
    timing: Timing | None = None


class Queue(NamedTuple):
    workers: int | None = None
    priority: int = 0
    max_per_group: int | None = None
    window: Window | None = None


class Resource(NamedTuple):
    max_concurrent: int | None = None
    rate: Rate | None = None


class App(NamedTuple):
    """The public settings of one jobs file."""

    name: str = ""
    timezone: str | None = None  # None: the machine's
    queues: Mapping[str, Queue] = {}  # every queue that the file names, under [queues] or in a job
    resources: Mapping[str, Resource] = {}
    entrypoint_defaults: Declaration = Declaration(policy=Policy(retries=ENTRYPOINT_RETRIES))
    command_defaults: Declaration = Declaration()

    @property
    def default_queue(self) -> str:
        return f"{self.name}.default" if self.name else "default"

    def defaults_for(self, kind: Kind) -> Declaration:
        return self.command_defaults if kind == "command" else self.entrypoint_defaults


class JobsFile(NamedTuple):
    """Everything that a node runs by. With no file, `path` is None and the rest are the defaults."""

    default_launch: Launch  # for ad hoc jobs: neither `entrypoint` nor `command` is set
    path: str | None = None  # absolute, with symlinks kept
    app: App = App()
    jobs: Mapping[str, Declaration] = {}
    launches: Mapping[str, Launch] = {}  # by job name
    destinations: Mapping[str, str] = {}  # `notify` and `ping` values, expanded, by their id in a Policy
    workers: int = 10
    shutdown_timeout: float = 30.0
    poll_interval: float = 5.0
    lease: float = 15.0
    look_again: float = 5.0  # before a node tries once more to load a foreign job; not a key of the file
    only_declared: bool = False
    keep_succeeded: float | None = 7 * DAY  # None: forever
    keep_failed: float | None = 30 * DAY
    modified_at: int = 0  # of the newest file that was read
    watched: tuple[str, ...] = ()  # glob patterns covering every file whose change calls for a reload
    # What stops a node from running the file but not a client from enqueueing: an unreadable
    # env file, or an unset variable in `notify`.
    faults: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
