"""Writes drafts as jobs. Every job comes into being here."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

from nexjob_cli.model.decide import wake_at
from nexjob_cli.model.draft import Draft, Stencil
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.job import State
from nexjob_cli.store import batches, keys
from nexjob_cli.store.database import Database, Row, in_parts
from nexjob_cli.store.lanes import lane_ids, policy_ids

_JOB_COLUMNS = (
    *("lane", "policy", "created_at", "run_at", "deadline", "schedule", "scheduled_for", "requeued_from"),
    *("unique_for", "priority", "grp", "run_when", "key", "command", "details", "batch"),
)
_LIVE_COLUMNS = ("lane", "state", "run_at", "deadline", "wake_at", "schedule", "priority", "grp", "run_when")


class _New(NamedTuple):
    """Drafts with their ids, as columns."""

    jobs: Sequence[int]
    drafts: Sequence[Draft]
    stencils: list[Stencil]
    counts: Mapping[Stencil, int]

    @classmethod
    def of(cls, jobs: Sequence[int], drafts: Sequence[Draft]) -> "_New":
        stencils = [draft.stencil for draft in drafts]
        is_uniform = stencils and stencils.count(stencils[0]) == len(stencils)
        return cls(jobs, drafts, stencils, {stencils[0]: len(stencils)} if is_uniform else Counter(stencils))

    def only(self, wanted: Sequence[bool]) -> "_New":
        return self.of(list(compress(self.jobs, wanted)), list(compress(self.drafts, wanted)))

    def pairs(self) -> Iterator[tuple[int, Draft]]:
        return zip(self.jobs, self.drafts, strict=True)


class Insertion:
    """Drafts added in one transaction, a chunk at a time."""

    def __init__(self, db: Database, *, one_batch: bool = False) -> None:
        self.ids = array("q")  # of every draft so far; a duplicate has that of the job holding its key
        self.undecided: list[int] = []  # born past their deadline, or to parents that have already ended
        self._db = db
        self._one_batch = one_batch
        self._batch: int | None = None
        self._reused: set[int] = set()

    def add(self, drafts: Sequence[Draft]) -> None:
        first = len(self.ids)
        new = self._number(drafts)
        if not new.jobs:
            return
        self._now = self._db.now()
        self._lanes = lane_ids(self._db, [stencil.lane for stencil in new.counts])
        self._policies = policy_ids(self._db, [stencil.policy for stencil in new.counts])
        # `live` goes first: it takes little to send, and keeps a server busy while the rest is made ready.
        is_root = [not (draft.parents or draft.earlier) for draft in new.drafts]
        if all(is_root):
            self._insert_roots(new)
        else:
            self._insert_roots(new.only(is_root))
            places = {draft: first + offset for offset, draft in enumerate(drafts)}
            self._insert_children(new.only([not each for each in is_root]), places)
        self._insert_jobs(new)
        if any(stencil.tags for stencil in new.counts):
            tags = [(tag, job) for job, draft in new.pairs() for tag in draft.stencil.tags]
            self._db.insert("tag", ("name", "job"), tags)
        self._db.wake_after_commit = True

    def _number(self, drafts: Sequence[Draft]) -> _New:
        """Give each draft its id, and return those that are not duplicates."""
        keyed = {draft: (draft.stencil.lane.app, key) for draft in drafts if (key := draft.stencil.key)}
        if not keyed:
            ids = self._db.new_job_ids(len(drafts))
            self.ids.extend(ids)
            return _New.of(ids, drafts)
        is_requeue = next(iter(keyed)).stencil.requeued_from is not None
        holders = keys.lock_and_find_holders(self._db, set(keyed.values()), unfinished_only=is_requeue)
        self._reused.update(holders.values())
        takers = {key: draft for draft, key in reversed(keyed.items()) if key not in holders}
        duplicates = {draft for draft, key in keyed.items() if takers.get(key) is not draft}
        kept = [draft for draft in drafts if (draft.step_of or draft) not in duplicates]
        ids = self._db.new_job_ids(len(kept)) if kept else ()
        numbered = dict(zip(kept, ids, strict=True))
        if taken := {key: numbered[draft] for key, draft in takers.items()}:
            keys.assign(self._db, taken)
        holders |= taken
        self.ids.extend(numbered.get(draft) or holders[keyed[draft.step_of or draft]] for draft in drafts)
        return _New.of(ids, kept)

    def _insert_jobs(self, new: _New) -> None:
        own: dict[str, Sequence[object]] = {"id": new.jobs, "input": [draft.input for draft in new.drafts]}
        if self._one_batch:
            self._batch = self._batch or new.jobs[0]
            batches.add(self._db, [(self._batch, new.jobs[0]), (self._batch, new.jobs[-1])])
        elif any(draft.step_of or draft.stencil.batch for draft in new.drafts):
            # A workflow's batch is known by the id of the job that was asked for.
            named = {draft.step_of for draft in new.drafts}
            ids = {draft: job for job, draft in new.pairs() if draft in named}
            own["batch"] = each = [
                ids.get(draft.step_of or draft, draft.stencil.batch) for draft in new.drafts
            ]
            batches.add(self._db, zip(each, new.jobs, strict=True))
        self._insert("job", own, _JOB_COLUMNS, {s: self._job_values(s) for s in new.counts}, new)

    def _job_values(self, s: Stencil) -> Row:
        return (
            *(self._lanes[s.lane], self._policies[s.policy], self._now, s.run_at, s.deadline, s.schedule),
            *(s.scheduled_for, s.requeued_from, s.unique_for or None, s.priority or None, s.group or None),
            *(None if s.when == "success" else s.when, s.key, s.command, s.details, self._batch),
        )

    def _insert_roots(self, roots: _New) -> None:
        shared, late = {}, set()
        for stencil, count in roots.counts.items():
            state: State = "scheduled" if (stencil.run_at or 0) > self._now else "queued"
            shared[stencil] = self._live_values(stencil, state, count)
            if stencil.deadline is not None and stencil.deadline <= self._now:
                late.add(stencil)
        if late:
            self.undecided += [job for job, draft in roots.pairs() if draft.stencil in late]
        if shared:
            self._insert("live", {"job": roots.jobs}, _LIVE_COLUMNS, shared, roots)

    def _insert_children(self, children: _New, places: Mapping[Draft, int]) -> None:
        parents = {
            job: {*draft.parents, *(self.ids[places[draft] - back] for back in draft.earlier)} - {job}
            for job, draft in children.pairs()
        }
        stored = {parent for draft in children.drafts for parent in draft.parents}
        stored.update(parent for each in parents.values() for parent in each if parent in self._reused)
        finished = self._lock_parents(stored)
        self.undecided += [job for job, each in parents.items() if not each or not finished.isdisjoint(each)]
        shared = {each: self._live_values(each, "waiting", count) for each, count in children.counts.items()}
        own = {"job": children.jobs, "pending": [len(each - finished) for each in parents.values()]}
        self._insert("live", own, _LIVE_COLUMNS, shared, children)
        edges = [(parent, job) for job, each in parents.items() for parent in each]
        self._db.insert("edge", ("parent", "child"), edges)

    def _lock_parents(self, parents: set[int]) -> set[int]:
        """Keep the unfinished ones from ending until their new children are visible. Returns the rest."""
        finished = set(parents)
        for part in in_parts(sorted(parents)):
            finished.difference_update(
                self._db.ids("SELECT job FROM live WHERE job IN ? FOR KEY SHARE", part)
            )
        if finished and (
            unknown := finished - set(self._db.ids("SELECT job FROM ended WHERE job IN ?", list(finished)))
        ):
            raise InputError(f"there is no job {min(unknown)} to run after: see `nexjob ls`")
        return finished

    def _live_values(self, s: Stencil, state: State, count: int) -> Row:
        lane, run_at = self._lanes[s.lane], s.run_at or self._now
        self._db.count_changes[lane, state] += count
        self._db.events[s.lane.queue, "enqueued"] += count
        when = s.when if state == "waiting" else None
        wake = wake_at(state, run_at, s.deadline)
        return (lane, state, run_at, s.deadline, wake, s.schedule, s.priority, s.group, when)

    def _insert(
        self,
        table: str,
        own: Mapping[str, Sequence[object]],
        shared_columns: Sequence[str],
        shared: Mapping[Stencil, Row],
        new: _New,
    ) -> None:
        """Most columns are the same for all jobs of a chunk. Those are sent once, and nulls not at all."""
        first = shared[new.stencils[0]]
        if len(shared) > 1:
            columns = enumerate(zip(*shared.values(), strict=True))
            own = {
                shared_columns[at]: [shared[stencil][at] for stencil in new.stencils]
                for at, values in columns
                if values.count(first[at]) < len(values)
            } | dict(own)
        pairs = zip(shared_columns, first, strict=True)
        same = {name: value for name, value in pairs if value is not None and name not in own}
        self._db.insert_columns(table, own, same)
