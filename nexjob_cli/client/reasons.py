"""Answers "why is this not running?", from the same gate that the nodes ask."""

import shlex
from collections.abc import Iterator, Sequence

from nexjob_cli.client.scene import Scene
from nexjob_cli.model.declaration import App
from nexjob_cli.model.gate import Limit, clock_time, gate, group_limit, pause
from nexjob_cli.model.job import UNFINISHED_STATES, Job
from nexjob_cli.model.lane import ALERT_QUEUE, Lane
from nexjob_cli.model.times import from_datetime
from nexjob_cli.store import holds, jobs


def load_explained(scene: Scene, ids: Sequence[int], most_parents: int | None = None) -> list[Job]:
    loaded = jobs.load_with_lanes(scene.db, ids, most_parents)
    if unfinished := [(job, lane) for job, lane in loaded if not job.is_final]:
        explainer = _Explainer(scene, unfinished)
        for job, lane in unfinished:
            job.reason = "; ".join(explainer.reasons(job, lane)) or None
    return [job for job, _ in loaded]


def unserved(scene: Scene, lane: Lane) -> str | None:
    """Why no live node would take the lane's jobs, if none would."""
    if not (serving := scene.serving(lane)):
        if lane.queue == ALERT_QUEUE:
            return (
                "no daemon has the jobs file that says where this alert goes: start `nexjob daemon` with it"
            )
        where = f" on {lane.host}, the host that booted" if lane.host else ""
        return (
            f"no daemon serves the queue {lane.queue!r}{where}: start one with {_how_to_serve(scene, lane)}"
        )
    refusals = scene.refusals(lane, serving)
    return next(iter(refusals.values())) if len(refusals) == len(serving) else None


def _how_to_serve(scene: Scene, lane: Lane) -> str:
    # Where every known file has an `app`, a plain `nexjob daemon` would not serve "default".
    app = scene.apps.get(lane.app, None if scene.apps else App(lane.app))
    is_plain = app is not None and (lane.queue == app.default_queue or lane.queue in app.queues)
    command = "nexjob daemon" if is_plain else f"nexjob daemon --queue {shlex.quote(lane.queue)}"
    return f"`{command}`" + (f" and the jobs file of app {lane.app!r}" if lane.app else "")


class _Explainer:
    def __init__(self, scene: Scene, unfinished: Sequence[tuple[Job, Lane]]) -> None:
        self._scene = scene
        parents = {parent for job, _ in unfinished if job.state == "waiting" for parent in job.parents}
        self._parent_states = jobs.states_of(scene.db, list(parents))
        running = [job.id for job, _ in unfinished if job.state == "running"]
        self._holders = jobs.holders_of(scene.db, running) if running else {}
        self._queued: dict[tuple[Lane, str | None], list[str]] = {}
        scene.published.prefetch([lane.name for job, lane in unfinished if job.state == "queued"])

    def reasons(self, job: Job, lane: Lane) -> Iterator[str]:
        if job.state == "running":
            yield from self._while_running(job)
        elif job.deadline and from_datetime(job.deadline) <= self._scene.now:
            yield "its deadline has passed, so it will not start: a running daemon marks it expired"
        elif job.state == "queued":
            if (lane, job.group) not in self._queued:
                self._queued[lane, job.group] = self._while_queued(lane, job.group or "")
            yield from self._queued[lane, job.group]
        else:
            yield self._for_parents(job) if job.state == "waiting" else self._for_time(job, lane)
            if lane.queue in self._scene.paused:
                yield pause(lane.queue).reason
            if nobody := unserved(self._scene, lane):
                yield nobody

    def _while_running(self, job: Job) -> Iterator[str]:
        if job.reason:
            yield f"it is being stopped: {job.reason}"
        if self._holders.get(job.id) not in {member.id for member in self._scene.alive}:
            yield "the daemon that was running it is gone: any `nexjob daemon` on this database recovers it"

    def _for_parents(self, job: Job) -> str:
        pending = [each for each in job.parents if self._parent_states.get(each) in UNFINISHED_STATES]
        if not pending:
            return "its parents have ended, and it moves on with the next tick of a daemon"
        if len(pending) == 1:
            return f"parent {pending[0]} is unfinished: see `nexjob show {pending[0]}`"
        more = f" and {len(pending) - 5:,} more" if len(pending) > 5 else ""
        return (
            f"parents {', '.join(map(str, pending[:5]))}{more} are unfinished: see `nexjob show {pending[0]}`"
        )

    def _for_time(self, job: Job, lane: Lane) -> str:
        app = self._scene.apps.get(lane.app)
        at = clock_time(from_datetime(job.run_at), app.timezone if app else None, self._scene.now)
        what = f"attempt {job.attempt} failed, and the next is" if job.state == "retrying" else "it is"
        if job.deadline and job.deadline <= job.run_at:
            return f"{what} due at {at}, past its deadline: it expires unless you `nexjob run-now {job.id}`"
        return f"{what} due at {at}: `nexjob run-now {job.id}` ends the wait"

    def _while_queued(self, lane: Lane, group: str) -> list[str]:
        scene, rules = self._scene, self._scene.rules(lane)
        closed = gate(lane, rules, lane.queue in scene.paused, scene.now)
        if blocks := [each for each in (closed and closed.reason, unserved(scene, lane)) if each]:
            return blocks
        limits = [*rules.limits, group_limit(lane, rules.queue, group)]
        if full := [limit.full for limit in limits if limit and self._is_full(limit)]:
            return full
        return [self._for_workers(lane, rules.queue.workers)]

    def _is_full(self, limit: Limit) -> bool:
        return holds.used(self._scene.db, limit, self._scene.now) >= limit.size

    def _for_workers(self, lane: Lane, queue_workers: int | None) -> str:
        nodes, running_on = self._scene.willing(lane), self._scene.running_on
        free = [
            node
            for node in nodes
            # Alerts need no worker, and take none.
            if lane.queue == ALERT_QUEUE
            or running_on(node.id) - running_on(node.id, [ALERT_QUEUE]) < node.profile.workers
        ]
        if not free:
            workers = sum(node.profile.workers for node in nodes)
            busy = "the only worker is" if workers == 1 else f"all {workers} workers are"
            return f"{busy} busy: it starts in its turn, or sooner with more `workers`"
        if queue_workers is not None and all(
            running_on(node.id, [lane.queue]) >= queue_workers for node in free
        ):
            return (
                f"queue {lane.queue!r} is using all of its workers ({queue_workers} on each node): "
                "it starts in its turn, or sooner with more `workers` for that queue"
            )
        return "nothing holds it back: it starts in its turn"
