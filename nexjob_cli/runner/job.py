"""Loading a Python job and running one attempt of it, the same way in a worker and in a test harness."""

from __future__ import annotations

import importlib
import inspect
import json
import os
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack, suppress
from types import CoroutineType
from typing import Any

from .arguments import NO_INPUT, Binder
from .context import CONTEXT_VARIABLE, Abort, Host, JobContext, Order, Retry, Spec, follow_ups_of
from .values import result_json, shorten, to_json

MAX_ERROR = 2000
_LONGEST_VARIABLE = 100_000  # with a much longer one, the job could start no program
_RUNNER_FOLDER = os.path.dirname(__file__)
_decode = json.JSONDecoder().raw_decode  # twice as fast as json.loads for a small input


class Missing(ImportError):
    """This interpreter has no such module or function."""


class Foreign(Exception):
    """What is missing is the job's own entrypoint, so it may be meant for another node."""


def load(entrypoint: str) -> Callable[..., Any]:
    module_name, _, path = entrypoint.partition(":")
    if module_name not in sys.modules:
        importlib.invalidate_caches()  # it may have been deployed since the last look
    try:
        found: object = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise  # it is here, but something that it imports is not
        raise Missing(f"there is no module {error.name!r} for {sys.executable}") from None
    origin = getattr(found, "__file__", None) or module_name
    for name in path.split("."):
        try:
            found = getattr(found, name)
        except AttributeError:
            raise Missing(f"there is no {path!r} in {origin} for {sys.executable}") from None
    if not callable(found):
        raise TypeError(f"{entrypoint} is a {type(found).__name__}, not a function")
    return found


def run_setup(entrypoint: str, host: Host) -> None:
    if type(result := load(entrypoint)()) is CoroutineType:
        host.await_(result)


class Job:
    """A task's function, middleware and upgrades, loaded and ready for any number of attempts."""

    def __init__(self, spec: Spec, host: Host) -> None:
        try:
            self._function = load(spec.entrypoint)
        except Missing as missing:
            raise Foreign(str(missing)) from None
        if inspect.isgeneratorfunction(self._function) or inspect.isasyncgenfunction(self._function):
            raise Abort(f"{spec.entrypoint} is a generator, so calling it would run none of its code")
        self.spec = spec
        self._host = host
        self._binder = Binder(self._function, spec.entrypoint)
        self._middleware = [load(name) for name in spec.middleware]
        self._upgrades = [load(name) for name in spec.upgrades]
        self._needs_context = self._binder.wants_context or bool(self._middleware)
        self._is_async = inspect.iscoroutinefunction(self._function)

    def run(self, order: Order) -> tuple[str | None, str | None]:
        """Returns the result and the follow-ups, as JSON. Whatever it raises goes to `describe`."""
        if not (order[4] and '"context"' in order[4]):
            return self._run(order)
        # For the job's own clients and subprocesses, so that what they enqueue inherits it too.
        if len(context := json.dumps(json.loads(order[4]).get("context", {}))) <= _LONGEST_VARIABLE:
            os.environ[CONTEXT_VARIABLE] = context
        try:
            return self._run(order)
        finally:
            os.environ.pop(CONTEXT_VARIABLE, None)

    def _run(self, order: Order) -> tuple[str | None, str | None]:
        value = NO_INPUT if order[3] is None else _decode(order[3].lstrip())[0]
        if self._upgrades and value is not NO_INPUT:
            for upgrade in self._upgrades:
                value = upgrade(value)
            value = json.loads(to_json(value))
        arguments = self._binder.bind(NO_INPUT if value is None else value)
        if not self._needs_context:
            result = self._call(arguments)
            return (None if result is None else result_json(result)), None
        ctx = JobContext(self.spec, order, self._host)
        if self._binder.wants_context:
            arguments["ctx"] = ctx
        result = None  # stays so if middleware swallows the job's exception
        if not self._middleware:
            result = self._call(arguments)
        elif self._is_async:
            result = self._host.await_(self._call_in_async_middleware(arguments, ctx))
        else:
            with ExitStack() as stack:
                for factory in self._middleware:
                    stack.enter_context(factory(ctx))
                result = self._call(arguments)
        return (None if result is None else result_json(result)), follow_ups_of(ctx)

    def _call(self, arguments: dict[str, Any]) -> Any:
        try:
            result = self._begin(arguments) if self._binder.positional else self._function(**arguments)
            return self._host.await_(result) if type(result) is CoroutineType else result
        except SystemExit as exit:
            if exit.code not in (None, 0):  # a script's `main` may well end with sys.exit(0)
                raise
            return None

    def _begin(self, arguments: dict[str, Any]) -> Any:
        positional = [arguments.pop(p.name, p.default) for p in self._binder.positional]
        return self._function(*positional, **arguments)

    async def _call_in_async_middleware(self, arguments: dict[str, Any], ctx: JobContext) -> Any:
        async with AsyncExitStack() as stack:
            for factory in self._middleware:
                manager = factory(ctx)
                if hasattr(manager, "__aenter__"):
                    await stack.enter_async_context(manager)
                else:
                    stack.enter_context(manager)
            return await self._begin(arguments)


def describe(error: BaseException) -> dict[str, Any]:
    """The fields of the outcome of an attempt that raised. Prints the traceback, where one would help."""
    if isinstance(error, Foreign):
        return {"kind": "foreign", "error": str(error)}
    if isinstance(error, Abort):
        return {"kind": "aborted", "error": shorten(str(error), MAX_ERROR)}
    if isinstance(error, Retry):
        return {"kind": "retry", "error": "the job asked for a retry", "retry_after": error.after}
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return {"kind": "failed", "error": f"exited with code {error.code}", "exit_code": error.code & 0xFF}
    with suppress(OSError, ValueError):  # the job may have closed stderr
        _print_traceback(error)
    summary = type(error).__name__
    with suppress(Exception):
        summary += f": {error}" if str(error) else ""
    summary = shorten(summary, MAX_ERROR)
    if isinstance(error, ImportError) and sys.executable not in summary:
        summary += f" (under {sys.executable})"
    return {"kind": "failed", "error": summary}


def _print_traceback(error: BaseException) -> None:
    import traceback

    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if not frame.filename.startswith((_RUNNER_FOLDER, "<frozen importlib", importlib.__path__[0]))
    ]
    sys.stderr.write("".join(report.format()))
