import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest

from nexjob_cli import AsyncClient, Client, NewJob, NotFoundError


def public_names(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


def test_it_has_every_method_of_client_with_the_same_parameters():
    assert public_names(AsyncClient) == public_names(Client)
    for name in {"__init__", *public_names(Client)}:
        blocking, awaited = getattr(Client, name), getattr(AsyncClient, name)
        if isinstance(blocking, property):
            assert isinstance(awaited, property), name
            continue
        is_async = inspect.iscoroutinefunction(awaited) or inspect.isasyncgenfunction(awaited)
        assert is_async == (name != "__init__"), name
        assert parameters(awaited) == parameters(blocking), name


def parameters(method):
    return [(each.name, each.kind, each.default) for each in inspect.signature(method).parameters.values()]


def test_it_enqueues_reads_and_controls(database):
    async def main():
        async with AsyncClient(database) as client:
            first = await client.enqueue("mymod:job", {"n": 0}, tags=["a"], delay="1h")
            rest = await client.enqueue_many(NewJob("mymod:job", {"n": n}) for n in range(600))
            assert [job.id async for job in client.iterate()] == [first, *rest][::-1]
            assert [job.input for job in await client.list(tags=["a"])] == [{"n": 0}]
            assert await client.run_now(first)
            with pytest.raises(TimeoutError):
                await client.wait(first, timeout=0.01)
            assert await client.cancel(first)
            assert (await client.wait(first)).state == "cancelled"
            with pytest.raises(NotFoundError):
                await client.wait(rest[-1] + 1)

    asyncio.run(main())


def test_waiting_and_following_hold_no_thread(sqlite_database):
    async def follow(client, job):
        return [piece async for piece in client.stream_output(job, follow=True)]

    async def main():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
        async with AsyncClient(sqlite_database) as client:
            job = await client.enqueue("mymod:job")
            waiting = asyncio.gather(follow(client, job), *(client.wait(job) for _ in range(20)))
            await asyncio.sleep(0)
            await client.cancel(job)
            printed, *ended = await waiting
            assert (printed, {each.state for each in ended}) == ([], {"cancelled"})

    asyncio.run(main())
