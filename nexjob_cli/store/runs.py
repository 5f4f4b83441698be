"""Jobs that were enqueued together have consecutive ids, and an index finds a whole range with one seek."""

from bisect import bisect_right
from collections.abc import Iterable

SHORTEST_RUN = 32


def split(ids: Iterable[int]) -> tuple[list[tuple[int, int]], list[int]]:
    """The first and last id of each long run, and the ids that are left."""
    ordered = sorted(set(ids))
    runs, rest, at = [], [], 0
    while at + SHORTEST_RUN <= len(ordered):
        if ordered[at + SHORTEST_RUN - 1] - ordered[at] == SHORTEST_RUN - 1:
            # An id less its place stays the same along a run, and grows at each gap.
            end = bisect_right(range(len(ordered)), ordered[at] - at, at, key=lambda i: ordered[i] - i)
            runs.append((ordered[at], ordered[end - 1]))
        else:
            end = at + SHORTEST_RUN // 2
            rest += ordered[at:end]
        at = end
    return runs, rest + ordered[at:]
