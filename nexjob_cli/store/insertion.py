"""Writes drafts as jobs. Every job comes into being here."""

from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter

from nexjob_cli.model.decide import wake_at
from nexjob_cli.model.draft import Draft, Stencil
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.job import State
from nexjob_cli.store import keys
from nexjob_cli.store.database import Database, Row, in_parts
from nexjob_cli.store.lanes import lane_ids, policy_ids

_JOB_COLUMNS = (
    *("lane", "policy", "created_at", "run_at", "deadline", "schedule", "scheduled_for", "requeued_from"),
    *("unique_for", "priority", "grp", "run_when", "key", "command", "details", "batch"),
)
_LIVE_COLUMNS = ("lane", "state", "run_at", "deadline", "wake_at", "schedule", "priority", "grp", "run_when")

_New = tuple[int, Draft]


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
        if not new:
            return
        self._now = self._db.now()
        stencils = {draft.stencil for _, draft in new}
        self._lanes = lane_ids(self._db, [stencil.lane for stencil in stencils])
        self._policies = policy_ids(self._db, [stencil.policy for stencil in stencils])
        self._insert_jobs(new, stencils)
        if any(stencil.tags for stencil in stencils):
            tags = [(tag, job) for job, draft in new for tag in draft.stencil.tags]
            self._db.insert("tag", ("name", "job"), tags)
        roots = [each for each in new if not (each[1].parents or each[1].earlier)]
        self._insert_roots(roots)
        if len(roots) < len(new):
            places = {draft: first + offset for offset, draft in enumerate(drafts)}
            self._insert_children([each for each in new if each[1].parents or each[1].earlier], places)
        self._db.wake_after_commit = True

    def _number(self, drafts: Sequence[Draft]) -> list[_New]:
        """Give each draft its id, and return those that are not duplicates."""
        keyed = {draft: (draft.stencil.lane.app, key) for draft in drafts if (key := draft.stencil.key)}
        if not keyed:
            ids = self._db.new_job_ids(len(drafts))
            self.ids.extend(ids)
            return list(zip(ids, drafts, strict=True))
        is_requeue = next(iter(keyed)).stencil.requeued_from is not None
        holders = keys.lock_and_find_holders(self._db, set(keyed.values()), unfinished_only=is_requeue)
        self._reused.update(holders.values())
        takers = {key: draft for draft, key in reversed(keyed.items()) if key not in holders}
        duplicates = {draft for draft, key in keyed.items() if takers.get(key) is not draft}
        kept = [draft for draft in drafts if (draft.step_of or draft) not in duplicates]
        numbered = dict(zip(kept, self._db.new_job_ids(len(kept)) if kept else (), strict=True))
        if taken := {key: numbered[draft] for key, draft in takers.items()}:
            keys.assign(self._db, taken)
        holders |= taken
        self.ids.extend(numbered.get(draft) or holders[keyed[draft.step_of or draft]] for draft in drafts)
        return [(job, draft) for draft, job in numbered.items()]

    def _insert_jobs(self, new: list[_New], stencils: Iterable[Stencil]) -> None:
        if self._one_batch:
            self._batch = self._batch or new[0][0]
        shared = {stencil: self._job_values(stencil) for stencil in stencils}
        # A workflow's batch is known by the id of the job that was asked for.
        named = set() if self._one_batch else {draft.step_of for _, draft in new if draft.step_of}
        if named:
            batches = {draft: job for job, draft in new if draft in named}
            own = [(job, d.input, batches.get(d.step_of or d, d.stencil.batch)) for job, d in new]
            shared = {stencil: values[:-1] for stencil, values in shared.items()}
            self._insert("job", ("id", "input", "batch"), own, _JOB_COLUMNS[:-1], shared, new)
        else:
            self._insert(
                "job", ("id", "input"), [(job, d.input) for job, d in new], _JOB_COLUMNS, shared, new
            )

    def _job_values(self, s: Stencil) -> Row:
        return (
            *(self._lanes[s.lane], self._policies[s.policy], self._now, s.run_at, s.deadline, s.schedule),
            *(s.scheduled_for, s.requeued_from, s.unique_for or None, s.priority or None, s.group or None),
            *(None if s.when == "success" else s.when, s.key, s.command, s.details, s.batch or self._batch),
        )

    def _insert_roots(self, roots: list[_New]) -> None:
        shared = {}
        for stencil, count in Counter([draft.stencil for _, draft in roots]).items():
            state: State = "scheduled" if (stencil.run_at or 0) > self._now else "queued"
            shared[stencil] = self._live_values(stencil, state, count)
        if late := {each for each in shared if each.deadline is not None and each.deadline <= self._now}:
            self.undecided += [job for job, draft in roots if draft.stencil in late]
        self._insert("live", ("job",), [(job,) for job, _ in roots], _LIVE_COLUMNS, shared, roots)

    def _insert_children(self, children: list[_New], places: Mapping[Draft, int]) -> None:
        parents = {
            job: {*draft.parents, *(self.ids[places[draft] - back] for back in draft.earlier)} - {job}
            for job, draft in children
        }
        stored = {parent for _, draft in children for parent in draft.parents}
        stored.update(parent for each in parents.values() for parent in each if parent in self._reused)
        finished = self._lock_parents(stored)
        self.undecided += [job for job, each in parents.items() if not each or not finished.isdisjoint(each)]
        counts = Counter([draft.stencil for _, draft in children])
        shared = {stencil: self._live_values(stencil, "waiting", count) for stencil, count in counts.items()}
        own = [(job, len(each - finished)) for job, each in parents.items()]
        self._insert("live", ("job", "pending"), own, _LIVE_COLUMNS, shared, children)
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
        own_columns: Sequence[str],
        own: list[Row],
        shared_columns: Sequence[str],
        shared: Mapping[Stencil, Row],
        new: list[_New],
    ) -> None:
        """Most columns are the same for all jobs of a chunk. Those are sent once, and nulls not at all."""
        if not new:
            return
        first, *others = shared.values()
        varying = sorted(
            {at for values in set(others) for at, value in enumerate(values) if value != first[at]}
        )
        same = {name: value for name, value in zip(shared_columns, first, strict=True) if value is not None}
        for at in varying:
            same.pop(shared_columns[at], None)
        if varying:
            pick = itemgetter(*varying) if len(varying) > 1 else itemgetter(slice(varying[0], varying[0] + 1))
            rest = {stencil: pick(values) for stencil, values in shared.items()}
            own = [row + rest[draft.stencil] for row, (_, draft) in zip(own, new, strict=True)]
        self._db.insert(table, (*own_columns, *(shared_columns[at] for at in varying)), own, same)
