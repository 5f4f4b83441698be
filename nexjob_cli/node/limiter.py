"""What is left of each limit during one tick. A limit is locked for as long as a node counts on it."""

from collections import Counter
from collections.abc import Iterable

from nexjob_cli.model.gate import Limit, group_limit, group_prefix
from nexjob_cli.model.times import micros
from nexjob_cli.node.routes import Route
from nexjob_cli.store import claims, holds
from nexjob_cli.store.database import Database
from nexjob_cli.store.lanes import lanes_by_id

_UNLIMITED = 2**31
_AFTER_CONTENTION = micros(0.01)


class Limiter:
    def __init__(self, db: Database, node: int, now: int) -> None:
        self._db = db
        self._node = node
        self._now = now
        self._used: dict[str, int] = {}
        self._by_group: dict[str, dict[str, int] | None] = {}  # by queue; None if another node has the lock
        self._on_queue: Counter[str] | None = None
        self._rates: dict[str, Limit] = {}
        self._taken: list[tuple[int, Limit]] = []
        self.was_contended = False

    def left(self, route: Route) -> int:
        """How many more of the lane's jobs may start, groups aside."""
        left, queue = _UNLIMITED, route.rules.queue
        if queue.workers is not None:
            left = queue.workers - self._running_here()[route.lane.queue]
        for limit in route.rules.limits:
            if left > 0:
                left = min(left, limit.size - self._use_of(limit))
        if left > 0 and queue.max_per_group is not None and self._groups(route.lane.queue) is None:
            return 0
        return left

    def full_groups(self, route: Route) -> set[str]:
        most = route.rules.queue.max_per_group
        if most is None:
            return set()
        return {group for group, count in (self._groups(route.lane.queue) or {}).items() if count >= most}

    def admit(self, route: Route, group: str, job: int) -> bool:
        """Count the job against all of its limits, if all have room."""
        if self.left(route) <= 0:
            return False
        if limit := group_limit(route.lane, route.rules.queue, group):
            used = self._groups(route.lane.queue)
            if used is None or used.get(group, 0) >= limit.size:
                return False
            used[group] = used.get(group, 0) + 1
            self._taken.append((job, limit))
        for limit in route.rules.limits:
            self._used[limit.name] += 1
            self._taken.append((job, limit))
        if self._on_queue is not None:
            self._on_queue[route.lane.queue] += 1
        return True

    def commit(self) -> Iterable[int]:
        """Store what was admitted. Returns the times at which a full limit will have room unannounced."""
        holds.take(self._db, self._taken)
        full = [name for name, limit in self._rates.items() if self._used[name] >= limit.size]
        times = [holds.next_expiry(self._db, name, self._now) for name in full]
        return filter(None, [*times, self._now + _AFTER_CONTENTION if self.was_contended else None])

    def _use_of(self, limit: Limit) -> int:
        if limit.name not in self._used:
            if not self._lock(limit.name):
                self._used[limit.name] = _UNLIMITED
            elif limit.period is None:
                self._used[limit.name] = holds.used(self._db, limit, self._now)
            else:
                self._used[limit.name] = holds.clear_expired(self._db, limit.name, self._now)
                self._rates[limit.name] = limit
        return self._used[limit.name]

    def _groups(self, queue: str) -> dict[str, int] | None:
        if queue not in self._by_group:
            self._by_group[queue] = (
                holds.used_by_group(self._db, queue) if self._lock(group_prefix(queue)) else None
            )
        return self._by_group[queue]

    def _running_here(self) -> Counter[str]:
        if self._on_queue is None:
            here = {
                lane: count for node, lane, count in claims.running_counts(self._db) if node == self._node
            }
            lanes = lanes_by_id(self._db, here)
            self._on_queue = Counter()
            for lane, count in here.items():
                self._on_queue[lanes[lane].queue] += count
        return self._on_queue

    def _lock(self, name: str) -> bool:
        locked = self._db.lock(f"limit {name}", wait=False)
        self.was_contended |= not locked
        return locked
