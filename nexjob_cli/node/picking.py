"""Chooses which of the jobs that may start do so now.

Higher queues go first, and equal ones take turns. Within a queue higher priorities go first, groups
take turns, and a group's jobs go oldest first, across all of the queue's lanes.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, repeat, zip_longest

from nexjob_cli.model.attempt import Room
from nexjob_cli.model.times import SECOND
from nexjob_cli.node.limiter import Limiter
from nexjob_cli.node.reading_ahead import Reader
from nexjob_cli.node.routes import Route
from nexjob_cli.store import claims
from nexjob_cli.store.claims import Head, Stream
from nexjob_cli.store.database import Database

_MOST_CONTESTS = 10_000
# In one look. Only the briefest jobs are claimed in greater numbers, and a turn is then a few of them.
_MOST_TURNS = 250
_BUSY_STREAM = 200  # jobs in one look
_FLOORS_LAST = SECOND // 4


@dataclass(slots=True)
class Turns:
    """Who was served last. It outlives a tick.

    Turns are kept apart by priority and by which limits have room. Otherwise the jobs that run while
    a resource is full would move the turn on, and the same rival would always be next for it.
    """

    queue: dict[tuple[int, frozenset[str]], str] = field(default_factory=dict)
    group: dict[tuple[str, int, frozenset[str]], str] = field(default_factory=dict)
    # In a fast drain, Postgres leaves a long trail of dead index entries ahead of the oldest job. So for
    # a moment a busy stream is read from where it was left, and an older job that comes back waits that long.
    floors: dict[Stream, int] = field(default_factory=dict)
    floors_until: int = 0


class Picker:
    """One tick's choices. `take` is called with each set of jobs, in the order in which they should start."""

    def __init__(
        self,
        db: Database,
        routes: Mapping[int, Route],
        limiter: Limiter,
        turns: Turns,
        room: Room,
        take: Callable[[list[int]], None],
    ) -> None:
        self.passed_over = False  # jobs that another node may have found locked
        self._db = db
        self._routes = routes
        self._limiter = limiter
        self._turns = turns
        self._slots, self._ahead = room
        self._now = db.now()
        self._reader = Reader(db, self._now, take)
        self._spent: set[Stream] = set()

    @property
    def is_full(self) -> bool:
        return not self._slots and not self._ahead

    def run(self, heads: Sequence[Head]) -> None:
        if len(self._turns.group) + len(self._turns.queue) > _MOST_CONTESTS:
            self._turns.group, self._turns.queue = {}, {}
        if not 0 < self._turns.floors_until - self._now <= _FLOORS_LAST:
            self._turns.floors, self._turns.floors_until = {}, self._now + _FLOORS_LAST
        by_queue: dict[tuple[int, str], list[Head]] = defaultdict(list)
        for head in heads:
            route = self._routes[head.lane]
            by_queue[-route.rules.queue.priority, route.lane.queue].append(head)
        for rank, keys in groupby(sorted(by_queue), key=lambda key: key[0]):
            self._serve_equal_queues(rank, {queue: by_queue[rank, queue] for _, queue in keys})
        self._reader.take_chosen()
        self.passed_over |= self._reader.has_locked_ahead

    def _serve_equal_queues(self, rank: int, queues: dict[str, list[Head]]) -> None:
        limited = [head for head in chain(*queues.values()) if self._routes[head.lane].rules.limits]
        while any(queues.values()):
            last = self._turns.queue.get((rank, self._open_limits(limited)))
            waiting = [queue for queue in _in_turn(queues, last) if queues[queue]]
            for place, queue in enumerate(waiting):
                room, contest = self._room_for(queues[queue]), (rank, self._open_limits(limited))
                if not room:
                    queues[queue] = []
                elif self._serve_queue(queue, queues[queue], _share(room, len(waiting) - place)):
                    self._turns.queue[contest] = queue

    def _serve_queue(self, queue: str, heads: list[Head], wanted: int) -> int:
        """Leaves in `heads` the lanes that may have more."""
        taken = 0
        while heads and taken < wanted and self._room_for(heads):
            top = max(head.priority for head in heads)
            level = [head for head in heads if head.priority == top and self._may_start(head.lane)]
            taken += self._serve_level(queue, level, wanted - taken)
            if taken < wanted and self._room_for(heads):
                lower = [head for head in level if head.has_lower and self._may_start(head.lane)]
                heads[:] = [head for head in heads if head.priority < top]
                heads += self._reader.heads_below(lower, wanted - taken)
        return taken

    def _serve_level(self, queue: str, level: list[Head], wanted: int) -> int:
        taken, reach = 0, 2
        while level := [head for head in level if self._may_start(head.lane)]:
            count = min(wanted - taken, self._room_for(level))
            if all(self._routes[head.lane].solo for head in level):
                count = min(count, self._most_that_could_start(level))
            contest = (queue, level[0].priority, self._open_limits(level))
            turns = min(count, max(_MOST_TURNS, self._slots))
            groups = self._next_groups(self._turns.group.get(contest), level, turns) if turns else {}
            if not groups:
                break
            # A group's oldest jobs may lie in any of its lanes. Look a little way into each, then further:
            # at least two jobs, or a lane with just one could not be told from one that has more.
            each = _share(count, len(groups))
            limit = min(each, max(2, _share(reach * each, max(map(len, groups.values())))))
            peeked = self._reader.peek([*chain(*groups.values())], self._turns.floors, limit)
            chosen, last = self._choose([_line(streams, peeked, limit) for streams in groups.values()], count)
            if last is not None:
                self._turns.group[contest] = last
            self._reader.choose(chosen)
            self._note_spent(peeked, limit, set(chosen))
            taken, reach = taken + len(chosen), reach * 2
        return taken

    def _next_groups(self, last: str | None, level: Sequence[Head], count: int) -> dict[str, list[Stream]]:
        """Up to `count` groups, whose turn comes next, with their streams."""
        full = self._limiter.full_groups(self._routes[level[0].lane])
        streams: dict[str, list[Stream]] = {}
        for head in level:
            lane, priority = head[:2]
            for group in self._groups_of(head, last, count + len(full) + len(self._spent)) - full:
                if (stream := (lane, priority, group)) not in self._spent:
                    streams.setdefault(group, []).append(stream)
        return {group: streams[group] for group in _in_turn(streams, last)[:count]}

    def _groups_of(self, head: Head, last: str | None, limit: int) -> set[str]:
        if not head.grouped:
            return {""}
        self._reader.take_chosen()  # some of their groups may have no other job
        found = [] if last is None else claims.groups_between(self._db, head, last + "\x01", None, limit)
        if len(found) < limit:
            found += claims.groups_between(self._db, head, "", last, limit - len(found))
        return set(found)

    def _choose(self, lines: list[list[tuple[int, Stream]]], count: int) -> tuple[list[int], str | None]:
        """The jobs, and the last group to be served before a full limit cost another its turn."""
        last, is_fair = None, True
        in_turn = lines[0] if len(lines) == 1 else list(filter(None, chain(*zip_longest(*lines))))
        chosen: list[int] = []
        for job, stream in in_turn:
            lane, _, group = stream
            route = self._routes[lane]
            if not route.solo:
                if self._ahead:
                    self._ahead -= 1
                elif self._slots:
                    self._slots -= 1
                else:
                    break
            elif not self._slots and not route.is_spare:
                self._ahead = 0  # it needs a worker to itself, and nothing behind it may keep them all busy
                break
            elif self._limiter.admit(route, group, job):
                self._slots -= not route.is_spare
            else:
                self._spent.add(stream)
                is_fair = is_fair and self._may_start(lane)
                continue
            chosen.append(job)
            if is_fair:
                last = group
            if len(chosen) == count:
                break
        return chosen, last

    def _note_spent(self, peeked: Mapping[Stream, list[int]], limit: int, chosen: set[int]) -> None:
        for stream, jobs in peeked.items():
            if jobs and jobs[-1] not in chosen:
                self.passed_over = True
            elif len(jobs) < limit:
                if not self._turns.floors.pop(stream, None):  # or there may be more under the floor
                    self._spent.add(stream)
            elif limit >= _BUSY_STREAM:
                self._turns.floors[stream] = jobs[-1]

    def _open_limits(self, heads: Sequence[Head]) -> frozenset[str]:
        lanes = [head.lane for head in heads if self._may_start(head.lane)]
        return frozenset(limit.name for lane in lanes for limit in self._routes[lane].rules.limits)

    def _may_start(self, lane: int) -> bool:
        route = self._routes[lane]
        return not route.solo or self._limiter.left(route) > 0

    def _room_for(self, heads: Sequence[Head]) -> int:
        route = self._routes[heads[0].lane]
        return max(0, self._limiter.left(route)) if route.is_spare else self._slots + self._ahead

    def _most_that_could_start(self, level: Sequence[Head]) -> int:
        """At least 1, so that a job with no worker free is met, and stops the claiming of those behind it."""
        allowed = sum(self._limiter.left(self._routes[head.lane]) for head in level)
        return allowed if self._routes[level[0].lane].is_spare else min(allowed, max(1, self._slots))


def _line(
    streams: Sequence[Stream], peeked: Mapping[Stream, list[int]], limit: int
) -> list[tuple[int, Stream]]:
    """A group's jobs, oldest first, as far as it is certain that none was missed."""
    if len(streams) == 1:
        return list(zip(peeked[streams[0]], repeat(streams[0])))
    pairs = chain(*[zip(peeked[each], repeat(each)) for each in streams])
    horizon = min((peeked[each][-1] for each in streams if len(peeked[each]) == limit), default=float("inf"))
    return sorted(pair for pair in pairs if pair[0] <= horizon)


def _in_turn(names: Mapping[str, object], last: str | None) -> list[str]:
    ordered = sorted(names)
    served = 0 if last is None else bisect_right(ordered, last)
    return ordered[served:] + ordered[:served]


def _share(total: int, among: int) -> int:
    return -(-total // among)
