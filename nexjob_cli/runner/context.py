"""What a job gets through a parameter named `ctx`."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn, Protocol

from .values import MAX_TAG_LENGTH, MAX_TAGS, entrypoint_of, shorten, to_json, to_limited_json

if TYPE_CHECKING:
    from datetime import datetime, timedelta

MAX_FOLLOW_UPS = 1_000_000
MAX_MESSAGE = 1000
CONTEXT_VARIABLE = "NEXJOB_CONTEXT"

# One attempt, as a worker gets it: the index of its Spec, job id, attempt number, input, details, carried.
Order = tuple[int, int, int, str | None, str | None, str | None]


class Spec(NamedTuple):
    """What the attempts of one task share."""

    entrypoint: str
    name: str
    queue: str
    retries: int
    key_prefix: str
    middleware: tuple[str, ...]
    upgrades: tuple[str, ...]  # those that this version of the input needs, in order
    reports_start: bool
    is_probe: bool


class Host(Protocol):
    """Whatever runs the job: a worker, or a test harness."""

    is_stopping: bool

    def report_progress(self, percent: float, message: str | None) -> None: ...

    def save_checkpoint(self, text: str) -> None: ...

    def await_(self, awaitable: Any) -> Any: ...


# None of these is an Exception, so that a job's `except Exception` does not swallow them.
class Abort(BaseException):
    """The job fails, with no more retries."""


class Retry(BaseException):
    """The attempt fails, and the next one comes `after` that duration (None: the usual backoff)."""

    def __init__(self, after: float | str | None) -> None:
        self.after = after


class Stopped(BaseException):
    """The job was cancelled, timed out, or its daemon is shutting down."""


class JobContext:
    """The running attempt: who it is, what it was given, and ways to report back."""

    def __init__(self, spec: Spec, order: Order, host: Host) -> None:
        self.id: int = order[1]
        self.attempt: int = order[2]  # from 1
        self.name: str = spec.name
        self.queue: str = spec.queue
        self.retries: int = spec.retries
        self.state: dict[str, Any] = {}  # for middleware to hand things to the job; lasts one attempt
        self._spec = spec
        self._order = order
        self._host = host
        self._follow_ups: dict[str, str] = {}

    def __repr__(self) -> str:
        return f"<JobContext of {self.name}, job {self.id}, attempt {self.attempt}>"

    @cached_property
    def tags(self) -> list[str]:
        return list(self._details.get("tags") or ())

    @cached_property
    def context(self) -> dict[str, str]:
        """Strings saved with this job and inherited by the jobs that it enqueues."""
        return dict(self._details.get("context") or {})

    @property
    def scheduled_for(self) -> datetime | None:
        """The occurrence of the schedule that this job is for, in the schedule's zone."""
        from datetime import datetime

        text = self._details.get("scheduled_for")
        return datetime.fromisoformat(text.replace("Z", "+00:00")) if text else None

    @property
    def idempotency_key(self) -> str:
        """The same across retries and requeues, and different for every other job."""
        return f"{self._spec.key_prefix}-{self._details.get('origin') or self.id}"

    @cached_property
    def parent_results(self) -> dict[str, Any]:
        """What each parent returned, by the parent's name."""
        return dict(self._carried.get("parent_results") or {})

    @property
    def checkpoint(self) -> Any:
        """What this attempt or an earlier one last saved, or None."""
        return self._carried.get("checkpoint")

    @property
    def cancelled(self) -> bool:
        """Whether the job has been told to stop: by a cancel, its timeout or a shutdown."""
        return self._host.is_stopping

    def progress(self, percent: float, message: str | None = None) -> None:
        """Says how far along the job is, from 0 to 100. It does not wait for the database."""
        if math.isnan(percent):
            raise ValueError("progress must be a number from 0 to 100, not NaN")
        text = None if message is None else shorten(str(message), MAX_MESSAGE)
        self._host.report_progress(min(100.0, max(0.0, float(percent))), text)

    def save_checkpoint(self, value: object) -> None:
        """Saves a JSON value for later attempts. It is on disk when this returns."""
        text = to_limited_json(value, "the checkpoint")
        self._host.save_checkpoint(text)
        self._carried["checkpoint"] = json.loads(text)

    def retry(self, after: float | str | timedelta | None = None) -> NoReturn:
        """Fails this attempt. If a retry is left it comes `after` that long, in place of the backoff."""
        raise Retry(json.loads(to_json(after)))

    def abort(self, message: str) -> NoReturn:
        """Fails the job, with no more retries."""
        raise Abort(str(message))

    def enqueue(
        self,
        target: str | Callable[..., object] | None = None,
        input: object = None,
        *,
        shell: str | None = None,
        exec: Sequence[str] | None = None,
        cwd: str | None = None,
        tags: Iterable[str] = (),
        queue: str | None = None,
        priority: int | None = None,
        group: str | None = None,
        delay: float | str | timedelta | None = None,
        at: str | datetime | None = None,
        deadline: float | str | timedelta | datetime | None = None,
        retries: int | None = None,
        timeout: float | str | timedelta | None = None,
        key: str | None = None,
        unique_for: float | str | timedelta | None = None,
        after: Iterable[int | str] | int | str = (),
        when: Literal["success", "failure", "always"] | None = None,
        context: Mapping[str, str] | None = None,
        input_version: int | None = None,
        isolate: bool | None = None,
        only: bool = False,
        downstream: bool = False,
    ) -> str:
        """Adds a job that is stored with this job's success, or not at all.

        It has no id until then, so this returns a reference that later calls can give in `after`.
        """
        if len(self._follow_ups) >= MAX_FOLLOW_UPS:
            raise ValueError(f"a job can enqueue at most {MAX_FOLLOW_UPS:,} others")
        ref = f"ref-{len(self._follow_ups) + 1}"
        options = {
            "ref": ref,
            "target": target if target is None or isinstance(target, str) else entrypoint_of(target),
            "shell": shell,
            "exec": exec,
            "cwd": cwd,
            "tags": _checked_tags(tags) or None,
            "queue": queue,
            "priority": priority,
            "group": group,
            "delay": delay,
            "at": at,
            "deadline": deadline,
            "retries": retries,
            "timeout": timeout,
            "key": key,
            "unique_for": unique_for,
            "after": self._checked_parents(after) or None,
            "when": when,
            "context": dict(context) if context else None,
            "input_version": input_version,
            "isolate": isolate,
            "only": only or None,
            "downstream": downstream or None,
        }
        record = to_json({name: value for name, value in options.items() if value is not None})
        if input is not None:
            record = f'{record[:-1]},"input":{to_limited_json(input, "the input")}}}'
        self._follow_ups[ref] = record
        return ref

    def _checked_parents(self, after: Iterable[int | str] | int | str) -> list[int | str]:
        parents = [after] if isinstance(after, (int, str)) else list(after)
        for parent in parents:
            if not isinstance(parent, int) and parent not in self._follow_ups:
                raise ValueError(f"`after` takes job ids and what ctx.enqueue returned, not {parent!r}")
        return parents

    @cached_property
    def _details(self) -> dict[str, Any]:
        return dict(json.loads(self._order[4] or "{}"))

    @cached_property
    def _carried(self) -> dict[str, Any]:
        return dict(json.loads(self._order[5] or "{}"))


def follow_ups_of(ctx: JobContext) -> str | None:
    return f"[{','.join(ctx._follow_ups.values())}]" if ctx._follow_ups else None


def _checked_tags(tags: Iterable[str]) -> list[str]:
    checked = [tags] if isinstance(tags, str) else list(tags)
    if len(checked) > MAX_TAGS:
        raise ValueError(f"{len(checked)} tags are over the limit of {MAX_TAGS}")
    for tag in checked:
        if not isinstance(tag, str):
            raise TypeError(f"a tag must be a string, not {tag!r}")
        if len(tag) > MAX_TAG_LENGTH:
            raise ValueError(f"a tag of {len(tag)} characters is over the limit of {MAX_TAG_LENGTH}")
    return checked
