"""What holds a lane back. Nodes ask before they claim, and `reason` asks to explain."""

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from nexjob_cli.model.declaration import App, Declaration, JobsFile, Queue
from nexjob_cli.model.durations import format_duration
from nexjob_cli.model.lane import ALERT_QUEUE, Lane
from nexjob_cli.model.times import SECOND, to_datetime, zone
from nexjob_cli.model.window import Window

# A job's alerts share a group, so that the ping for its start is sent before the one for its end.
_ALERTS = Queue(workers=4, priority=2**31, max_per_group=1)
_RATE_MARGIN = 0.01
_WAIT_OR_RAISE = "wait for one to finish, or raise that limit in the jobs file"


class Limit(NamedTuple):
    name: str
    size: int
    period: float | None  # None: on jobs running at once. Otherwise on starts within this many seconds
    full: str  # the reason, while it is used up

    @property
    def lasts(self) -> int | None:
        """How long a start counts against it. The margin covers a job's first lines running late."""
        if self.period is None:
            return None
        return round((self.period + min(self.period * _RATE_MARGIN, 0.05)) * SECOND)


class Rules(NamedTuple):
    """All that a jobs file puts between a lane and a worker."""

    queue: Queue
    windows: tuple[tuple[str, Window], ...]  # each with whose it is
    limits: tuple[Limit, ...]


class Closed(NamedTuple):
    reason: str
    until: int | None = None


def rules_for(lane: Lane, app: App, declared: Sequence[Declaration]) -> Rules:
    """`declared` holds the jobs of `app` that have the lane's name or entrypoint. All of them apply."""
    if lane.queue == ALERT_QUEUE:
        return Rules(_ALERTS, (), ())
    queue = app.queues.get(lane.queue, Queue())
    jobs = declared or [app.defaults_for(lane.kind)]
    windows = [(f"the window of queue {lane.queue!r}", queue.window)] if queue.window else []
    windows += [("its window", job.window) for job in jobs if job.window]
    limits = [limit for job in jobs for name in job.resources for limit in resource_limits(app, name)]
    for job in jobs:
        if job.max_concurrent is not None:
            name = job.name or lane.name or "ad hoc commands"
            full = f"{name} is at its max_concurrent of {job.max_concurrent}: {_WAIT_OR_RAISE}"
            limits.append(Limit(f"job:{app.name}:{name}", job.max_concurrent, None, full))
    return Rules(queue, tuple(windows), tuple(dict.fromkeys(limits)))


def resource_limits(app: App, name: str) -> list[Limit]:
    most, rate = app.resources[name]
    limits = []
    if most is not None:
        full = f"resource {name!r} is full ({most} of {most} in use): wait, or raise its `max_concurrent`"
        limits.append(Limit(f"resource:{name}", most, None, full))
    if rate is not None:
        per = f"{rate.starts} per {format_duration(rate.period)}"
        full = f"resource {name!r} has reached its rate of {per}: wait, or raise its `rate`"
        limits.append(Limit(f"rate:{name}", rate.starts, rate.period, full))
    return limits


def group_limit(lane: Lane, queue: Queue, group: str) -> Limit | None:
    if queue.max_per_group is None or not group:
        return None
    full = f"group {group!r} is at its max_per_group of {queue.max_per_group}: {_WAIT_OR_RAISE}"
    return Limit(f"{group_prefix(lane.queue)}{group}", queue.max_per_group, None, full)


def group_prefix(queue: str) -> str:
    return f"group:{queue}\t"


def pause(queue: str) -> Closed:
    return Closed(f"queue {queue!r} is paused: run `nexjob queue resume {shlex.quote(queue)}`")


def gate(lane: Lane, rules: Rules, paused: bool, now: int) -> Closed | None:
    if paused:
        return pause(lane.queue)
    for whose, window in rules.windows:
        if not window.is_open(now) and (opens := window.next_change(now)) is not None:
            at = clock_time(opens, window.timezone, now)
            return Closed(f"{whose} opens at {at}: wait, or change `window` in the jobs file", opens)
    return None


def refusal(lane: Lane, file: JobsFile, declared: Sequence[Declaration]) -> str | None:
    """Why a node with this file leaves the lane to others, if it does."""
    if lane.kind == "declared" and (lane.app != file.app.name or not declared):
        of_app = f" of app {lane.app!r}" if lane.app else ""
        return f"no node declares the job {lane.name!r}{of_app}: start a daemon whose jobs file has it"
    job = declared[0] if len(declared) == 1 else None
    if file.only_declared and job is None:
        return "only_declared is set, so no node runs ad hoc jobs: declare it in the jobs file"
    upgradable = [version for version, _ in file.launches[job.name].upgrades] if job else []
    if lane.version != (job.version if job else 1) and lane.version not in upgradable:
        return (
            f"no node knows version {lane.version} of the input of {lane.name}: "
            "deploy code with that `version`, or with `upgrades` from it"
        )
    return None


def clock_time(instant: int, timezone: str | None, now: int) -> str:
    """A time of day, with the date unless it is today."""
    local, today = to_datetime(instant, zone(timezone)), to_datetime(now, zone(timezone))
    shown = local.strftime("%H:%M:%S" if local.second else "%H:%M")
    return f"{shown} {local:%Z}" + ("" if local.date() == today.date() else f" on {local:%a %Y-%m-%d}")
