"""One tick's looks at the queue, bundled where priorities are many and each has few jobs.

Taken singly, every priority would cost three round trips.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence

from nexjob_cli.store import claims
from nexjob_cli.store.claims import Head, Stream
from nexjob_cli.store.database import Database

_MOST_LEVELS = 128
_FEW_JOBS = 4


class Reader:
    def __init__(self, db: Database, now: int, take: Callable[[list[int]], None]) -> None:
        self.has_locked_ahead = False
        self._db = db
        self._now = now
        self._take = take
        self._chosen: list[int] = []
        self._descents: Counter[int] = Counter()  # by lane
        self._below: dict[int, deque[Head]] = defaultdict(deque)  # by lane, highest first
        self._glimpsed: dict[Stream, list[int]] = {}  # until they are asked for

    def heads_below(self, exhausted: Sequence[Head], wanted: int) -> list[Head]:
        """The next priority down, in each of these lanes.

        It reads as far ahead as each has already come, but locks no more of a lane's jobs than are still
        `wanted`: another node would pass those over for lower ones.
        """
        self._descents.update(head.lane for head in exhausted)
        if unread := [head for head in exhausted if not self._below[head.lane]]:
            most = max(1, min(_MOST_LEVELS, wanted // _FEW_JOBS))
            depths = [min(most, self._descents[head.lane]) for head in unread]
            found = claims.heads_below(self._db, unread, depths)
            for head in sorted(found, reverse=True):
                self._below[head.lane].append(head)
            thin = [head for head in found if not head.grouped and len(self._below[head.lane]) > 2]
            if streams := [(head.lane, head.priority, "") for head in thin]:
                self._glimpsed |= claims.peek(self._db, streams, {}, _FEW_JOBS, self._now)
                self.has_locked_ahead |= any(self._glimpsed.values())
        return [self._below[head.lane].popleft() for head in exhausted if self._below[head.lane]]

    def peek(
        self, streams: Sequence[Stream], floors: Mapping[Stream, int], limit: int
    ) -> dict[Stream, list[int]]:
        found = {each: self._glimpsed.pop(each) for each in streams if each in self._glimpsed}
        if len(found) == len(streams) and all(len(jobs) < min(limit, _FEW_JOBS) for jobs in found.values()):
            return found
        self.take_chosen()  # or they would be found again
        return claims.peek(self._db, streams, floors, limit, self._now)

    def choose(self, jobs: list[int]) -> None:
        self._chosen += jobs

    def take_chosen(self) -> None:
        if self._chosen:
            chosen, self._chosen = self._chosen, []
            self._take(chosen)
