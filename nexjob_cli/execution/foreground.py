"""One attempt, run to its end by an executor of its own."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace

from nexjob_cli.execution.executor import Executor
from nexjob_cli.model.attempt import Attempt, Outcome, Report, Task


def run_foreground(
    task: Task,
    input: str | None,
    *,
    details: str | None = None,
    reach: Mapping[str, str],
    write: Callable[[bytes], None],
) -> Outcome:
    """Passes all output to `write` as it comes. Ctrl-C cancels, and a second one kills. Main thread only."""
    unlimited = replace(task, launch=task.launch._replace(output_limit=sys.maxsize))
    attempt, outcomes = Attempt(0, 1, unlimited, input, details), []
    for report in reports_of(attempt, reach, (signal.SIGINT, signal.SIGTERM)):
        for chunk in report.chunks:
            write(chunk.data)
        outcomes += report.outcomes
    return outcomes[0]


def reports_of(
    attempt: Attempt, reach: Mapping[str, str], cancel_on: Sequence[signal.Signals] = ()
) -> Iterator[Report]:
    """Acknowledges checkpoints without storing them."""
    token = os.urandom(16).hex()  # also the key prefix, since no two such runs are the same job
    with ExitStack() as stack:
        signals, signalled = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        stack.callback(os.close, signals)
        stack.callback(os.close, signalled)
        for number in cancel_on:
            previous = signal.signal(number, lambda received, _: os.write(signalled, bytes([received])))
            stack.callback(signal.signal, number, previous)
        executor = stack.enter_context(
            closing(Executor(workers=1, token=token, key_prefix=token, reach=reach))
        )
        graces = iter([None])

        def cancel() -> None:
            name = signal.Signals(os.read(signals, 1)[0]).name
            executor.stop([attempt.job], "cancelled", f"cancelled by {name}", next(graces, 0.0))

        executor.watch(signals, cancel)
        executor.submit([attempt])
        while executor.held or executor.has_news:
            if not executor.has_news:
                executor.poll(None)
                continue
            report = executor.take()
            for checkpoint in report.checkpoints:
                executor.checkpoint_saved(checkpoint)
            for outcome in report.outcomes:
                if outcome.kind == "released":  # cancelled before it started
                    outcome.kind, outcome.error = "cancelled", "cancelled before it started"
            yield report
