"""The results as a Markdown table that also reads well in a terminal."""

import os
import platform
import re
import statistics
from collections.abc import Iterator
from pathlib import Path

import psutil

from tests.benchmarks.scenario import Contender, Scenario, Target

Figures = dict[Contender, list[float]]
Row = tuple[str, ...]

HEADINGS = ("scenario", "system", "median", "range", "nexjob / peer", "target")


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{len(os.sched_getaffinity(0))} cores ({model[1] if model else platform.machine()}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {platform.release()}, "
        f"Python {platform.python_version()}, load {os.getloadavg()[0]:.1f} at the start"
    )


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def rows(scenario: Scenario, figures: Figures) -> Iterator[Row]:
    for contender, values in figures.items():
        yield (
            scenario.name,
            contender.system.label,
            f"{number(statistics.median(values))} {scenario.unit}",
            f"{number(min(values))} to {number(max(values))}",
            *_comparison(scenario, contender, figures),
        )


def _comparison(scenario: Scenario, peer: Contender, figures: Figures) -> tuple[str, str]:
    if peer not in scenario.peers or scenario.nexjob not in figures:
        return "", ""
    # Each ratio is taken within one run, so a machine that drifts moves both sides.
    runs = zip(figures[scenario.nexjob], figures[peer], strict=True)
    ratio = statistics.median(ours / theirs for ours, theirs in runs)
    return f"{number(ratio)}x", verdict(scenario.peers[peer], ratio)


def verdict(target: Target | None, ratio: float) -> str:
    return f"{target} {'met' if target.met_by(ratio) else 'MISSED'}" if target else ""


def table(body: list[Row], headings: Row = HEADINGS) -> str:
    widths = [max(map(len, column)) for column in zip(headings, *body, strict=True)]
    rule = tuple("-" * width for width in widths)
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in (headings, rule, *body))
