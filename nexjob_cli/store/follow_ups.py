"""Enqueues what jobs asked for with `ctx.enqueue`, in the transaction that records their success."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from nexjob_cli.model.attempt import Outcome
from nexjob_cli.model.catalog import Catalog
from nexjob_cli.model.draft import Draft
from nexjob_cli.model.errors import BusyError, InputError
from nexjob_cli.model.new_job import from_record
from nexjob_cli.model.plan import Plan
from nexjob_cli.model.stencils import Occasion
from nexjob_cli.store import keys
from nexjob_cli.store.database import Database
from nexjob_cli.store.declarations import Published
from nexjob_cli.store.enqueue import enqueue
from nexjob_cli.store.keys import Key
from nexjob_cli.store.lanes import lanes_by_id


class _Request(NamedTuple):
    outcome: Outcome
    drafts: list[Draft]


def enqueue_follow_ups(db: Database, outcomes: Sequence[Outcome]) -> set[int]:
    """An outcome whose follow-ups are refused turns into a failure. Returns the jobs that must wait."""
    published = Published(db.rows)
    unhindered: list[Draft] = []
    hinderable = []
    for outcome in outcomes:
        if outcome.follow_ups and outcome.kind == "succeeded":
            try:
                drafts = _plan(db, published, outcome)
            except InputError as error:
                _refuse(outcome, error)
                continue
            if any(draft.stencil.key or draft.parents for draft in drafts):
                hinderable.append(_Request(outcome, drafts))
            else:
                unhindered += drafts
    own_keys = keys.held_until_success(db, [request.outcome.attempt.job for request in hinderable])
    held_up = {job for some in _unrelated(hinderable, own_keys) for job in _try_together(db, some, own_keys)}
    if unhindered:
        enqueue(db, [unhindered])
    return held_up


def _unrelated(requests: Sequence[_Request], own_keys: Mapping[int, Key]) -> Iterator[list[_Request]]:
    """Neighbours with no key in common, which so fare together as they would one by one."""
    some: list[_Request] = []
    seen: set[Key] = set()
    for request in requests:
        touched = {(draft.stencil.lane.app, key) for draft in request.drafts if (key := draft.stencil.key)}
        if own := own_keys.get(request.outcome.attempt.job):
            touched.add(own)
        if not seen.isdisjoint(touched):
            yield some
            some, seen = [], set()
        some.append(request)
        seen |= touched
    if some:
        yield some


def _try_together(db: Database, requests: Sequence[_Request], own_keys: Mapping[int, Key]) -> list[int]:
    """If any fails, each is tried alone, so that it holds up no other. Returns the jobs that must wait."""
    jobs = [request.outcome.attempt.job for request in requests]
    try:
        with db.savepoint(), db.impatient():
            keys.give_up(db, {own_keys[job]: job for job in jobs if job in own_keys})  # to be passed on
            enqueue(db, [[draft for request in requests for draft in request.drafts]])
    except (BusyError, InputError) as error:
        if len(requests) > 1:
            return [job for request in requests for job in _try_together(db, [request], own_keys)]
        if isinstance(error, BusyError):
            return jobs
        _refuse(requests[0].outcome, error)
    return []


def _refuse(outcome: Outcome, error: InputError) -> None:
    outcome.kind, outcome.error = "aborted", f"ctx.enqueue was refused: {error}"


def _plan(db: Database, published: Published, outcome: Outcome) -> list[Draft]:
    task = outcome.attempt.task
    catalog = Catalog([published], lanes_by_id(db, [task.lane])[task.lane].app)
    context = json.loads(outcome.attempt.details or "{}").get("context", {})
    occasion = Occasion(db.now(), task.launch.root, catalog.owner().timezone, context)
    plan = Plan(map(from_record, json.loads(outcome.follow_ups or "[]")), catalog, occasion)
    return [draft for chunk in plan.chunks() for draft in chunk]
