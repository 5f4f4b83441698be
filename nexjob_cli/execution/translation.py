"""Between the model's values and the runner's, which cannot import them."""

from typing import Any

from nexjob_cli.model.attempt import Attempt, Outcome, Task
from nexjob_cli.model.durations import parse_duration
from nexjob_cli.model.errors import InputError
from nexjob_cli.runner.context import Spec


def spec_of(task: Task, key_prefix: str, is_probe: bool = False) -> Spec:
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
        task.limited,
        is_probe,
    )


def outcome_of(attempt: Attempt, fields: dict[str, Any], started_at: int, finished_at: int) -> Outcome:
    outcome = Outcome(attempt, started_at=started_at, finished_at=finished_at, **fields)
    if outcome.retry_after is not None:
        try:
            outcome.retry_after = parse_duration(outcome.retry_after)
        except InputError as error:
            outcome.kind, outcome.error, outcome.retry_after = "failed", f"ctx.retry: {error}", None
    return outcome
