"""A part's results: a row for each thing measured and a column for each size."""

from tests.benchmarks import report
from tests.benchmarks.scenario import AtMost, Target

FLAT = AtMost(1.5)


class Table:
    def __init__(self, *columns: str, note: str = "") -> None:
        self._columns, self._note = columns, note
        self._rows: dict[tuple[str, str, Target | None], list[float]] = {}

    def add(self, what: str, unit: str, *figures: float, target: Target | None = None) -> None:
        """Fill the row's next columns."""
        self._rows.setdefault((what, unit, target), []).extend(figures)

    def __str__(self) -> str:
        body = []
        for (what, unit, target), figures in self._rows.items():
            ratio = figures[-1] / figures[0]
            shown = [f"{report.number(figure)} {unit}" for figure in figures]
            body.append((what, *shown, f"{report.number(ratio)}x", report.verdict(target, ratio)))
        table = report.table(body, ("what", *self._columns, "ratio", "target"))
        return f"{table}\n\n{self._note}".rstrip()
