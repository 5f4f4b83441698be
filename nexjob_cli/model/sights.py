"""Views of jobs whose size has a bound, however many jobs there are."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from nexjob_cli.model.job import Job, State


class Glance(NamedTuple):
    job: Job  # with only the first few of its parents
    requeued_as: int | None


@dataclass(slots=True)
class FailureGroup:
    """Failed jobs of one name whose errors differ only in numbers and ids."""

    name: str
    queue: str
    error: str  # the start of the latest
    first_at: datetime
    last_at: datetime
    ids: list[int] = field(default_factory=list)  # newest first


class Failures(NamedTuple):
    groups: list[FailureGroup]  # largest first
    before: int | None  # where to go on, if there may be older failures


class Step(NamedTuple):
    id: int
    name: str
    state: State
    parents: list[int]  # those that are in the graph


class Graph(NamedTuple):
    steps: list[Step]  # parents first
    complete: bool
