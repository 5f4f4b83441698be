"""What to show, apart from how a terminal or a pipe shows it. Text in a cell is never markup."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from nexjob_cli.model.durations import format_duration


class Styled(NamedTuple):
    text: str
    style: str  # as rich names them


class Aside(NamedTuple):
    """Dim text that is cut short rather than given a second line."""

    text: str


class Bar(NamedTuple):
    percent: float


class Moment(NamedTuple):
    """A time in full. A bare datetime is relative on a terminal."""

    at: datetime


Cell = str | int | Styled | Aside | Bar | Moment | datetime | list["Cell"] | None
Row = Sequence[Cell]


class Column(NamedTuple):
    title: str
    right: bool = False
    least: int | None = None  # on a narrow terminal it may be cut down to this width
    wraps: bool = False  # rather than being cut
    spare: int = 0  # when even that is not enough, the columns with the highest number are left out


_COLOURS = {
    "scheduled": "blue",
    "waiting": "blue",
    "queued": "yellow",
    "retrying": "magenta",
    "running": "bold cyan",
    "succeeded": "green",
    "failed": "bold red",
    "expired": "red",
    "timed_out": "red",
    "aborted": "red",
}


def state_label(state: str, text: str | None = None) -> Styled:
    """A job's state or an attempt's outcome, or other text in its colour."""
    return Styled(state if text is None else text, _COLOURS.get(state, "dim"))


def dim(text: str) -> Styled:
    return Styled(text, "dim")


def joined(cells: Sequence[Cell], separator: str = ", ") -> list[Cell]:
    """Leaves out the empty ones."""
    parts: list[Cell] = [part for cell in cells if cell for part in (separator, cell)]
    return parts[1:]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float | None) -> str | None:
    return None if seconds is None else format_duration(max(seconds, 0.001))
