"""Running one attempt synchronously, for a test harness. Python jobs run in the caller's own process."""

import contextvars
import io
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from nexjob_cli.execution.capture import Capture
from nexjob_cli.execution.foreground import reports_of
from nexjob_cli.execution.translation import outcome_of, spec_of
from nexjob_cli.model.attempt import Attempt, Checkpoint, Progress, Report, Task
from nexjob_cli.model.launch import Launch
from nexjob_cli.runner.coroutines import EventLoop
from nexjob_cli.runner.job import Job, describe, run_setup

_done_setups: set[tuple[str, str]] = set()
_loop = EventLoop()  # one for all jobs, as in a worker


def run_inline(attempt: Attempt, *, key_prefix: str, now: Callable[[], int]) -> Report:
    """A Python job has no process of its own, so its timeout, max_memory, user and python do not apply."""
    began = now()
    is_command = attempt.task.launch.entrypoint is None
    report = _run_command(attempt) if is_command else _run_function(attempt, key_prefix)
    (outcome,) = report.outcomes
    outcome.started_at, outcome.finished_at = outcome.started_at and began, now()
    report.starts = [(attempt, began)] if outcome.started_at and attempt.task.rated else []
    return report


def probe_inline(task: Task) -> str | None:
    """Why the task is foreign to this process, or None."""
    if task.launch.entrypoint is None:
        return None
    (outcome,) = _run_function(Attempt(0, 0, task), "", only_load=True).outcomes
    return outcome.error if outcome.kind == "foreign" else None


def _run_command(attempt: Attempt) -> Report:
    whole = Report()
    for report in reports_of(attempt, reach={}):
        whole.chunks += report.chunks
        whole.outcomes += report.outcomes
    return whole


def _run_function(attempt: Attempt, key_prefix: str, only_load: bool = False) -> Report:
    host = _Host(attempt)
    stream = io.TextIOWrapper(host, "utf-8", "backslashreplace", write_through=True)
    fields: dict[str, Any] = {"kind": "succeeded"}
    has_started = False
    with redirect_stdout(stream), redirect_stderr(stream), ExitStack() as stack:
        try:
            launch = attempt.task.launch
            stack.enter_context(_surroundings_of(launch))
            with _environment(dict(launch.env), keep_changes=True):  # since imports happen only once
                for entrypoint in launch.setup:
                    if (launch.root, entrypoint) not in _done_setups:
                        run_setup(entrypoint, host)
                        _done_setups.add((launch.root, entrypoint))
                job = Job(spec_of(attempt.task, key_prefix), host)
            if not only_load:
                has_started = True
                order = (0, attempt.job, attempt.number, attempt.input, attempt.details, attempt.carried)
                with _environment(dict(launch.env), keep_changes=False):
                    fields["result"], fields["follow_ups"] = job.run(order)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            fields = describe(error)
    host.report.chunks = host.capture.take()
    host.report.outcomes = [outcome_of(attempt, fields, int(has_started), 0)]
    return host.report


class _Host(io.BytesIO):
    """Stands in for a worker, and for its output pipe."""

    is_stopping = False

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self.capture = Capture(attempt)
        self.report = Report()

    def write(self, data: Any) -> int:
        self.capture.add(bytes(data))
        return len(data)

    def close(self) -> None:
        """A logging handler that the job made may write here long after."""

    def report_progress(self, percent: float, message: str | None) -> None:
        self.report.progress = [Progress(self._attempt, percent, message)]

    def save_checkpoint(self, text: str) -> None:
        self.report.checkpoints.append(Checkpoint(self._attempt, text))

    def await_(self, awaitable: Any) -> Any:
        with ThreadPoolExecutor(1) as thread:  # the test may itself be running in an event loop
            return thread.submit(contextvars.copy_context().run, _loop.run, awaitable).result()


@contextmanager
def _surroundings_of(launch: Launch) -> Iterator[None]:
    path = sys.path[:]
    sys.path[:0] = [
        os.path.realpath(os.path.join(launch.root, folder)) for folder in (".", *launch.pythonpath)
    ]
    try:
        with chdir(os.path.join(launch.root, os.path.expanduser(launch.cwd))):
            yield
    finally:
        sys.path[:] = path


@contextmanager
def _environment(variables: dict[str, str], keep_changes: bool) -> Iterator[None]:
    before = dict(os.environ) if variables or not keep_changes else {}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables if keep_changes else {*before, *os.environ}:
            if name not in before:
                os.environ.pop(name, None)
            elif os.environ.get(name) != before[name]:
                os.environ[name] = before[name]
