"""Keeps ticks cheap while a great many lanes have jobs, as when thousands of schedules fall due together.

Reading the front of every lane on each tick would make such a rush take quadratic time. So the fronts are
remembered for a few times as long as they took to read, and a tick looks again only at the best of them.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Mapping, Sequence
from time import monotonic

from nexjob_cli.node.routes import Route
from nexjob_cli.store import claims
from nexjob_cli.store.claims import Head
from nexjob_cli.store.database import Database

FEWEST = 100
_LASTS = 4  # times what the reading took: the longest that a newcomer goes unseen

_Rank = tuple[int, int, int]  # lowest first: the negated priority, the oldest job, the lane


class Crowd:
    def __init__(
        self, db: Database, heads: Sequence[Head], routes: Mapping[int, Route], began: float
    ) -> None:
        """`routes` has the lanes that are open. `began` is when the reading of `heads` did."""
        heads = [head for head in heads if head.lane in routes]
        # Groups take turns, so a lane with groups may be next whatever its age.
        self._grouped = [head.lane for head in heads if head.grouped]
        rivals: dict[object, list[_Rank]] = defaultdict(list)
        for head, oldest in claims.fronts(db, [head.lane for head in heads if not head.grouped]):
            route = routes[head.lane]
            rivals[route.lane.queue, route.solo, route.rules.limits].append(_rank(head, oldest))
        self._lines = [sorted(line) for line in rivals.values()]
        self.expires_at = monotonic() + _LASTS * (monotonic() - began)

    def best(self, db: Database, count: int) -> list[Head]:
        """The present heads of the lanes from which the next `count` jobs must come."""
        fresh: dict[int, tuple[Head, int] | None] = {}
        wanted, reach = self._grouped + self._unread(count, fresh), count
        while wanted:
            fresh |= dict.fromkeys(wanted) | {front[0].lane: front for front in claims.fronts(db, wanted)}
            for line in self._lines:
                stale, line[:reach] = line[:reach], []
                for front in filter(None, [fresh[lane] for _, _, lane in stale]):
                    insort(line, _rank(*front))
            reach *= 2  # other nodes may have emptied many
            wanted = self._unread(reach, fresh) if self._unread(count, fresh) else []
        lanes = self._grouped + [lane for line in self._lines for _, _, lane in line[:count]]
        return [head for head, _ in filter(None, map(fresh.get, lanes))]

    def _unread(self, count: int, fresh: Mapping[int, object]) -> list[int]:
        return [lane for line in self._lines for _, _, lane in line[:count] if lane not in fresh]


def _rank(head: Head, oldest: int) -> _Rank:
    return -head.priority, oldest, head.lane
