"""Keeps ticks cheap while a great many lanes have jobs, as when thousands of schedules fall due together.

Reading the front of every lane on each tick would make such a rush take quadratic time. So their order is
remembered for a moment, and a tick looks again only at the best of them and at lanes with new jobs.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Mapping, Sequence

from nexjob_cli.model.times import SECOND
from nexjob_cli.node.routes import Route
from nexjob_cli.store import claims
from nexjob_cli.store.claims import Head
from nexjob_cli.store.database import Database

FEWEST = 100
# How long an old job can go unseen after someone else has freed it. A lane takes a sixth of this to read.
_LASTS_A_LANE = 200
_LASTS_AT_MOST = 2 * SECOND
_MOST_NEW_JOBS = 1000

_Rank = tuple[int, int, int]  # lowest first: the negated priority, the oldest job, the lane


class Crowd:
    def __init__(self, db: Database, heads: Sequence[Head], routes: Mapping[int, Route]) -> None:
        """`routes` has the lanes that are open."""
        self._newest_job = claims.newest_job(db)
        self._unranked: set[int] = set()  # any of these may be next: they are new, or their groups take turns
        rivals: dict[object, list[_Rank]] = defaultdict(list)
        for head, oldest in claims.fronts(db, [head.lane for head in heads if head.lane in routes]):
            route = routes[head.lane]
            self._place(rivals[route.lane.queue, route.solo, route.rules.limits], head, oldest)
        self._lines = list(rivals.values())
        self._made_at = db.now()
        self.expires_at = self._made_at + min(_LASTS_AT_MOST, _LASTS_A_LANE * len(routes))

    def best(self, db: Database, count: int) -> list[Head]:
        """The present heads of the lanes that the next `count` jobs are in. Empty once it is out of date."""
        if not (self._made_at <= db.now() < self.expires_at and self._admit_newcomers(db)):
            return []
        fresh: dict[int, tuple[Head, int] | None] = {}
        wanted, reach = [*self._unranked.union(self._first(count))], count
        while wanted:
            fresh |= dict.fromkeys(wanted) | {front[0].lane: front for front in claims.fronts(db, wanted)}
            for line in self._lines:
                stale, line[:reach] = line[:reach], []
                for front in filter(None, [fresh[lane] for _, _, lane in stale]):
                    self._place(line, *front)
            reach *= 2  # other nodes may have emptied many
            is_settled = all(lane in fresh for lane in self._first(count))
            wanted = [] if is_settled else [lane for lane in self._first(reach) if lane not in fresh]
        lanes = sorted(self._unranked.union(self._first(count)))
        heads = [head for head, _ in filter(None, map(fresh.get, lanes))]
        self._unranked &= {head.lane for head in heads}
        return heads

    def _admit_newcomers(self, db: Database) -> bool:
        """False if there are too many to tell."""
        new = claims.jobs_after(db, self._newest_job, _MOST_NEW_JOBS)
        self._newest_job = max((job for job, _ in new), default=self._newest_job)
        self._unranked.update(lane for _, lane in new)
        freed_here = db.count_changes.items()
        self._unranked.update(lane for (lane, state), more in freed_here if state == "queued" and more > 0)
        return len(new) < _MOST_NEW_JOBS

    def _place(self, line: list[_Rank], head: Head, oldest: int) -> None:
        if head.grouped:
            self._unranked.add(head.lane)
        else:
            insort(line, (-head.priority, oldest, head.lane))

    def _first(self, count: int) -> list[int]:
        return [lane for line in self._lines for _, _, lane in line[:count]]
