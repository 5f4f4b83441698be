"""What stands around the jobs at one moment: nodes, pauses, and the rules that the nodes go by."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from nexjob_cli.client.setting import Setting
from nexjob_cli.model.catalog import FileSource, Source
from nexjob_cli.model.declaration import App
from nexjob_cli.model.errors import ConfigError
from nexjob_cli.model.gate import Rules, rules_for
from nexjob_cli.model.lane import Lane
from nexjob_cli.model.member import Member
from nexjob_cli.store import claims, nodes, queues
from nexjob_cli.store.database import Database, Row
from nexjob_cli.store.declarations import Published
from nexjob_cli.store.lanes import lanes_by_id


class Scene:
    """Each part is read when first asked for, within the caller's snapshot."""

    def __init__(self, db: Database, setting: Setting) -> None:
        self.db = db
        self.now = db.now()
        self.published = Published(db.rows)
        self._setting = setting
        self._rules: dict[Lane, Rules] = {}

    @cached_property
    def members(self) -> list[Member]:
        return nodes.members(self.db)

    @cached_property
    def alive(self) -> list[Member]:
        return [member for member in self.members if nodes.is_alive(self.db, member, self.now)]

    @cached_property
    def paused(self) -> set[str]:
        return queues.paused(self.db)

    @cached_property
    def apps(self) -> Mapping[str, App]:
        return {**(self._unpublished.apps() if self._unpublished else {}), **self.published.apps()}

    def serving(self, lane: Lane) -> list[Member]:
        return [
            member for member in self.alive if member.profile.serves(lane) and not member.profile.draining
        ]

    def refusals(self, lane: Lane, members: Sequence[Member]) -> dict[int, str]:
        """Why each of these nodes leaves the lane alone, for those that do."""
        lanes = lanes_by_id(self.db, [each for member in members for each, _ in member.profile.refused])
        return {
            member.id: why
            for member in members
            for each, why in member.profile.refused
            if lanes[each] == lane
        }

    def willing(self, lane: Lane) -> list[Member]:
        """The nodes that serve the lane's queue and can run its jobs."""
        serving = self.serving(lane)
        refusals = self.refusals(lane, serving)
        return [member for member in serving if member.id not in refusals]

    def rules(self, lane: Lane) -> Rules:
        if lane not in self._rules:
            node = next((member.profile for member in self.willing(lane)), None)
            name = node.app if node and lane.kind != "declared" else lane.app
            app = App(name) if node and node.config is None else self.apps.get(name, App(name))
            source: Source | None = self.published if name in self.published.apps() else self._unpublished
            found = source.matching(lane.name) if source and lane.name else ()
            self._rules[lane] = rules_for(lane, app, [each.job for each in found if each.app == app])
        return self._rules[lane]

    def running_on(self, node: int, queues: Collection[str] = ()) -> int:
        lanes = lanes_by_id(self.db, [lane for _, lane, _ in self._running])
        held = [(lanes[lane].queue, count) for holder, lane, count in self._running if holder == node]
        return sum(count for queue, count in held if not queues or queue in queues)

    @cached_property
    def _running(self) -> list[Row]:
        return claims.running_counts_in_snapshot(self.db)

    @cached_property
    def _unpublished(self) -> FileSource | None:
        """The caller's own file stands in until a daemon has published one."""
        with suppress(ConfigError):
            if not self.published.apps() and (file := self._setting.file):
                return FileSource(file.app, file.jobs)
        return None
