"""Runs finished jobs again as new ones, bringing back the descendants that were cancelled with them."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from nexjob_cli.model.codec import compact
from nexjob_cli.model.draft import Draft, Stencil
from nexjob_cli.model.job import FINAL_STATES, Changes, Selection
from nexjob_cli.store import control, relatives
from nexjob_cli.store.database import Database, Row, in_parts
from nexjob_cli.store.enqueue import enqueue
from nexjob_cli.store.lanes import lanes_by_id, policies_by_id
from nexjob_cli.store.transitions import advance


def requeue(db: Database, selection: Selection) -> Changes:
    db.lock("requeue")  # two at once would each find the same descendants not yet copied
    by_id = selection.ids is not None
    found = control.candidates(db, selection, FINAL_STATES if by_id or selection.states else ("failed",))
    lineages = _Lineages(db)
    chosen = lineages.load(found)
    if not by_id:
        chosen = _not_requeued(db, [job for job in chosen if lineages.newest(job) == job])
    parents = _choose_parents(db, lineages, chosen, _cancelled_with(db, lineages, chosen))
    copies = dict(zip(parents, enqueue(db, _copies(db, parents)), strict=True))
    for part in in_parts(list(copies)):
        db.execute("UPDATE ended SET requeued = 1 WHERE job IN ?", part)
    changes = Changes(chosen, descendants=sorted(copies.keys() - chosen), copies=copies)
    return control.explain_refusals(db, selection, changes, "and only a finished job can be requeued")


class _Lineages:
    """A job and all of its copies are one step of a workflow, known by the id of the first."""

    def __init__(self, db: Database) -> None:
        self.origin: dict[int, int] = {}
        self._db = db
        self._copies: dict[int, set[int]] = defaultdict(set)  # by origin; most jobs have none

    def load(self, ids: Sequence[int]) -> list[int]:
        """Learn these jobs' lineages, and keep the jobs from being deleted. Returns those that exist."""
        sql = """
            SELECT id, requeued_from, CASE WHEN requeued_from IS NOT NULL THEN details END
            FROM job WHERE id IN ? FOR KEY SHARE
        """
        return sorted(job for part in in_parts(ids) for job in self._learn(self._db.rows(sql, part)))

    def _learn(self, rows: Sequence[Row]) -> list[int]:
        fresh: dict[int, int] = {}
        for job, original, details in rows:
            origin = json.loads(details)["origin"] if original else job
            # Any of them may have been deleted since, so copies are looked for from all three.
            fresh |= {each: origin for each in (origin, original, job) if each and each not in self.origin}
        while fresh:
            self.origin |= fresh
            for job, origin in fresh.items():
                if job != origin:
                    self._copies[origin].add(job)
            fresh = {
                copy: fresh[original]
                for part in in_parts(list(fresh))
                for copy, original in self._db.rows(
                    "SELECT id, requeued_from FROM job WHERE requeued_from IN ? FOR KEY SHARE", part
                )
                if copy not in self.origin
            }
        return [row[0] for row in rows]

    def members(self, ids: Iterable[int]) -> list[int]:
        return [member for job in ids for member in self._members(self.origin[job])]

    def newest(self, job: int) -> int:
        return max(self._members(self.origin[job]))

    def _members(self, origin: int) -> tuple[int, ...]:
        return origin, *self._copies.get(origin, ())


def _not_requeued(db: Database, ids: Sequence[int], condition: str = "true") -> list[int]:
    sql = f"SELECT job FROM ended WHERE job IN ? AND requeued IS NULL AND {condition}"
    return sorted(job for part in in_parts(ids) for job in db.ids(sql, part))


def _unsuccessful(db: Database, ids: Sequence[int]) -> list[int]:
    sql = "SELECT job FROM ended WHERE job IN ? AND state || '' <> 'succeeded'"
    return [job for part in in_parts(ids) for job in db.ids(sql, part)]


def _cancelled_with(db: Database, lineages: _Lineages, chosen: Sequence[int]) -> list[int]:
    """The later steps whose newest job was cancelled because of a parent."""
    seen = {lineages.origin[job] for job in chosen}
    generation = _unsuccessful(db, chosen)
    # Usually each is the newest of its lineage, and so a long chain need not be taken step by step.
    below = lineages.load(relatives.cancelled_below(db, lineages.members(generation)))
    is_plain = all(lineages.newest(job) == job for job in below)
    found = [job for job in below if lineages.origin[job] not in seen] if is_plain else []
    seen.update(lineages.origin[job] for job in found)
    generation += found
    while generation:
        children = lineages.load(relatives.children_of(db, lineages.members(generation)))
        newest = sorted({lineages.newest(job) for job in children if lineages.origin[job] not in seen})
        seen.update(lineages.origin[job] for job in newest)
        advance(db, newest)  # a node follows a long chain of cancellations over several ticks
        generation = _not_requeued(db, newest, "by_parent = 1")
        found += generation
    return found


def _choose_parents(
    db: Database, lineages: _Lineages, chosen: Collection[int], descendants: Collection[int]
) -> dict[int, tuple[int, ...]]:
    """The jobs to copy, parents first. Each parent is one of them, or else the newest of its lineage.

    A descendant that another failed parent would cancel again is left for that one's requeue.
    """
    originals = sorted([*chosen, *descendants], key=lambda job: (lineages.origin[job], job))
    old_parents = defaultdict(list)
    for parent, child in relatives.edges_into(db, originals):
        old_parents[child].append(parent)
    existing = set(lineages.load(sorted({parent for each in old_parents.values() for parent in each})))
    dead_ends = set(_unsuccessful(db, [lineages.newest(parent) for parent in existing]))
    optional = set(descendants)
    copied: dict[int, int] = {}  # by origin
    parents: dict[int, tuple[int, ...]] = {}
    for job in originals:
        newest = {
            copied.get(lineages.origin[parent]) or lineages.newest(parent)
            for parent in old_parents.get(job, ())
            if parent in existing
        }
        if job not in optional or all(each in parents or each not in dead_ends for each in newest):
            parents[job] = tuple(newest)
            copied[lineages.origin[job]] = job
    return parents


def _copies(db: Database, parents: Mapping[int, Sequence[int]]) -> Iterator[list[Draft]]:
    places: dict[int, int] = {}
    for part in in_parts(list(parents), 1000):
        drafts = _drafts_like(db, part)
        for job in part:
            drafts[job].parents = tuple(parent for parent in parents[job] if parent not in places)
            drafts[job].earlier = tuple(len(places) - places[each] for each in parents[job] if each in places)
            places[job] = len(places)
        yield [drafts[job] for job in part]


def _drafts_like(db: Database, originals: Collection[int]) -> dict[int, Draft]:
    rows = db.rows(
        """
        SELECT id, lane, policy, input, details, priority, grp, command, run_when, key, unique_for,
            deadline - coalesce(run_at, created_at), schedule, scheduled_for, batch
        FROM job WHERE id IN ?
        """,
        originals,
    )
    lanes = lanes_by_id(db, [row[1] for row in rows])
    policies = policies_by_id(db, [row[2] for row in rows])
    drafts = {}
    for job, lane, policy, input, details, priority, group, command, when, key, unique_for, *rest in rows:
        time_allowed, schedule, scheduled_for, batch = rest
        details = {"origin": job, **json.loads(details or "{}")}
        stencil = Stencil(
            lanes[lane],
            policies[policy],
            priority or 0,
            group or "",
            tuple(details.get("tags", ())),
            compact(details),
            command,
            # As long again as it had at first. One that never had any time is being asked for regardless.
            deadline=db.now() + time_allowed if (time_allowed or 0) > 0 else None,
            when=when or "success",
            key=key,
            unique_for=unique_for or 0,
            schedule=schedule,
            scheduled_for=scheduled_for,
            batch=batch,
            requeued_from=job,
        )
        drafts[job] = Draft(stencil, input)
    return drafts
