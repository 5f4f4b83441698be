"""Running `async def` jobs on one event loop, so that a module's clients stay usable from job to job."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio


class EventLoop:
    """asyncio is slow to import, so nothing loads it before the first async job."""

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._task: asyncio.Task[Any] | None = None

    def run(self, coroutine: Any) -> Any:
        import asyncio

        if self._loop is None or self._loop.is_closed():
            self._loop = asyncio.new_event_loop()
        asyncio.set_event_loop(self._loop)
        self._task = self._loop.create_task(coroutine)
        try:
            return self._loop.run_until_complete(self._task)
        finally:
            self._task = None
            # As asyncio.run does: what a job left behind must not go on during the next one.
            if strays := asyncio.all_tasks(self._loop):
                for stray in strays:
                    stray.cancel()
                self._loop.run_until_complete(asyncio.gather(*strays, return_exceptions=True))

    def cancel(self) -> bool:
        """From a signal handler. False if no job is waiting in the loop, so that the handler should raise."""
        if self._loop is None or self._task is None:
            return False
        import asyncio

        if asyncio.current_task(self._loop) is self._task:
            return False
        self._loop.call_soon_threadsafe(self._task.cancel)
        return True
