"""The Python API."""

import builtins
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack, overload

from nexjob_cli.client import enqueueing, reasons, waiting
from nexjob_cli.client.filters import Filters, action_selection, job_id, selection_of
from nexjob_cli.client.overview import Overview
from nexjob_cli.client.scene import Scene
from nexjob_cli.client.schedule_methods import ScheduleMethods
from nexjob_cli.client.setting import Setting
from nexjob_cli.config import locate
from nexjob_cli.model import address, checks
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.durations import parse_duration
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.job import AttemptRecord, Changes, Job, Selection, State
from nexjob_cli.model.new_job import Duration, JobOptions, NewJob, Target
from nexjob_cli.model.status import Activity, NodeStatus, QueueStatus, Status
from nexjob_cli.model.times import micros, to_datetime
from nexjob_cli.store import activity, control, jobs, lanes, output, queues, scratch, search, tally
from nexjob_cli.store.connect import Clock
from nexjob_cli.store.database import Database
from nexjob_cli.store.requeue import requeue

if TYPE_CHECKING:
    from nexjob_cli.runner.context import JobContext

T = TypeVar("T")
if TYPE_CHECKING:
    Takes = Callable[[T], object] | Callable[[T, JobContext], object] | Callable[[JobContext, T], object]

_PAGE = 500


class _DryRun(Exception):
    """Rolls back an action once its effect is known."""


class Client(ScheduleMethods):
    """Enqueues, reads and controls jobs. One client can be shared between threads and across forks.

    `db` and `config` are found as the command finds them. `app` is for a caller with no jobs file
    that must choose between apps that declare the same name.
    """

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        config: str | os.PathLike[str] | None = None,
        *,
        app: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._setting = Setting(locate(config, db), app, clock)
        self._pool = self._setting.pool

    def __repr__(self) -> str:
        return f"Client(db={self.database!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close idle connections. The client opens new ones if it is used again."""
        self._pool.close()

    @property
    def database(self) -> str:
        """The database's path or URL, without a password."""
        return address.shown(self._setting.location.database)

    @property
    def jobs_file(self) -> JobsFile | None:
        return self._setting.file

    def now(self) -> datetime:
        """The time by the database's clock."""
        return to_datetime(self._pool.now())

    @overload
    def enqueue(
        self,
        target: "Takes[T]",
        input: T,
        *,
        connection: object = None,
        **options: Unpack[JobOptions],
    ) -> int: ...

    @overload
    def enqueue(
        self,
        target: Callable[..., object],
        input: Mapping[str, Any] | None = None,
        *,
        connection: object = None,
        **options: Unpack[JobOptions],
    ) -> int: ...

    @overload
    def enqueue(
        self,
        target: str | None = None,
        input: object = None,
        *,
        connection: object = None,
        **options: Unpack[JobOptions],
    ) -> int: ...

    def enqueue(
        self,
        target: Target | None = None,
        input: object = None,
        *,
        connection: object = None,
        **options: Unpack[JobOptions],
    ) -> int:
        """Store a job durably and return its id.

        With `connection`, it is stored in the caller's Postgres transaction, or not at all.
        """
        job = NewJob(target, input, **options)
        return enqueueing.enqueue_all(self._setting, [job], connection, numbered=False)[0]

    def enqueue_many(self, jobs: Iterable[NewJob], *, connection: object = None) -> builtins.list[int]:
        """Store all of the jobs as one batch, or none of them. Returns their ids in order."""
        return enqueueing.enqueue_all(self._setting, jobs, connection, numbered=True)

    def get(self, id: int) -> Job | None:
        with self._pool.reading() as db:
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
        while size := min(left, _PAGE):
            with self._pool.reading() as db:
                page = reasons.load_explained(
                    Scene(db, self._setting), search.newest(db, selection, size, before)
                )
            yield from page
            left, before = (left - size, page[-1].id) if len(page) == size else (0, None)

    def ids(self, **filters: Unpack[Filters]) -> builtins.list[int]:
        """Just the ids of the matching jobs, oldest first."""
        selection = selection_of(filters, self._setting)
        with self._pool.reading() as db:
            return search.every(db, selection)

    def attempts(self, id: int) -> builtins.list[AttemptRecord]:
        with self._pool.reading() as db:
            return jobs.attempts_of(db, job_id(id))

    def children(self, id: int) -> builtins.list[int]:
        with self._pool.reading() as db:
            return jobs.children_of(db, [job_id(id)])

    def output(self, id: int, attempt: int | None = None) -> bytes:
        """What an attempt printed, by default the latest."""
        return b"".join(self.stream_output(id, attempt))

    def stream_output(self, id: int, attempt: int | None = None, *, follow: bool = False) -> Iterator[bytes]:
        """The same in pieces. With `follow`, until the job ends, or the attempt if one is given."""
        number = None if attempt is None else checks.integer("attempt", attempt, 1)
        return waiting.stream(self._pool, job_id(id), number, follow)

    def read_output(self, id: int, attempt: int, offset: int = 0) -> tuple[bytes, int]:
        """The next piece from `offset`, empty if there is none yet, and the offset to go on from."""
        with self._pool.reading() as db:
            return output.read(db, job_id(id), checks.integer("attempt", attempt, 0), job_id(offset))

    def wait(self, id: int, timeout: Duration | None = None) -> Job:
        """The job, once it is in any final state. Raises TimeoutError."""
        self.wait_all([id], timeout)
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
        return waiting.Watch(self._pool, [job_id(each) for each in ids], timeout)

    def cancel(self, id: int) -> bool:
        """Cancel a job and the descendants that needed it. A running one is told to stop."""
        return bool(self.cancel_many(ids=[id]).changed)

    def run_now(self, id: int) -> bool:
        """End a job's delay or backoff."""
        return bool(self.run_now_many(ids=[id]).changed)

    def requeue(self, id: int) -> int | None:
        """Run a finished job again as a new one, and return that one's id."""
        return self.requeue_many(ids=[id]).copies.get(id)

    def remove(self, id: int) -> bool:
        """Delete a finished job that nothing waits on."""
        return bool(self.remove_many(ids=[id]).changed)

    def cancel_many(self, *, dry_run: bool = False, **filters: Unpack[Filters]) -> Changes:
        return self._act(lambda db, jobs: control.cancel(db, jobs, "cancelled on request"), filters, dry_run)

    def run_now_many(self, *, dry_run: bool = False, **filters: Unpack[Filters]) -> Changes:
        return self._act(control.run_now, filters, dry_run)

    def requeue_many(self, *, dry_run: bool = False, **filters: Unpack[Filters]) -> Changes:
        """With no ids and no state, this takes the failed jobs that have not been requeued yet."""
        return self._act(requeue, filters, dry_run)

    def remove_many(self, *, dry_run: bool = False, **filters: Unpack[Filters]) -> Changes:
        return self._act(control.remove, filters, dry_run)

    def _act(
        self, action: Callable[[Database, Selection], Changes], filters: Filters, dry_run: bool
    ) -> Changes:
        selection = action_selection(filters, self._setting)
        with suppress(_DryRun), self._pool.writing(create=False) as db:
            changes = action(db, selection)
            if dry_run:
                changes.copies = {}
                raise _DryRun
        return changes

    def report_progress(self, id: int, attempt: int, percent: float, message: str | None = None) -> bool:
        """For command jobs; a Python job has `ctx.progress`. False unless that attempt is running."""
        if not 0 <= percent <= 100:
            raise InputError(f"progress is a percentage from 0 to 100, but got {percent}")
        with self._pool.writing(create=False) as db:
            scratch.save_progress(db, job_id(id), checks.integer("attempt", attempt), percent, message)
            return jobs.position_of(db, id) == ("running", attempt)

    def pause_queue(self, queue: str) -> bool:
        """Start no more of its jobs, on any node. Returns whether that changed anything."""
        with self._pool.writing() as db:
            return queues.set_paused(db, checks.text("queue", queue, checks.MAX_NAME), True)

    def resume_queue(self, queue: str) -> bool:
        with self._pool.writing(create=False) as db:
            return queues.set_paused(db, checks.text("queue", queue, checks.MAX_NAME), False)

    def counts(self, queues: Collection[str] = ()) -> dict[State, int]:
        """How many jobs are in each state. This is quick however many there are."""
        with self._pool.reading() as db:
            return tally.by_state(db, lanes.matching_lanes(db, queues=queues) if queues else None)

    def activity(
        self, queues: Collection[str] = (), *, within: Duration | None = None
    ) -> builtins.list[Activity]:
        """Jobs that ended: by quarter of an hour `within` the last day at most, or else in all."""
        with self._pool.reading() as db:
            return activity.read(
                db, queues, None if within is None else db.now() - micros(parse_duration(within))
            )

    def why_unserved(self, id: int) -> builtins.list[str]:
        """Why no live daemon would take this job, or others of its batch. Empty if one would."""
        with self._pool.reading() as db:
            scene = Scene(db, self._setting)
            found = [reasons.unserved(scene, lane) for lane in lanes.lanes_of_batch(db, job_id(id))]
        return [why for why in dict.fromkeys(found) if why]

    def status(self, queues: Collection[str] = ()) -> Status:
        """Counts, queues, resources, nodes, schedules and problems, of all queues or of those given."""
        schedules = self.schedules(queues)
        with self._pool.reading() as db:
            return Overview(Scene(db, self._setting), queues).status(schedules)

    def queues(self, names: Collection[str] = ()) -> builtins.list[QueueStatus]:
        with self._pool.reading() as db:
            return Overview(Scene(db, self._setting), names).queues()

    def nodes(self, queues: Collection[str] = ()) -> builtins.list[NodeStatus]:
        with self._pool.reading() as db:
            return Overview(Scene(db, self._setting), queues).nodes()
