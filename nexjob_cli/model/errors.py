"""The errors that users see. Each message names the cause and, where there is one, the fix."""

from collections.abc import Sequence


class NexjobError(Exception):
    """Something failed in a way that needs a message rather than a traceback."""

    exit_code = 1


class InputError(NexjobError, ValueError):
    """The caller's input or usage is wrong. Nothing was stored."""

    exit_code = 2


class ConfigError(InputError):
    """A jobs file or crontab is wrong. Holds every problem that was found."""

    def __init__(self, problems: Sequence[str]) -> None:
        super().__init__("\n".join(problems))
        self.problems = list(problems)


class RecordError(InputError):
    """One of several jobs that were enqueued together is wrong. `index` counts from 0."""

    def __init__(self, index: int, problem: str) -> None:
        super().__init__(index, problem)
        self.index = index
        self.problem = problem

    def __str__(self) -> str:
        return f"record {self.index + 1}: {self.problem}"


class NotFoundError(NexjobError, LookupError):
    """No such job or schedule."""


class DatabaseError(NexjobError):
    """The database could not be reached, read or written."""


class BusyError(DatabaseError):
    """Another transaction holds what this one needs. Nothing was changed."""
