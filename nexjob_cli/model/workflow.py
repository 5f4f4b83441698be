"""Which declared jobs start together, and in what order."""

from collections.abc import Callable, Iterable
from graphlib import CycleError, TopologicalSorter
from operator import attrgetter

from nexjob_cli.model.declaration import Declaration
from nexjob_cli.model.errors import InputError


def steps_of(
    start: Declaration, lookup: Callable[[str], Declaration], *, downstream: bool
) -> list[Declaration]:
    """`start`, all that depends on it and, unless `downstream`, all that those depend on. Parents first."""
    steps = {start.name: start}

    def follow(links: Callable[[Declaration], Iterable[str]]) -> None:
        frontier = list(steps.values())
        for step in frontier:
            for name in links(step):
                if name not in steps:
                    steps[name] = lookup(name)
                    frontier.append(steps[name])

    follow(attrgetter("dependents"))
    if not downstream:
        follow(attrgetter("depends_on"))
    graph = {name: [parent for parent in step.depends_on if parent in steps] for name, step in steps.items()}
    try:
        return [steps[name] for name in TopologicalSorter(graph).static_order()]
    except CycleError as error:
        # Each file is checked for cycles, but two versions of it can make one between them.
        raise InputError(f"these jobs depend on each other: {' -> '.join(error.args[1])}") from None
