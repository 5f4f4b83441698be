"""The types by which a checker matches a job's function with its input."""

from collections.abc import Callable
from typing import TypeVar

from nexjob_cli.model.new_job import JobOptions
from nexjob_cli.runner.context import JobContext

T = TypeVar("T")

TakesNothing = Callable[[], object] | Callable[[JobContext], object]
Takes = Callable[[T], object] | Callable[[T, JobContext], object] | Callable[[JobContext, T], object]
TakesKeywords = Callable[..., object]


class Options(JobOptions, total=False):
    connection: object
