"""Finds the jobs of a selection, newest first, starting from whichever index is narrowest."""

from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import nlargest
from typing import NamedTuple

from nexjob_cli.model.checks import MAX_ID
from nexjob_cli.model.job import FINAL_STATES, UNFINISHED_STATES, Selection, State
from nexjob_cli.model.times import SECOND
from nexjob_cli.store import batches, tally
from nexjob_cli.store.database import Database, Query
from nexjob_cli.store.jobs import SHOWN_STATE
from nexjob_cli.store.lanes import matching_lanes

_COUNTED = 500
_GUESSED = 20_000
# The two common states have no index of their own, so a walk passes their neighbours too.
_PASSED = {"queued": UNFINISHED_STATES, "succeeded": FINAL_STATES}
_FEW_LANES = 40
_PAGE = 5000
# A job is stamped just after it gets its id, so the two orders differ only slightly.
_ID_DISORDER = 2 * SECOND


class _Start(NamedTuple):
    table: str
    id: str
    lead: tuple[str, object] | None = None  # the index's column before the id, and its value
    condition: str = "true"
    parameters: tuple[object, ...] = ()
    within: batches.Span = batches.Span(1, MAX_ID - 1)

    def walk(self, floor: int, before: int) -> tuple[str, tuple[object, ...], str]:
        """A condition, its parameters and an order, which between them fit only the intended index."""
        floor, before = max(floor, self.within.low - 1), min(before, self.within.high + 1)
        span, order = f"{self.id} > ? AND {self.id} < ?", f"{self.id} DESC"
        if self.lead is None:
            return span, (floor, before), order
        column, value = self.lead
        # Given `=`, Postgres may instead walk every job in the order of ids.
        condition = f"{column} IN ? AND {column} IS NOT NULL AND {span}"
        return condition, ([value], floor, before), f"{column} DESC, {order}"


def newest(db: Database, selection: Selection, limit: int, before: int | None = None) -> list[int]:
    conditions: list[Query] = []
    lanes = None
    if selection.queues or selection.name is not None or selection.app is not None:
        lanes = matching_lanes(db, queues=selection.queues, name=selection.name, app=selection.app)
        if not lanes and selection.name is not None:  # an ad hoc command is named by its text
            lanes = matching_lanes(db, queues=selection.queues, app=selection.app, kind="command")
            conditions.append(("j.command = ?", (selection.name,)))
        if not lanes:
            return []
        conditions.append(("j.lane + 0 IN ?", (lanes,)))  # + 0: a filter, and not a way in
    if selection.states:
        conditions.append((f"{SHOWN_STATE} IN ?", (db.now(), selection.states)))
    if selection.batch is not None:
        conditions.append(("j.batch = ?", (selection.batch,)))
    if selection.since is not None:
        conditions.append(("j.created_at >= ?", (selection.since,)))
    floor = 0 if selection.since is None else _last_id_before(db, selection.since - _ID_DISORDER)
    found: list[int] = []
    for start in _starts(db, selection, lanes):
        floor = max(floor, found[-1]) if found and len(found) == limit else floor
        if start.within.high > floor and start.within.low < (before or MAX_ID):
            more = _walk(db, start, selection.tags, conditions, floor, before or MAX_ID, limit)
            found = nlargest(limit, {*found, *more})
    return found


def _walk(
    db: Database,
    start: _Start,
    tags: Sequence[str],
    conditions: Sequence[Query],
    floor: int,
    before: int,
    limit: int,
) -> list[int]:
    span, bounds, order = start.walk(floor, before)
    # Asked of the index's own row, so that a job without the tag is never read.
    has_tag = f"(SELECT 1 FROM tag WHERE name = ? AND job = {start.id}) = 1"
    conditions = [*((has_tag, (tag,)) for tag in tags if start.lead != ("s.name", tag)), *conditions]
    return db.ids(
        f"""
        SELECT {start.id} FROM {start.table} s CROSS JOIN job j
        LEFT JOIN live l ON l.job = j.id LEFT JOIN ended e ON e.job = j.id
        WHERE j.id = {start.id} AND {span} AND {start.condition}
        {"".join(f" AND {condition}" for condition, _ in conditions)}
        ORDER BY {order} LIMIT ?
        """,
        *bounds,
        *start.parameters,
        *(parameter for _, parameters in conditions for parameter in parameters),
        limit,
    )


def pages(db: Database, selection: Selection) -> Iterator[list[int]]:
    page = newest(db, selection, _PAGE)
    while page:
        yield page
        page = newest(db, selection, _PAGE, page[-1]) if len(page) == _PAGE else []


def every(db: Database, selection: Selection) -> list[int]:
    """Oldest first."""
    return [job for page in pages(db, selection) for job in page][::-1]


def _starts(db: Database, selection: Selection, lanes: Sequence[int] | None) -> list[_Start]:
    if selection.ids is not None:
        return [_Start("job", "s.id", None, "s.id IN ?", (selection.ids,))]
    leads = [_Start("tag", "s.job", ("s.name", tag)) for tag in selection.tags]
    if len(leads) == 1 and not selection.states and lanes is None and selection.batch is None:
        return leads
    # Each way in, with how many rows it may have to read.
    ways = [(_size(db, start), [start]) for start in leads]
    if selection.batch is not None:
        spans = batches.spans(db, selection.batch)
        size = sum(span.high - span.low + 1 for span in spans)
        ways.insert(0, (size, [_Start("job", "s.id", within=span) for span in spans]))
    if selection.states or lanes is not None:
        by_lane = tally.by_lane(db)
        everywhere: Counter[State] = Counter()
        for counts in by_lane.values():
            everywhere.update(counts)
        if selection.states:
            among = [everywhere] if lanes is None else [by_lane[lane] for lane in lanes]
            present = [state for state in selection.states if any(counts[state] for counts in among)]
            passed = {each for state in present for each in _PASSED.get(state, (state,))}
            ways.append((sum(everywhere[state] for state in passed), [_of_state(state) for state in present]))
        if lanes is not None and len(used := [lane for lane in lanes if by_lane[lane].total()]) <= _FEW_LANES:
            by_id = [_Start("job", "s.id", ("s.lane", lane)) for lane in used]
            ways.append((sum(by_lane[lane].total() for lane in used), by_id))
    return min(ways, key=lambda way: way[0])[1] if ways else [_Start("job", "s.id")]


def _size(db: Database, start: _Start) -> int:
    """Exact for a small tag, and a guess for any other."""
    span, bounds, order = start.walk(0, MAX_ID)
    sql = f"SELECT count(*) FROM (SELECT 1 FROM {start.table} s WHERE {span} ORDER BY {order} LIMIT ?) few"
    size: int = db.value(sql, *bounds, _COUNTED)
    return size if size < _COUNTED else _GUESSED


def _of_state(state: State) -> _Start:
    table, common = ("ended", "succeeded") if state in FINAL_STATES else ("live", "queued")
    if state == common:
        return _Start(table, "s.job")
    return _Start(table, "s.job", ("s.state", state), f"s.state <> '{common}'")


def _last_id_before(db: Database, instant: int) -> int:
    """A binary search, which spares every enqueue an index on its time."""
    low, high = 0, db.value("SELECT max(id) FROM job") or 0
    while low < high:
        middle = (low + high + 1) // 2
        if db.value("SELECT created_at FROM job WHERE id >= ? ORDER BY id LIMIT 1", middle) < instant:
            low = middle
        else:
            high = middle - 1
    return low
