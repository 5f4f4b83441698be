"""Between the model's values and the runner's, which cannot import them."""

from typing import Any

from nexjob_cli.model.attempt import Attempt, Outcome, Task
from nexjob_cli.model.durations import parse_duration
from nexjob_cli.model.errors import InputError
from nexjob_cli.runner.context import Spec


class Probe(Task):
    """Stands in for a task whose code is to be loaded, but not run."""


class Specs(dict[Task, int]):
    """Numbers tasks for a pool's workers, so that each is described to them once. Safe to clear."""

    def __init__(self, key_prefix: str) -> None:
        self.in_order: list[tuple[Any, ...]] = []
        self._key_prefix = key_prefix
        self._numbers: dict[Spec, int] = {}

    def __missing__(self, task: Task) -> int:
        spec = spec_of(task, self._key_prefix)
        if spec not in self._numbers:
            self._numbers[spec] = len(self.in_order)
            self.in_order.append(tuple(spec))
        self[task] = self._numbers[spec]
        return self[task]


def spec_of(task: Task, key_prefix: str) -> Spec:
    launch = task.launch
    assert launch.entrypoint
    upgrades = tuple(entrypoint for version, entrypoint in launch.upgrades if version >= task.version)
    return Spec(
        launch.entrypoint,
        task.name,
        task.queue,
        task.policy.retries,
        key_prefix,
        launch.middleware,
        upgrades,
        task.rated,
        isinstance(task, Probe),
    )


def outcome_of(attempt: Attempt, fields: dict[str, Any], started_at: int, finished_at: int) -> Outcome:
    outcome = Outcome(attempt, started_at=started_at, finished_at=finished_at, **fields)
    if outcome.retry_after is not None:
        try:
            outcome.retry_after = parse_duration(outcome.retry_after)
        except InputError as error:
            outcome.kind, outcome.error, outcome.retry_after = "failed", f"ctx.retry: {error}", None
    return outcome
