"""Every change of a job's state, as two pure functions: after an attempt, and between attempts."""

from collections.abc import Sequence
from typing import NamedTuple

from nexjob_cli.model.attempt import Outcome
from nexjob_cli.model.declaration import When
from nexjob_cli.model.job import State
from nexjob_cli.model.times import micros

MAX_INTERRUPTIONS = 5


class Standing(NamedTuple):
    """An unfinished job's place in life."""

    job: int
    lane: int
    state: State
    run_at: int
    deadline: int | None
    attempts: int
    failures: int
    interruptions: int
    pending: int | None  # unfinished parents; None if it has no parents at all
    when: When | None
    cancel: str | None  # why, once a running job has been told to stop


class Verdict(NamedTuple):
    standing: Standing
    reason: str | None = None
    by_parent: bool = False  # cancelled because of a parent, so requeueing that parent brings it back


def after_attempt(held: Standing, outcome: Outcome, now: int, chance: float) -> Verdict:
    """What becomes of a running job. `chance`, from 0 to 1, spreads out retries."""
    kind, policy = outcome.kind, outcome.attempt.task.policy
    if kind == "succeeded":
        return Verdict(held._replace(state="succeeded"))
    if kind in ("released", "foreign"):
        held = held._replace(attempts=held.attempts - 1)
    if held.cancel or kind == "cancelled":
        return Verdict(held._replace(state="cancelled"), held.cancel or outcome.error)
    if kind in ("released", "foreign"):
        return Verdict(held._replace(state="queued"))
    if kind == "interrupted":
        held = held._replace(interruptions=held.interruptions + 1)
        if policy.retries == 0:
            return Verdict(held._replace(state="failed"), "interrupted, and retries = 0 allows no second run")
        if held.interruptions >= MAX_INTERRUPTIONS:
            return Verdict(held._replace(state="failed"), f"interrupted {MAX_INTERRUPTIONS} times")
        return Verdict(held._replace(state="queued"))
    held = held._replace(failures=held.failures + 1)
    if kind == "aborted" or held.failures > policy.retries:
        return Verdict(held._replace(state="failed"))
    delay = (
        policy.backoff.delay(held.failures, chance) if outcome.retry_after is None else outcome.retry_after
    )
    return Verdict(held._replace(state="retrying" if delay else "queued", run_at=now + micros(delay)))


def between_attempts(idle: Standing, unsuccessful: Sequence[tuple[int, State]], now: int) -> Verdict:
    """What time, and the parents that ended without success, make of a job that is not running."""
    if idle.state == "waiting" and idle.when == "success" and unsuccessful:
        parent, state = min(unsuccessful)
        was = state if state in ("failed", "expired") else f"was {state}"
        return Verdict(idle._replace(state="cancelled"), f"parent {parent} {was}", by_parent=True)
    if idle.deadline is not None and idle.deadline <= now:
        before = "its next attempt" if idle.attempts else "it started"
        return Verdict(idle._replace(state="expired"), f"its deadline passed before {before}")
    if idle.state == "waiting":
        if idle.pending:
            return Verdict(idle)
        if idle.when == "failure" and not any(state in ("failed", "expired") for _, state in unsuccessful):
            return Verdict(idle._replace(state="skipped"), "it runs only if a parent fails, and none did")
        if idle.run_at <= now:
            return Verdict(idle._replace(state="queued", run_at=now))
    if idle.run_at <= now or idle.state == "queued":
        return Verdict(idle._replace(state="queued"))
    return Verdict(idle._replace(state="retrying" if idle.state == "retrying" else "scheduled"))


def wake_at(state: State, run_at: int, deadline: int | None) -> int | None:
    """When time alone next changes the job."""
    if state in ("scheduled", "retrying"):
        return run_at if deadline is None else min(run_at, deadline)
    return deadline
