"""Opens the lanes that this node may serve, and turns the jobs that it claims into attempts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from nexjob_cli.model import alerts
from nexjob_cli.model.attempt import Attempt, Outcome, Room, Task
from nexjob_cli.model.checks import storable
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.gate import gate
from nexjob_cli.model.member import Profile
from nexjob_cli.model.times import SECOND, micros
from nexjob_cli.node import crowd
from nexjob_cli.node.crowd import Crowd
from nexjob_cli.node.limiter import Limiter
from nexjob_cli.node.picking import Picker, Turns
from nexjob_cli.node.routes import Route, Routes
from nexjob_cli.store import claims
from nexjob_cli.store.claims import Head
from nexjob_cli.store.database import Database
from nexjob_cli.store.insertion import Insertion
from nexjob_cli.store.lanes import lanes_by_id, policies_by_id


class _Foreign(NamedTuple):
    why: str
    task: Task
    look_at: int


@dataclass(slots=True)
class Claimed:
    attempts: list[Attempt] = field(default_factory=list)
    probes: list[Task] = field(default_factory=list)
    look_at: list[int] = field(default_factory=list)  # when a closed lane may open
    passed_over: bool = False
    was_full: bool = False
    has_more: bool = False  # something could start now, had this tick been able to take it


class Claimer:
    def __init__(self, file: JobsFile) -> None:
        self._routes = Routes(file)
        self._turns = Turns()
        self._look_again = micros(file.look_again)
        self._foreign: dict[int, _Foreign] = {}
        self._crowd: Crowd | None = None
        self.refused: dict[int, str] = {}  # by lane

    def learn(self, outcomes: Sequence[Outcome], probes: Sequence[tuple[Task, str | None]], now: int) -> None:
        """Note which entrypoints this node cannot load, and which it can again."""
        missing = [(each.attempt.task, each.error or "") for each in outcomes if each.kind == "foreign"]
        for task, why in [*missing, *probes]:
            if why is None:
                self._foreign.pop(task.lane, None)
                self.refused.pop(task.lane, None)
            else:
                self._foreign[task.lane] = _Foreign(why, task, now + self._look_again)
                self.refused[task.lane] = (
                    f"no node can load {task.launch.entrypoint} ({storable(why, 500)}): "
                    "deploy it, or cancel the job if the name is wrong"
                )

    def claim(
        self, db: Database, node: int, number: int, profile: Profile, paused: Collection[str], room: Room
    ) -> Claimed:
        claimed = Claimed()
        open_lanes = partial(self._open_lanes, db, profile, paused, claimed)
        if self._crowd and (heads := self._crowd.best(db, sum(room) or 1)):
            self._pick(db, node, number, room, heads, open_lanes(heads), claimed)
            if claimed.attempts or claimed.was_full:
                claimed.look_at.append(self._crowd.expires_at)  # for whatever it has missed
                claimed.has_more = True
                return claimed
        heads = claims.heads(db)
        routes = open_lanes(heads)
        self._pick(db, node, number, room, heads, routes, claimed)
        is_rush = len(routes) >= crowd.FEWEST and (claimed.attempts or claimed.was_full)
        self._crowd = Crowd(db, heads, routes) if is_rush else None
        return claimed

    def _open_lanes(
        self, db: Database, profile: Profile, paused: Collection[str], claimed: Claimed, heads: Sequence[Head]
    ) -> dict[int, Route]:
        ready, now = [head.lane for head in heads], db.now()
        lanes = lanes_by_id(db, ready)
        served = [self._routes.of(lane, lanes[lane]) for lane in ready if profile.serves(lanes[lane])]
        return {route.id: opened for route in served if (opened := self._open(route, paused, now, claimed))}

    def _pick(
        self,
        db: Database,
        node: int,
        number: int,
        room: Room,
        heads: Sequence[Head],
        routes: dict[int, Route],
        claimed: Claimed,
    ) -> None:
        if not routes:
            return
        now = db.now()

        def take(jobs: list[int]) -> None:
            claimed.attempts += self._attempts(db, routes, jobs, claims.take(db, jobs, node, number, now))

        limiter = Limiter(db, node, now)
        picker = Picker(db, routes, limiter, self._turns, room, take)
        picker.run([head for head in heads if head.lane in routes])
        claimed.look_at += limiter.commit()
        claimed.has_more = limiter.was_contended
        claimed.passed_over, claimed.was_full = picker.passed_over, picker.is_full
        self._announce_starts(db, routes, claimed, now)

    def _open(self, route: Route, paused: Collection[str], now: int, claimed: Claimed) -> Route | None:
        if route.refusal:
            self.refused[route.id] = route.refusal
            return None
        if foreign := self._foreign.get(route.id):
            if foreign.look_at <= now:
                claimed.probes.append(foreign.task)
                foreign = self._foreign[route.id] = foreign._replace(look_at=now + self._look_again)
            claimed.look_at.append(foreign.look_at)
            return None
        if closed := gate(route.lane, route.rules, route.lane.queue in paused, now):
            claimed.look_at += [closed.until] if closed.until else []
            return None
        if not route.solo and not all(window.is_open(now + SECOND) for _, window in route.rules.windows):
            return replace(route, solo=True, tasks={})  # a job claimed ahead might start too late
        return route

    def _attempts(
        self, db: Database, routes: dict[int, Route], order: list[int], taken: claims.Taken
    ) -> list[Attempt]:
        now = db.now()
        kinds = {row[1:3] for row in taken.jobs}
        policies = policies_by_id(db, [policy for _, policy in kinds])
        tasks = {kind: self._routes.task(routes[kind[0]], kind[1], policies[kind[1]]) for kind in kinds}
        found = {
            job: Attempt(job, 1, tasks[lane, policy], input, details, None, now - due)
            for job, lane, policy, input, details, due in taken.jobs
        }
        if special := {lane for lane, _ in kinds if routes[lane].is_one_of_a_kind}:
            for attempt in found.values():
                if attempt.task.lane in special:
                    attempt.task = self._routes.own_task(attempt.task, attempt.details or "")
        if taken.with_a_past:
            for job, attempts, due in taken.with_a_past:
                found[job].number = attempts + 1
                found[job].waited = min(found[job].waited, now - due)  # `due` may precede its creation
            for job, carried in claims.carried(db, [row[0] for row in taken.with_a_past]).items():
                found[job].carried = carried
        return [found[job] for job in order]

    def _announce_starts(self, db: Database, routes: dict[int, Route], claimed: Claimed, now: int) -> None:
        if any(task.policy.ping for route in routes.values() for task in route.tasks.values()) and (
            pings := [
                alerts.start_ping(routes[attempt.task.lane].lane, destination)
                for attempt in claimed.attempts
                if attempt.number == 1 and (destination := attempt.task.policy.ping)
            ]
        ):
            Insertion(db).add(pings)
            claimed.look_at.append(now)
            claimed.has_more = True
