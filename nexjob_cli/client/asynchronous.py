"""The Python API for asyncio. Each call runs the `Client` method of the same name in a thread."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Sequence
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from nexjob_cli.client.client import Client
from nexjob_cli.client.waiting import no_such_job
from nexjob_cli.model.job import Job, State
from nexjob_cli.model.new_job import Duration

P = ParamSpec("P")
R = TypeVar("R")


def _threaded(
    method: Callable[Concatenate[Client, P], R],
) -> Callable[Concatenate["AsyncClient", P], Coroutine[Any, Any, R]]:
    async def call(self: "AsyncClient", /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await asyncio.to_thread(method, self._client, *args, **kwargs)

    return wraps(method)(call)


class AsyncClient:
    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        config: str | os.PathLike[str] | None = None,
        *,
        app: str | None = None,
    ) -> None:
        self._client = Client(db, config, app=app)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    close = _threaded(Client.close)
    enqueue = _threaded(Client.enqueue)
    get = _threaded(Client.get)

    async def wait(self, id: int, timeout: Duration | None = None) -> Job:
        await self.wait_all([id], timeout)
        if (job := await self.get(id)) is None:
            raise no_such_job(id)
        return job

    async def wait_all(self, ids: Sequence[int], timeout: Duration | None = None) -> dict[int, State]:
        """Holds no thread between looks, so any number of tasks can wait at once."""
        watch = self._client._watch(ids, timeout)
        while (pause := await asyncio.to_thread(watch.look)) is not None:
            await asyncio.sleep(pause)
        return watch.ended
