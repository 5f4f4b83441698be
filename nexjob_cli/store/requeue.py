"""Runs finished jobs again as new ones, bringing back the descendants that were cancelled with them."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from nexjob_cli.model.codec import compact
from nexjob_cli.model.draft import Draft, Stencil
from nexjob_cli.model.job import FINAL_STATES, Changes, Selection
from nexjob_cli.store import control, jobs
from nexjob_cli.store.database import Database, in_parts
from nexjob_cli.store.enqueue import enqueue
from nexjob_cli.store.lanes import lanes_by_id, policies_by_id


def requeue(db: Database, selection: Selection) -> Changes:
    db.lock("requeue")  # two at once would each find the same descendants not yet copied
    by_filter = selection.ids is None and not selection.states
    chosen = control.candidates(db, selection, ("failed",) if by_filter else FINAL_STATES)
    if by_filter:
        copied = _latest_copies(db, chosen)
        chosen = [job for job in chosen if job not in copied]
    descendants = _cancelled_with(db, chosen)
    parents = _newest_parents(db, [*chosen, *descendants])
    originals = _parents_first(parents)
    copies = dict(zip(originals, enqueue(db, _copies(db, originals, parents)), strict=True))
    changes = Changes(chosen, descendants=descendants, copies=copies)
    return control.explain_refusals(db, selection, changes, "and only a finished job can be requeued")


def _latest_copies(db: Database, ids: Sequence[int]) -> dict[int, int]:
    sql = "SELECT requeued_from, max(id) FROM job WHERE requeued_from IN ? GROUP BY requeued_from"
    return {job: copy for part in in_parts(ids) for job, copy in db.rows(sql, part)}


def _cancelled_with(db: Database, chosen: Sequence[int]) -> list[int]:
    seen, found, generation = set(chosen), [], chosen
    while generation:
        children = [child for child in jobs.children_of(db, generation) if child not in seen]
        seen.update(children)
        generation = [
            child
            for part in in_parts(children)
            for child in db.ids(
                """
                SELECT e.job FROM ended e WHERE e.job IN ? AND e.by_parent = 1
                AND (SELECT 1 FROM job WHERE requeued_from = e.job LIMIT 1) IS NULL
                """,
                part,
            )
        ]
        found += generation
    return sorted(found)


def _newest_parents(db: Database, originals: Sequence[int]) -> dict[int, set[int]]:
    """For each, the newest copy of each parent, stopping at one that is about to be copied itself."""
    parents: dict[int, set[int]] = {job: set() for job in originals}
    edges = [
        edge
        for part in in_parts(originals)
        for edge in db.rows("SELECT child, parent FROM edge WHERE child IN ?", part)
    ]
    successor: dict[int, int] = {}
    stale = {parent for _, parent in edges}
    while newer := _latest_copies(db, [job for job in stale if job not in parents]):
        successor |= newer
        stale = set(newer.values())
    for child, parent in edges:
        while parent in successor:
            parent = successor[parent]
        parents[child].add(parent)
    return parents


def _parents_first(parents: dict[int, set[int]]) -> list[int]:
    """Oldest first, except that a parent's newest copy can be younger than its child."""
    ordered: dict[int, None] = {}
    blocked: dict[int, list[int]] = defaultdict(list)
    for job in sorted(parents):
        ready = [job]
        for each in ready:
            if missing := [parent for parent in parents[each] if parent in parents and parent not in ordered]:
                blocked[max(missing)].append(each)
            else:
                ordered[each] = None
                ready += blocked.pop(each, [])
    return list(ordered)


def _copies(db: Database, originals: Sequence[int], parents: dict[int, set[int]]) -> Iterator[list[Draft]]:
    places = {job: place for place, job in enumerate(originals)}
    for part in in_parts(originals, 1000):
        drafts = _drafts_like(db, part)
        for job, draft in drafts.items():
            draft.parents = tuple(parent for parent in parents[job] if parent not in places)
            draft.earlier = tuple(places[job] - places[parent] for parent in parents[job] if parent in places)
        yield [drafts[job] for job in part]


def _drafts_like(db: Database, originals: Collection[int]) -> dict[int, Draft]:
    rows = db.rows(
        """
        SELECT id, lane, policy, input, details, priority, grp, command, run_when, key, unique_for,
            deadline - coalesce(run_at, created_at), schedule, scheduled_for, batch
        FROM job WHERE id IN ? FOR KEY SHARE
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
