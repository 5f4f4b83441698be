"""How this node treats each lane, by its own jobs file."""

import json
from dataclasses import dataclass, field, replace

from nexjob_cli.execution.alerts import alert_launch
from nexjob_cli.model.attempt import Task
from nexjob_cli.model.catalog import FileSource
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.gate import Rules, refusal, rules_for
from nexjob_cli.model.lane import Lane
from nexjob_cli.model.launch import Launch
from nexjob_cli.model.policy import Policy

_MOST_TASKS = 1000


@dataclass(slots=True)
class Route:
    id: int
    lane: Lane
    rules: Rules
    launch: Launch
    refusal: str | None
    solo: bool  # its jobs are claimed only for a worker that is free
    tasks: dict[int, Task] = field(default_factory=dict)  # by policy

    @property
    def is_spare(self) -> bool:
        return self.lane.kind == "alert"

    @property
    def is_one_of_a_kind(self) -> bool:
        """Whether what a job runs is in its own details."""
        return self.lane.kind in ("command", "alert")


class Routes:
    def __init__(self, file: JobsFile) -> None:
        self._file = file
        self._source = FileSource(file.app, file.jobs)
        self._routes: dict[int, Route] = {}

    def of(self, lane_id: int, lane: Lane) -> Route:
        if lane_id not in self._routes:
            self._routes[lane_id] = self._make(lane_id, lane)
        return self._routes[lane_id]

    def _make(self, lane_id: int, lane: Lane) -> Route:
        file = self._file
        declared = [each.job for each in self._source.matching(lane.name)] if lane.name else []
        launch = file.default_launch._replace(entrypoint=lane.name if lane.kind == "entrypoint" else None)
        if len(declared) == 1:
            launch = file.launches[declared[0].name]
        rules = rules_for(lane, file.app, declared)
        why = None if lane.kind == "alert" else refusal(lane, file, declared)
        is_limited = (
            bool(rules.limits) or rules.queue.max_per_group is not None or rules.queue.workers is not None
        )
        is_isolated = any(job.policy.isolate for job in declared)
        solo = lane.solo or is_limited or is_isolated or launch.entrypoint is None
        return Route(lane_id, lane, rules, launch, why, solo)

    def task(self, route: Route, policy_id: int, policy: Policy) -> Task:
        if policy_id not in route.tasks:
            if len(route.tasks) > _MOST_TASKS:
                route.tasks.clear()
            lane, rules = route.lane, route.rules
            by_group = rules.queue.max_per_group is not None
            route.tasks[policy_id] = Task(
                lane.name,
                lane.queue,
                policy,
                route.launch,
                lane=route.id,
                version=lane.version,
                solo=route.solo,
                spare=route.is_spare,
                limited=by_group or bool(rules.limits),
                rated=any(limit.period is not None for limit in rules.limits),
                exclusive=by_group or any(limit.period is None for limit in rules.limits),
            )
        return route.tasks[policy_id]

    def own_task(self, shared: Task, details: str) -> Task:
        """The task of one ad hoc command or alert."""
        given = json.loads(details)
        if shared.spare:
            destination = self._file.destinations.get(given["destination"], "")
            return replace(shared, launch=alert_launch(destination, shared.launch))
        command = given["command"]
        name = command if isinstance(command, str) else " ".join(command)
        launch = shared.launch._replace(
            command=command if isinstance(command, str) else tuple(command), cwd=given["cwd"]
        )
        return replace(shared, name=name, launch=launch)
