"""Enqueues occurrences of schedules, for the clock and for `schedule trigger` alike."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from nexjob_cli.model.catalog import Catalog
from nexjob_cli.model.decide import Verdict
from nexjob_cli.model.draft import Draft, Stencil
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.new_job import NewJob, from_record
from nexjob_cli.model.plan import Plan
from nexjob_cli.model.policy import Policy
from nexjob_cli.model.stencils import Occasion
from nexjob_cli.store import aftermath
from nexjob_cli.store.database import Database
from nexjob_cli.store.declarations import Published
from nexjob_cli.store.enqueue import enqueue
from nexjob_cli.store.schedules import Schedule
from nexjob_cli.store.transitions import Change, apply, standings


class _Skip(NamedTuple):
    place: int
    reason: str
    alert: bool


def request_of(schedule: Schedule) -> NewJob:
    return from_record(json.loads(schedule.request)) if schedule.request else NewJob(schedule.name)


class Firing:
    """Collects occurrences of any number of schedules, then stores them in one go."""

    def __init__(
        self, db: Database, schedules: Sequence[Schedule], *, by_hand: bool = False, host: str = ""
    ) -> None:
        self._db = db
        self._now = db.now()
        self._by_hand = by_hand
        self._host = host
        self._published = Published(db.rows)
        self._published.prefetch([str(request_of(each).target or "") for each in schedules])
        self._drafts: list[Draft] = []
        self._named: list[int] = []
        self._skips: list[_Skip] = []

    def add(
        self,
        schedule: Schedule,
        occurrences: Sequence[int],
        *,
        after: Sequence[int] = (),
        in_turn: bool = False,
    ) -> None:
        """`after` holds back the first occurrence and, with `in_turn`, each holds back the next."""
        previous: list[int] = []
        for occurrence in occurrences:
            drafts, named = self._plan(schedule, occurrence, request_of(schedule))
            first = len(self._drafts)
            for place, draft in enumerate(drafts, first):
                if not draft.earlier and (after or previous):
                    draft.stencil.when = "always"
                    draft.parents, draft.earlier = tuple(after), tuple(place - each for each in previous)
            self._named.append(first + named)
            self._drafts += drafts
            if in_turn:
                after, previous = (), list(range(first, len(self._drafts)))

    def skip(self, schedule: Schedule, occurrence: int, reason: str, *, alert: bool) -> None:
        alone = request_of(schedule)._replace(
            only=True, downstream=False, key=None, unique_for=None, deadline=None
        )
        self._skips.append(_Skip(len(self._drafts), reason, alert))
        self._drafts += self._plan(schedule, occurrence, alone)[0]

    def store(self) -> list[int]:
        """The id of the scheduled job itself, for each occurrence that was added."""
        ids = enqueue(self._db, [self._drafts] if self._drafts else [])
        if skips := {ids[skip.place]: skip for skip in self._skips}:
            changes = [
                Change(each, Verdict(each._replace(state="skipped"), skips[each.job].reason))
                for each in standings(self._db, list(skips))
            ]
            apply(self._db, changes)
            aftermath.follow(self._db, [job for job, skip in skips.items() if skip.alert])
        return [ids[place] for place in self._named]

    def _plan(self, schedule: Schedule, occurrence: int, job: NewJob) -> tuple[list[Draft], int]:
        catalog = Catalog([self._published], schedule.app)
        # A deadline counts from when the run was due, however late it is enqueued.
        due = self._now if self._by_hand else occurrence + schedule.timing.delay(schedule.name, occurrence)
        occasion = Occasion(min(due, self._now), "/", schedule.timing.timezone, {}, schedule.id, occurrence)
        plan = Plan([job], catalog, occasion._replace(host=self._host))
        try:
            return [draft for chunk in plan.chunks() for draft in chunk], plan.first_position
        except InputError:
            lane = catalog.lane_for_unresolved(str(job.target), job.queue)
            stencil = Stencil(lane, Policy(), schedule=schedule.id, scheduled_for=occurrence)
            return [Draft(stencil, None if job.input is None else json.dumps(job.input))], 0
