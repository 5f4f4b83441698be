"""Text for people: colour, relative times, and tables that fit the window."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TextIO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from nexjob_cli.cli.display.cells import Aside, Bar, Cell, Column, Moment, Row, Styled
from nexjob_cli.cli.display.plain import Screen, in_its_zone, pages
from nexjob_cli.model.text import printable

_GAP = 2
_BAR_WIDTH = 10
_MOST_WRAPPED_LINES = 3
_UNITS = (("y", 365 * 86400), ("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


class Terminal(Screen):
    is_terminal = True

    def __init__(self, stream: TextIO) -> None:
        self.console = Console(file=stream, markup=False, emoji=False, highlight=False)

    def line(self, *parts: Cell, cut: bool = False) -> None:
        if cut:
            self.console.print(_text(list(parts)), no_wrap=True, overflow="ellipsis")
        else:  # the terminal wraps it, so that a command in it can be copied whole
            self.console.print(_text(list(parts)), soft_wrap=True)

    def _fields(self, fields: Sequence[tuple[str, Cell]], width: int) -> None:
        grid = Table.grid(padding=(0, _GAP))
        grid.add_column(style="dim", min_width=width, no_wrap=True)
        grid.add_column(overflow="fold")
        for name, value in fields:
            grid.add_row(name, _text(value))
        self.console.print(grid)

    def table(self, columns: Sequence[Column], rows: Iterable[Row]) -> None:
        """Columns with nothing in them are left out. The header is repeated if a later page needs others."""
        needed = [0] * len(columns)
        widths: dict[int, int] = {}
        for page in pages(rows):
            texts = [[_text(cell) for cell in row] for row in page]
            needed = [max(old, *(row[at].cell_len for row in texts)) for at, old in enumerate(needed)]
            before, widths = widths, _fit(columns, needed, self.console.width)
            self._rows(columns, widths, [] if widths == before else [_header(columns)], texts)

    def _rows(self, columns: Sequence[Column], widths: dict[int, int], *parts: list[list[Text]]) -> None:
        lines, above = [], [Text()] * len(columns)
        for row in (row for part in parts for row in part):
            cells = [
                self._lines_of(row[at], columns[at], width, is_repeat=row[at].plain == above[at].plain)
                for at, width in widths.items()
            ]
            for level in range(max(map(len, cells))):
                pieces = (
                    cell[level] if level < len(cell) else Text(" " * width)
                    for cell, width in zip(cells, widths.values(), strict=True)
                )
                lines.append(Text(" " * _GAP).join(pieces))
                lines[-1].rstrip()
            above = row
        self.console.print(Text("\n").join(lines), soft_wrap=True)

    def _lines_of(self, text: Text, column: Column, width: int, *, is_repeat: bool) -> list[Text]:
        lines = [text.copy()]
        if column.wraps and not (is_repeat or text.no_wrap) and text.cell_len > width:
            lines = list(text.wrap(self.console, width))
            if len(lines) > _MOST_WRAPPED_LINES:
                lines[_MOST_WRAPPED_LINES - 1 :] = [Text().join(lines[_MOST_WRAPPED_LINES - 1 :])]
        for line in lines:
            line.truncate(width, overflow="ellipsis")
            line.align("right" if column.right else "left", width)
        return lines


def _header(columns: Sequence[Column]) -> list[Text]:
    return [Text.assemble((column.title.upper(), "bold")) for column in columns]


def _fit(columns: Sequence[Column], needed: Sequence[int], room: int) -> dict[int, int]:
    """The width of each column that is shown, by its place."""
    full = {at: max(width, len(columns[at].title)) for at, width in enumerate(needed) if width}
    widths = {at: min(width, columns[at].least or width) for at, width in full.items()}

    def left() -> int:
        return room - sum(widths.values()) - _GAP * (len(widths) - 1)

    for at in sorted((at for at in full if columns[at].spare), key=lambda at: -columns[at].spare):
        if left() < 0:
            del widths[at]
    while left() < 0 and max(widths.values()) > 1:
        widths[max(widths, key=widths.__getitem__)] -= 1
    while left() > 0 and (short := [at for at in widths if widths[at] < full[at]]):
        widths[min(short, key=lambda at: widths[at] / (columns[at].least or 1))] += 1
    return widths


def _text(cell: Cell) -> Text:
    match cell:
        case None:
            return Text()
        case list():
            return Text().join(map(_text, cell))
        case Styled(text, style):
            return Text.assemble((printable(text), style))
        case Aside(text):
            return Text.assemble((printable(text), "dim"), no_wrap=True)
        case Bar(percent):
            done = int(percent * _BAR_WIDTH / 100)
            return Text.assemble(("━" * done, "cyan"), ("─" * (_BAR_WIDTH - done), "dim"), f" {percent:.0f}%")
        case Moment(at):
            return Text.assemble(f"{in_its_zone(at):%a %Y-%m-%d %H:%M:%S %Z}", (f"  {_relative(at)}", "dim"))
        case datetime():
            return Text(_relative(cell))
    sentence = Text(printable(str(cell)))
    sentence.highlight_regex(r"`nexjob [^`]*`", "bold")
    return sentence


def _relative(at: datetime) -> str:
    seconds = (at - datetime.now(UTC)).total_seconds()
    for unit, size in _UNITS:
        # "90m" says more than "1h" does.
        if abs(seconds) >= (size if size <= 60 else 2 * size):
            span = f"{round(abs(seconds) / size)}{unit}"
            return f"in {span}" if seconds > 0 else f"{span} ago"
    return "now"
