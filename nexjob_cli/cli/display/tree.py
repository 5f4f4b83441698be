"""Jobs that wait for one another, drawn as a tree."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import Cell, Styled, dim, joined, state_label
from nexjob_cli.cli.display.jobs import took
from nexjob_cli.model.job import Job
from nexjob_cli.runner.values import shorten

_MOST_OTHER_PARENTS = 5


def print_tree(jobs: Iterable[Job], marked: int) -> None:
    """Each job is drawn once, under its last parent, and names its other parents."""
    by_id = {job.id: job for job in sorted(jobs, key=lambda job: job.id)}
    under: dict[int | None, list[Job]] = defaultdict(list)
    for job in by_id.values():
        under[max(by_id.keys() & job.parents, default=None)].append(job)
    for branch, job, parent in _walk(under, None, ""):
        display.stdout().line(dim(branch), _label(job, parent, job.id == marked), cut=True)


def _walk(
    under: dict[int | None, list[Job]], parent: int | None, stem: str
) -> Iterator[tuple[str, Job, int | None]]:
    for job in under[parent]:
        is_last = job is under[parent][-1]
        branch, onward = ("", "") if parent is None else ("└─ ", "   ") if is_last else ("├─ ", "│  ")
        yield stem + branch, job, parent
        yield from _walk(under, job.id, stem + onward)


def _label(job: Job, parent: int | None, is_marked: bool) -> Cell:
    others = [str(each) for each in job.parents if each != parent]
    named = ", ".join(others[:_MOST_OTHER_PARENTS] + ["..."] * (len(others) > _MOST_OTHER_PARENTS))
    notes = [
        took(job),
        others and f"{'also ' if parent else ''}after {named}",
        job.requeued_from and f"copy of {job.requeued_from}",
    ]
    title = Styled(f"{job.id} {shorten(job.name, 40)}", "bold" if is_marked else "")
    mark = Styled("← this job", "bold") if is_marked else None
    return joined([title, state_label(job.state), *(dim(note) for note in notes if note), mark], "  ")
