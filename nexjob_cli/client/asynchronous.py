"""The Python API for asyncio. Each call runs the `Client` method of the same name in a thread."""

import asyncio
import builtins
import contextvars
import os
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial, wraps
from itertools import islice
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack, overload

from nexjob_cli.client.client import Client
from nexjob_cli.client.filters import Filters
from nexjob_cli.client.reading_methods import PAGE
from nexjob_cli.client.signatures import Options, T, Takes, TakesKeywords, TakesNothing
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.job import Job, State
from nexjob_cli.model.new_job import Duration, NewJob
from nexjob_cli.store.connect import Clock

P = ParamSpec("P")
R = TypeVar("R")


def _threaded(
    method: Callable[Concatenate[Client, P], R],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, R]]:
    async def call(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(method, self._client, *args, **kwargs)

    return wraps(method)(call)


class AsyncClient:
    """`Client`, awaited. It belongs to no event loop, so it can be made at import time."""

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        config: str | os.PathLike[str] | None = None,
        *,
        app: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._client = Client(db, config, app=app, clock=clock)

    def __repr__(self) -> str:
        return f"Async{self._client!r}"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def database(self) -> str:
        return self._client.database

    @property
    def jobs_file(self) -> JobsFile | None:
        return self._client.jobs_file

    @overload
    async def enqueue(self, target: Takes[T], input: T, **options: Unpack[Options]) -> int: ...
    @overload
    async def enqueue(self, target: TakesNothing, input: None = None, **options: Unpack[Options]) -> int: ...
    @overload
    async def enqueue(
        self, target: TakesKeywords, input: dict[str, Any], **options: Unpack[Options]
    ) -> int: ...
    @overload
    async def enqueue(
        self, target: str | None = None, input: object = None, **options: Unpack[Options]
    ) -> int: ...

    async def enqueue(
        self, target: Any = None, input: object = None, *, connection: object = None, **options: Any
    ) -> int:
        """As `Client.enqueue`, but `connection` may also be an asynchronous one."""
        return await self._store(partial(self._client.enqueue, target, input, **options), connection)

    async def enqueue_many(self, jobs: Iterable[NewJob], *, connection: object = None) -> builtins.list[int]:
        return await self._store(partial(self._client.enqueue_many, jobs), connection)

    async def _store(self, enqueue: Callable[..., R], connection: object) -> R:
        if self._client._joinable(connection) is None:
            return await asyncio.to_thread(enqueue)
        return await _in_transaction(enqueue, connection)

    async def iterate(
        self, *, limit: int | None = None, before: int | None = None, **filters: Unpack[Filters]
    ) -> AsyncIterator[Job]:
        jobs = self._client.iterate(limit=limit, before=before, **filters)
        while page := await asyncio.to_thread(lambda: [*islice(jobs, PAGE)]):
            for job in page:
                yield job

    async def stream_output(
        self, id: int, attempt: int | None = None, *, follow: bool = False
    ) -> AsyncIterator[bytes]:
        pieces = self._client._pieces_and_pauses(id, attempt, follow)
        while (piece := await asyncio.to_thread(lambda: next(pieces, None))) is not None:
            if isinstance(piece, bytes):
                yield piece
            else:
                await asyncio.sleep(piece)

    async def wait(self, id: int, timeout: Duration | None = None) -> Job:
        await self.wait_all([id], timeout)
        return await asyncio.to_thread(self._client._require, id)

    async def wait_all(self, ids: Sequence[int], timeout: Duration | None = None) -> dict[int, State]:
        """Holds no thread between looks, so any number of tasks can wait at once."""
        watch = self._client._watch(ids, timeout)
        while (pause := await asyncio.to_thread(watch.look)) is not None:
            await asyncio.sleep(pause)
        return watch.ended

    close = _threaded(Client.close)
    now = _threaded(Client.now)
    enqueue_packed = _threaded(Client.enqueue_packed)

    get = _threaded(Client.get)
    list = _threaded(Client.list)
    ids = _threaded(Client.ids)
    attempts = _threaded(Client.attempts)
    children = _threaded(Client.children)
    output = _threaded(Client.output)
    read_output = _threaded(Client.read_output)

    cancel = _threaded(Client.cancel)
    run_now = _threaded(Client.run_now)
    requeue = _threaded(Client.requeue)
    remove = _threaded(Client.remove)
    cancel_many = _threaded(Client.cancel_many)
    run_now_many = _threaded(Client.run_now_many)
    requeue_many = _threaded(Client.requeue_many)
    remove_many = _threaded(Client.remove_many)
    report_progress = _threaded(Client.report_progress)
    pause_queue = _threaded(Client.pause_queue)
    resume_queue = _threaded(Client.resume_queue)

    counts = _threaded(Client.counts)
    why_unserved = _threaded(Client.why_unserved)
    status = _threaded(Client.status)
    queues = _threaded(Client.queues)
    nodes = _threaded(Client.nodes)
    activity = _threaded(Client.activity)
    glance = _threaded(Client.glance)
    failures = _threaded(Client.failures)
    graph = _threaded(Client.graph)

    schedules = _threaded(Client.schedules)
    upsert_schedule = _threaded(Client.upsert_schedule)
    remove_schedule = _threaded(Client.remove_schedule)
    pause_schedule = _threaded(Client.pause_schedule)
    resume_schedule = _threaded(Client.resume_schedule)
    trigger_schedule = _threaded(Client.trigger_schedule)
    backfill_schedule = _threaded(Client.backfill_schedule)
    next_runs = _threaded(Client.next_runs)


async def _in_transaction(enqueue: Callable[..., R], connection: object) -> R:
    from nexjob_cli.store.postgres_borrowed import OnLoop, lend  # psycopg is slow to import

    lent = await lend(connection)
    # Not a shared thread: this may wait for a key whose holder needs a thread before it can commit.
    thread = ThreadPoolExecutor(1)
    work = asyncio.wrap_future(thread.submit(contextvars.copy_context().run, enqueue, connection=lent))
    thread.shutdown(wait=False)
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:
        # The caller is about to roll back, and nothing may be written after that.
        while not work.done():
            with suppress(asyncio.CancelledError):
                if not (await asyncio.wait([work], timeout=0.1))[0] and isinstance(lent, OnLoop):
                    await lent.connection.cancel_safe()
        work.exception()  # seen, so that asyncio does not log it
        raise
