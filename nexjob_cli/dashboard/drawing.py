"""Geometry for the pictures, which the templates draw as SVG."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from nexjob_cli.model.sights import Graph, Step

BOX_WIDTH, BOX_HEIGHT = 184, 46
_COLUMN, _ROW, _MARGIN = BOX_WIDTH + 56, BOX_HEIGHT + 14, 9


class Box(NamedTuple):
    step: Step
    x: float
    y: float


class Drawing(NamedTuple):
    width: float
    height: float
    boxes: list[Box]
    links: list[str]  # SVG paths
    complete: bool


def axis_top(values: Sequence[int]) -> int:
    """A round number that is no less than any of them."""
    most = max(1, *values)
    unit: int = 10 ** int(math.log10(most))
    return next(top for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if (top := int(step * unit)) >= most)


def lay_out(graph: Graph) -> Drawing | None:
    """Each job one column to the right of its last parent. None if no job depends on another."""
    if not any(step.parents for step in graph.steps):
        return None
    depths: dict[int, int] = {}
    columns: dict[int, list[Step]] = defaultdict(list)
    for step in graph.steps:
        depths[step.id] = max((depths[parent] + 1 for parent in step.parents), default=0)
        columns[depths[step.id]].append(step)
    rows = max(map(len, columns.values()))
    boxes: dict[int, Box] = {}
    for depth, column in sorted(columns.items()):
        # Level with its parents, which keeps most links from crossing.
        column.sort(key=lambda step: (fmean([boxes[each].y for each in step.parents] or [0]), step.id))
        for row, step in enumerate(column):
            y = (row + (rows - len(column)) / 2) * _ROW
            boxes[step.id] = Box(step, _MARGIN + depth * _COLUMN, _MARGIN + y)
    links = [
        _link(boxes[parent], box, boxes.values()) for box in boxes.values() for parent in box.step.parents
    ]
    width = (len(columns) - 1) * _COLUMN + BOX_WIDTH + 2 * _MARGIN
    height = (rows - 1) * _ROW + BOX_HEIGHT + 2 * _MARGIN
    return Drawing(width, height, list(boxes.values()), links, graph.complete)


def _link(parent: Box, child: Box, boxes: Iterable[Box]) -> str:
    x1, y1, x2, y2 = parent.x + BOX_WIDTH, parent.y + BOX_HEIGHT / 2, child.x, child.y + BOX_HEIGHT / 2
    # Passing behind a job would look like a link to it, so go under the columns between.
    if between := [box.y for box in boxes if parent.x < box.x < child.x]:
        bend, lane = _COLUMN - BOX_WIDTH, max(between) + (BOX_HEIGHT + _ROW) / 2
        return f"{_curve(x1, y1, x1 + bend, lane)} H{x2 - bend} {_curve(x2 - bend, lane, x2, y2)}"
    return _curve(x1, y1, x2, y2)


def _curve(x1: float, y1: float, x2: float, y2: float) -> str:
    middle = (x1 + x2) / 2
    return f"M{x1},{y1} C{middle},{y1} {middle},{y2} {x2},{y2}"
