"""The state of the whole system: counts, queues, resources, nodes, and what is wrong."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from nexjob_cli.client.reasons import unserved
from nexjob_cli.client.scene import Scene
from nexjob_cli.model.declaration import Queue
from nexjob_cli.model.durations import format_duration
from nexjob_cli.model.gate import resource_limits
from nexjob_cli.model.job import STATES, State
from nexjob_cli.model.lane import Lane
from nexjob_cli.model.status import NodeStatus, QueueStatus, ResourceStatus, ScheduleStatus, Status
from nexjob_cli.model.times import to_datetime
from nexjob_cli.store import holds, jobs, publishing, queues, tally
from nexjob_cli.store.lanes import lanes_by_id

_OLD_TRANSACTION = 300.0


class Overview:
    def __init__(self, scene: Scene, only_queues: Collection[str] = ()) -> None:
        self._scene = scene
        self._only = only_queues
        counts = tally.by_lane(scene.db)
        self._lanes = lanes_by_id(scene.db, list(counts))
        self._counts = {lane: each for lane, each in counts.items() if self._shows(self._lanes[lane].queue)}

    def status(self, schedules: Sequence[ScheduleStatus]) -> Status:
        nodes = self.nodes()
        return Status(
            database=self._scene.db.shown,
            counts=_total(self._counts.values()),
            queues=self.queues(),
            resources=self.resources(),
            nodes=nodes,
            schedules=list(schedules),
            problems=list(self._problems(nodes, schedules)),
            warnings=list(self._warnings(nodes)),
        )

    def queues(self) -> list[QueueStatus]:
        scene = self._scene
        settings = {name: queue for app in scene.apps.values() for name, queue in app.queues.items()}
        lanes: dict[str, list[int]] = defaultdict(list)
        for lane, counts in self._counts.items():
            if counts.total():
                lanes[self._lanes[lane].queue].append(lane)
        due_at = {
            lane: at
            for lane, counts in self._counts.items()
            if counts["queued"] and (at := queues.oldest_due_at(scene.db, lane)) is not None
        }
        served = {name for member in scene.alive for name in member.profile.queues}
        defaults = {app.default_queue for app in scene.apps.values()}
        found = []
        for name in sorted(filter(self._shows, {*settings, *lanes, *served, *defaults, *scene.paused})):
            workers, priority, max_per_group, window = settings.get(name, Queue())
            app = self._lanes[lanes[name][0]].app if lanes[name] else ""
            oldest = min((due_at[lane] for lane in lanes[name] if lane in due_at), default=None)
            found.append(
                QueueStatus(
                    name=name,
                    counts=_total([self._counts[lane] for lane in lanes[name]]),
                    paused=name in scene.paused,
                    nodes=len(scene.serving(Lane(app, name, "command", ""))),
                    oldest_due_at=jobs.moment(oldest),
                    window=window.describe() if window else None,
                    window_open=window is None or window.is_open(scene.now),
                    workers=workers,
                    priority=priority,
                    max_per_group=max_per_group,
                )
            )
        return found

    def resources(self) -> list[ResourceStatus]:
        scene, found = self._scene, {}
        for app in scene.apps.values():
            if not any(map(self._shows, (app.default_queue, *app.queues))):
                continue
            for name, (most, rate) in app.resources.items():
                used = {
                    limit.period is not None: holds.used(scene.db, limit, scene.now)
                    for limit in resource_limits(app, name)
                }
                shown = f"{rate.starts}/{format_duration(rate.period)}" if rate else None
                starts = rate.starts if rate else None
                found[name] = ResourceStatus(name, most, used.get(False, 0), shown, starts, used.get(True, 0))
        return [found[name] for name in sorted(found)]

    def nodes(self) -> list[NodeStatus]:
        scene = self._scene
        newest = {app: digests[0] for app, digests in publishing.merged_versions(scene.db).items()}
        return [
            NodeStatus(
                id=member.id,
                name=profile.label,
                app=profile.app,
                host=profile.host,
                pid=profile.pid,
                version=profile.version,
                config=profile.config,
                queues=list(filter(self._shows, profile.queues)),
                workers=profile.workers,
                running=scene.running_on(member.id, self._only),
                started_at=to_datetime(member.started_at),
                heartbeat_at=to_datetime(member.heartbeat_at),
                alive=member in scene.alive,
                draining=profile.draining,
                outdated=profile.digest not in (None, newest.get(profile.app, profile.digest)),
            )
            for member in scene.members
            if any(map(self._shows, (profile := member.profile).queues))
        ]

    def _problems(self, nodes: Sequence[NodeStatus], schedules: Sequence[ScheduleStatus]) -> Iterator[str]:
        if not any(node.alive for node in nodes):
            yield "no daemon is running: start one with `nexjob daemon`"
        stranded = Counter[str]()
        for lane_id, counts in self._counts.items():
            lane = self._lanes[lane_id]
            if (
                counts["queued"]
                and lane.queue not in self._scene.paused
                and (why := unserved(self._scene, lane))
            ):
                stranded[why] += counts["queued"]
        for why, count in stranded.items():
            yield f"{count:,} {'job is' if count == 1 else 'jobs are'} due, but {why}"
        for schedule in schedules:
            if schedule.overdue:
                yield f"schedule {schedule.name!r} is overdue: no daemon has enqueued its latest occurrence"
            if schedule.last_state in ("failed", "expired") and schedule.enabled and not schedule.paused:
                job = next(run.job for run in schedule.runs if run.scheduled_for == schedule.last_run)
                what = f"the last run of schedule {schedule.name!r} {schedule.last_state}"
                yield f"{what}: see `nexjob show {job}`"

    def _warnings(self, nodes: Sequence[NodeStatus]) -> Iterator[str]:
        for node in nodes:
            if not node.alive:
                yield f"node {node.name} has stopped answering: another daemon will recover its jobs"
            elif node.outdated:
                yield f"node {node.name} disagrees: it runs an older jobs file than others of its app"
        if (age := self._scene.db.oldest_transaction_age()) > _OLD_TRANSACTION:
            yield (
                f"a transaction in this database has been open for {format_duration(round(age))}, "
                "which slows every claim: find it in pg_stat_activity"
            )

    def _shows(self, queue: str) -> bool:
        return queue in self._only if self._only else True


def _total(counts: Collection[Mapping[State, int]]) -> dict[State, int]:
    return {state: sum(each[state] for each in counts) for state in STATES}
