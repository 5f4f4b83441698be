"""The part of the Python API that reads jobs and waits for them."""

import builtins
import time
from collections.abc import Iterator, Sequence
from typing import Unpack

from nexjob_cli.client import reasons, waiting
from nexjob_cli.client.filters import Filters, job_id, selection_of
from nexjob_cli.client.scene import Scene
from nexjob_cli.client.setting import Setting
from nexjob_cli.model import checks
from nexjob_cli.model.job import AttemptRecord, Job, State
from nexjob_cli.model.new_job import Duration
from nexjob_cli.store import jobs, output, relatives, search

PAGE = 500


class ReadingMethods:
    _setting: Setting

    def get(self, id: int) -> Job | None:
        with self._setting.pool.reading() as db:
            found = reasons.load_explained(Scene(db, self._setting), [job_id(id)])
        return found[0] if found else None

    def list(
        self, *, limit: int | None = None, before: int | None = None, **filters: Unpack[Filters]
    ) -> builtins.list[Job]:
        """The matching jobs, newest first. `before` is an id, for paging."""
        return [*self.iterate(limit=limit, before=before, **filters)]

    def iterate(
        self, *, limit: int | None = None, before: int | None = None, **filters: Unpack[Filters]
    ) -> Iterator[Job]:
        """As `list`, a page at a time, with no transaction left open in between."""
        selection = selection_of(filters, self._setting)
        left = checks.MAX_ID if limit is None else checks.integer("limit", limit, 0, checks.MAX_ID)
        before = None if before is None else job_id(before)
        while size := min(left, PAGE):
            with self._setting.pool.reading() as db:
                page = reasons.load_explained(
                    Scene(db, self._setting), search.newest(db, selection, size, before)
                )
            yield from page
            left, before = (left - size, page[-1].id) if len(page) == size else (0, None)

    def ids(self, **filters: Unpack[Filters]) -> builtins.list[int]:
        """Just the ids of the matching jobs, oldest first."""
        selection = selection_of(filters, self._setting)
        with self._setting.pool.reading() as db:
            return search.every(db, selection)

    def attempts(self, id: int) -> builtins.list[AttemptRecord]:
        with self._setting.pool.reading() as db:
            return jobs.attempts_of(db, job_id(id))

    def children(self, id: int) -> builtins.list[int]:
        with self._setting.pool.reading() as db:
            return relatives.children_of(db, [job_id(id)])

    def output(self, id: int, attempt: int | None = None) -> bytes:
        """What an attempt printed, by default the latest."""
        return b"".join(self.stream_output(id, attempt))

    def stream_output(self, id: int, attempt: int | None = None, *, follow: bool = False) -> Iterator[bytes]:
        """The same in pieces. With `follow`, until the job ends, or the attempt if one is given."""
        for piece in self._pieces_and_pauses(id, attempt, follow):
            if isinstance(piece, bytes):
                yield piece
            else:
                time.sleep(piece)

    def _pieces_and_pauses(self, id: int, attempt: int | None, follow: bool) -> Iterator[bytes | float]:
        number = None if attempt is None else checks.integer("attempt", attempt, 1)
        return waiting.stream(self._setting.pool, job_id(id), number, follow)

    def read_output(self, id: int, attempt: int, offset: int = 0) -> tuple[bytes, int]:
        """The next piece from `offset`, empty if there is none yet, and the offset to go on from."""
        with self._setting.pool.reading() as db:
            return output.read(db, job_id(id), checks.integer("attempt", attempt, 0), job_id(offset))

    def wait(self, id: int, timeout: Duration | None = None) -> Job:
        """The job, once it is in any final state. Raises TimeoutError."""
        self.wait_all([id], timeout)
        return self._require(id)

    def _require(self, id: int) -> Job:
        if (job := self.get(id)) is None:
            raise waiting.no_such_job(id)
        return job

    def wait_all(self, ids: Sequence[int], timeout: Duration | None = None) -> dict[int, State]:
        """The final state of each job, once all have one. Raises TimeoutError."""
        watch = self._watch(ids, timeout)
        while (pause := watch.look()) is not None:
            time.sleep(pause)
        return watch.ended

    def _watch(self, ids: Sequence[int], timeout: Duration | None) -> waiting.Watch:
        return waiting.Watch(self._setting.pool, [job_id(each) for each in ids], timeout)
