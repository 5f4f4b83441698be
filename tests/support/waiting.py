"""Wait for a condition, never for a fixed time: quick on a fast machine and still right on a slow one."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_until(
    condition: Callable[[], T], timeout: float = 20, what: str = "the condition", interval: float = 0.02
) -> T:
    """Return the first truthy value of `condition()`, or fail after `timeout` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {timeout:g} s of waiting for {what}")
        time.sleep(interval)
    return value
