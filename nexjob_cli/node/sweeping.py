"""Retention: deletes old finished jobs of this node's app, a chunk each tick."""

import time
from collections.abc import Sequence

from nexjob_cli.model.declaration import DAY, JobsFile
from nexjob_cli.model.times import micros
from nexjob_cli.store import activity, batches, publishing, relatives, retention, tally
from nexjob_cli.store.database import Database
from nexjob_cli.store.lanes import lanes_by_id
from nexjob_cli.store.retention import Finished

_CHUNK = 2000
_BREATHER = 0.005  # between chunks, for other writers
_LONGEST_INTERVAL = 600.0
_CATCHING_UP = 4  # how much faster than real time retention follows a clock that has leapt ahead


class Sweeper:
    def __init__(self) -> None:
        self.due_at = 0.0  # monotonic
        self._cursor: int | None = None
        self._last_began: float | None = None

    @property
    def is_midway(self) -> bool:
        return self._cursor is not None

    def step(self, db: Database, file: JobsFile) -> None:
        periods = [keep for keep in (file.keep_succeeded, file.keep_failed) if keep is not None]
        if self._cursor is None:
            tally.fold(db)
            activity.fold(db)
            # A daemon with no file must not apply the default periods to an app whose file has others.
            if periods and (file.path or file.app.name not in publishing.merged_versions(db)):
                self._begin(db, file)
        if self._cursor is not None:
            self._cursor = self._sweep(db, file, self._cursor) if periods else None
        interval = min(_LONGEST_INTERVAL, max(1.0, min(periods, default=DAY) / 10))
        self.due_at = time.monotonic() + (_BREATHER if self.is_midway else interval)

    def _begin(self, db: Database, file: JobsFile) -> None:
        began = time.monotonic()
        step = DAY if self._last_began is None else _CATCHING_UP * (began - self._last_began)
        self._now = retention.trusted_time(db, file.app.name, db.now(), micros(step))
        self._cursor, self._last_began = 0, began
        self._unfinished_batches: dict[int, bool] = {}
        self._latest: set[int] = set()
        self._lanes_seen: set[int] = set()

    def _sweep(self, db: Database, file: JobsFile, after: int) -> int | None:
        succeeded, failed = (
            0 if keep is None else self._now - micros(keep)
            for keep in (file.keep_succeeded, file.keep_failed)
        )
        chunk = retention.finished_after(db, after, _CHUNK)
        lanes = lanes_by_id(db, [each.lane for each in chunk])
        old = [
            each
            for each in chunk
            if each.finished_at < (succeeded if each.state == "succeeded" else failed)
            and each.finished_at + (each.unique_for or 0) < self._now
            and lanes[each.lane].app == file.app.name
        ]
        declared = {each.lane for each in old if lanes[each.lane].name in file.jobs} - self._lanes_seen
        if declared:
            self._latest |= retention.latest_runs(db, declared)
            self._lanes_seen |= declared
        if unneeded := self._unneeded(db, old):
            retention.delete(db, unneeded)
        is_past_the_old = all(each.created_at >= max(succeeded, failed) for each in chunk)
        return None if len(chunk) < _CHUNK or is_past_the_old else chunk[-1].job

    def _unneeded(self, db: Database, old: Sequence[Finished]) -> list[int]:
        if unmet := {each.batch for each in old if each.batch} - self._unfinished_batches.keys():
            unfinished = batches.unfinished(db, unmet)
            self._unfinished_batches |= {batch: batch in unfinished for batch in unmet}
        jobs = [
            each.job
            for each in old
            if each.job not in self._latest and not (each.batch and self._unfinished_batches[each.batch])
        ]
        awaited = {parent for parent, _ in relatives.edges_to_unfinished(db, jobs)}
        unneeded = set(jobs).difference(awaited)
        # Without its copy, a failed job would look as if it had never been requeued, and could be again.
        originals = {each.job: each.requeued_from for each in old if each.requeued_from}
        staying = retention.still_stored(db, list(set(originals.values()) - unneeded))
        for job in jobs:  # oldest first, so that copies of copies stay too
            if originals.get(job) in staying:
                staying.add(job)
        return sorted(unneeded - staying)
