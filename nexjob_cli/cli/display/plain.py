"""Text for pipes and files: no colour, nothing cut or wrapped, and absolute times."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import TextIO

from nexjob_cli.cli.display.cells import Aside, Bar, Cell, Column, Moment, Row, Styled
from nexjob_cli.model.text import printable

_PAGE = 500
_WIDEST_PADDING = 60  # one long command must not push every other row aside


class Screen:
    is_terminal = False

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def line(self, *parts: Cell, cut: bool = False) -> None:
        """With `cut`, a terminal shows only what fits on one line."""
        self._stream.write(_text(list(parts)).rstrip() + "\n")

    def heading(self, title: str, *rest: Cell) -> None:
        self.line()
        self.line(Styled(title, "bold"), *rest)

    def fields(self, fields: Sequence[tuple[str, Cell]]) -> None:
        """Names and values, one under another. Those with no value are left out."""
        given = [(name, value) for name, value in fields if value not in (None, "", [])]
        self._fields(given, max(len(name) for name, _ in given))

    def _fields(self, fields: Sequence[tuple[str, Cell]], width: int) -> None:
        for name, value in fields:
            self.line(name.ljust(width + 2), value)

    def table(self, columns: Sequence[Column], rows: Iterable[Row]) -> None:
        """Every column is there, with - for no value, so that each keeps its place."""
        widths, header = [0] * len(columns), [[column.title.upper() for column in columns]]
        for page in pages(rows):
            texts = header + [[_text(cell) or "-" for cell in row] for row in page]
            widest = (max(map(len, cells)) for cells in zip(*texts, strict=True))
            widths = [max(old, min(new, _WIDEST_PADDING)) for old, new in zip(widths, widest, strict=True)]
            for row in texts:
                self.line("  ".join(map(str.ljust, row, widths)))
            header = []


def pages(rows: Iterable[Row]) -> Iterator[list[Row]]:
    remaining = iter(rows)
    while page := list(islice(remaining, _PAGE)):
        yield page


def in_its_zone(at: datetime) -> datetime:
    """Times that belong to no schedule's zone are shown in the reader's."""
    return at.astimezone() if at.tzinfo is UTC else at


def _text(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case list():
            return "".join(map(_text, cell))
        case Styled(text) | Aside(text):
            return printable(text)
        case Bar(percent):
            return f"{percent:.0f}%"
        case Moment(at) | (datetime() as at):
            return in_its_zone(at).isoformat(timespec="seconds")
    return printable(str(cell))
