"""`top`."""

import os
import select
import signal
import sys
import termios
import time
import tty
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated

import typer
from rich.text import Text

from nexjob_cli.cli import display
from nexjob_cli.cli.display import overview
from nexjob_cli.cli.display.cells import Cell, Column, Styled, counted, dim, duration, joined, state_label
from nexjob_cli.cli.display.jobs import print_jobs
from nexjob_cli.cli.display.terminal import Terminal
from nexjob_cli.cli.options import client_for, option, queue_names
from nexjob_cli.client.client import Client
from nexjob_cli.model.durations import parse_duration
from nexjob_cli.model.errors import DatabaseError, InputError
from nexjob_cli.model.sights import FailureGroup
from nexjob_cli.model.status import Status
from nexjob_cli.model.trend import Trend

_BARS = " ▁▂▃▄▅▆▇█"
_ROWS = 5


def top(
    ctx: typer.Context,
    queue: Annotated[
        list[str] | None, option("-q --queue", "QUEUE", "Cover only this queue.", autocompletion=queue_names)
    ] = None,
    interval: Annotated[
        str, option("-n --interval", "DURATION", "Time between updates. Default: 1s.")
    ] = "1s",
) -> None:
    """Watch the overview live in the terminal.

    It shows problems, the last 24 hours, queues, running jobs, recent failures and the next schedules, as far
    as the window allows. Press q to quit. In a pipe it prints once; for scripts there is `status --json`.

    Examples:
      nexjob top
      nexjob top --queue reports --interval 5s
    """
    if (pause := parse_duration(interval)) < 0.1:
        raise InputError("--interval must be at least 100ms")
    client, screen = client_for(ctx), display.stdout()
    if isinstance(screen, Terminal):
        _watch(screen, lambda: _print_frame(client, queue or ()), pause)
    else:
        _print_frame(client, queue or ())


def _watch(terminal: Terminal, print_frame: Callable[[], None], pause: float) -> None:
    console = terminal.console
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the terminal is put back
    with suppress(KeyboardInterrupt), _keyboard() as read_keys, console.screen() as window:
        while True:
            with console.capture() as frame:
                try:
                    print_frame()
                except DatabaseError as error:
                    terminal.line(Styled("retrying: ", "bold red"), str(error))
            window.update(Text.from_ansi(frame.get()))
            if b"q" in read_keys(pause).lower():
                return


@contextmanager
def _keyboard() -> Iterator[Callable[[float], bytes]]:
    """Gives a function that waits up to so many seconds for keys."""

    def read_keys(seconds: float) -> bytes:
        if not os.isatty(0):
            time.sleep(seconds)
            return b""
        return (os.read(0, 64) or b"q") if select.select([0], [], [], seconds)[0] else b""

    before = termios.tcgetattr(0) if os.isatty(0) else None
    try:
        if before:
            tty.setcbreak(sys.stdin)
        yield read_keys
    finally:
        if before:
            termios.tcsetattr(0, termios.TCSADRAIN, before)


def _print_frame(client: Client, queues: Sequence[str]) -> None:
    """Most urgent first, since the window cuts off the end."""
    screen, status = display.stdout(), client.status(queues)
    _print_summary(status, Trend(client.activity(queues, within="24h"), client.now()))
    for problem in status.problems[:_ROWS]:
        screen.line(Styled("problem: ", "bold red"), problem, cut=True)
    for warning in status.warnings[:_ROWS]:
        screen.line(Styled("warning: ", "bold yellow"), warning, cut=True)
    if status.queues:
        screen.line()
        overview.print_queues(sorted(status.queues, key=lambda each: -each.counts["queued"])[: 2 * _ROWS])
    if running := client.glance(state="running", queue=queues, limit=_ROWS):
        screen.line()
        print_jobs(each.job for each in running)
    if failures := client.failures(queues, limit=100).groups:
        screen.line()
        _print_failures(sorted(failures, key=lambda group: group.last_at, reverse=True)[:_ROWS])
    if upcoming := [(each.next_run, each) for each in status.schedules if each.next_run]:
        screen.line()
        overview.print_schedules([each for _, each in sorted(upcoming, key=lambda pair: pair[0])[:_ROWS]])


def _print_summary(status: Status, trend: Trend) -> None:
    alive, total = [node for node in status.nodes if node.alive], trend.total
    workers = counted(sum(node.workers for node in alive), "worker")
    counts = [state_label(state, f"{count:,} {state}") for state, count in status.counts.items() if count]
    wait = total.mean_wait is not None and dim(f", mean wait {duration(total.mean_wait)}")
    succeeded = _sparkline([each.succeeded for each in trend.by_period.values()], "green")
    failed = _sparkline([each.failed for each in trend.by_period.values()], "red")
    display.stdout().fields(
        [
            ("nexjob", [f"{counted(len(alive), 'node')}, {workers}  ", dim(status.database)]),
            ("jobs", joined(counts) or "none"),
            ("24h ok", joined([succeeded, f" {total.succeeded:,}", wait], "")),
            ("24h failed", [failed, f" {total.failed:,}"]),
        ]
    )


def _sparkline(quarters: Sequence[int], colour: str) -> Cell:
    hours = [sum(quarters[start : start + 4]) for start in range(0, len(quarters), 4)]
    most = max(1, *hours)
    bars = (_BARS[-(-count * (len(_BARS) - 1) // most)] for count in hours)  # rounded up, so that one shows
    return [Styled(bar, colour) if bar.strip() else dim("·") for bar in bars]


def _print_failures(groups: Sequence[FailureGroup]) -> None:
    columns = [
        Column("failing", least=16),
        Column("times", right=True),
        Column("latest"),
        Column("id", right=True),
        Column("error", least=20),
    ]
    rows = [
        (each.name, len(each.ids), each.last_at, each.ids[0], Styled(each.error, "red")) for each in groups
    ]
    display.stdout().table(columns, rows)
