"""Moves a schedule's cursor: which occurrences are due, and when to look again."""

from typing import NamedTuple

from nexjob_cli.model.times import SECOND
from nexjob_cli.model.timing import Timing

MAX_CATCH_UP = 1000
_LATE_BUT_NOT_MISSED = 300 * SECOND


class Cursor(NamedTuple):
    """A schedule's next occurrence, and the moment to enqueue it, which jitter may put later."""

    occurrence: int | None = None
    due_at: int | None = None


def cursor_after(timing: Timing, name: str, instant: int) -> Cursor:
    occurrence = timing.next_after(instant) if timing.enabled else None
    return Cursor() if occurrence is None else Cursor(occurrence, occurrence + timing.delay(name, occurrence))


def retimed(timing: Timing, name: str, occurrence: int | None, now: int) -> Cursor:
    """The cursor under new timing. An occurrence that had come, and was not yet enqueued, is not lost."""
    return cursor_after(timing, name, now if occurrence is None else min(now, occurrence - 1))


def take_due(timing: Timing, name: str, first: int, now: int, *, missed: bool) -> tuple[list[int], Cursor]:
    """The occurrences to enqueue, given that `first` is due, and the cursor beyond them.

    `missed` says that no daemon was there for `first`. Otherwise they are only late, and are all kept.
    """
    following = cursor_after(timing, name, first)
    due = [first]
    if following.due_at is not None and following.due_at <= now:
        due = timing.latest(first - 1, now, MAX_CATCH_UP)
        while len(due) > 1 and due[-1] + timing.delay(name, due[-1]) > now:
            due.pop()
        following = cursor_after(timing, name, due[-1])
    if not missed or timing.misfire == "all":
        return due, following
    is_too_late = now - due[-1] - timing.delay(name, due[-1]) >= _LATE_BUT_NOT_MISSED
    return [] if timing.misfire == "skip" and is_too_late else due[-1:], following
