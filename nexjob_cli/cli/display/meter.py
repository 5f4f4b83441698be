"""A progress bar on stderr. It shows only on a terminal, and only once the work has proved slow."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from nexjob_cli.model.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE = 0.3


class Meter:
    def __init__(self) -> None:
        self._is_wanted = sys.stderr.isatty()
        self._began = self._hidden_at = time.monotonic()
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.hide()

    def show(self, text: str, done: float = 0, total: float | None = None) -> None:
        """With no total, the bar only pulses."""
        if not self._is_wanted or time.monotonic() - self._hidden_at < _PATIENCE:
            return
        if self._bar is None:
            self._bar = _new_bar()
            self._bar.add_task("", total=None)
        self._bar.tasks[0].total, self._bar.tasks[0].start_time = total, self._began
        self._bar.update(self._bar.task_ids[0], description=printable(text), completed=done)
        self._bar.start()

    @contextmanager
    def pulsing(self, text: str) -> Iterator[None]:
        """For one long call, which reports nothing until it returns."""
        timer = threading.Timer(_PATIENCE, self.show, [text])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            self.hide()

    def hide(self) -> None:
        """Call before printing anything else."""
        if self._bar is not None:
            self._bar.stop()
        self._bar, self._hidden_at = None, time.monotonic()


def _new_bar() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.BarColumn(bar_width=24),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
