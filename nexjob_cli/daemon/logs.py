"""The daemon's log: one line an event, for a terminal, the journal or a JSON collector."""

import json
import logging
import os
import sys
from datetime import UTC, datetime
from typing import Literal

from nexjob_cli.model.attempt import Attempt, Outcome
from nexjob_cli.model.decide import Verdict
from nexjob_cli.model.durations import format_duration
from nexjob_cli.model.text import printable
from nexjob_cli.model.times import SECOND, to_datetime
from nexjob_cli.node.node import Orders

LogFormat = Literal["text", "json"]

log = logging.getLogger("nexjob")

_SYSLOG_LEVELS = {"DEBUG": 7, "INFO": 6, "WARNING": 4, "ERROR": 3, "CRITICAL": 2}
_LINES_A_SECOND = 100


def set_up(log_format: LogFormat) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json() if log_format == "json" else _Journal() if _is_journal() else _Text())
    log.handlers[:] = [handler]
    log.setLevel(logging.INFO)
    log.propagate = False
    logging.raiseExceptions = False  # a full disk or a closed pipe is no reason to stop running jobs


def _is_journal() -> bool:
    stream = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        level = "" if record.levelno == logging.INFO else f"{record.levelname.lower()}: "
        return f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {level}{printable(record.message)}"


class _Journal(logging.Formatter):
    """The journal adds the time, and reads the level from a prefix."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return f"<{_SYSLOG_LEVELS[record.levelname]}>{printable(record.message)}"


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "facts", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


class JobLog:
    """A line for each start and end. Past a hundred a second, routine ones are only counted."""

    def __init__(self) -> None:
        self.due_at = float("inf")  # monotonic; when the counts are to be written
        self._second_ends = 0.0
        self._allowance = 0
        self._unlisted = 0

    def note(self, orders: Orders, now: float) -> None:
        if now >= self._second_ends:
            self.flush()
            self._second_ends, self._allowance = now + 1, _LINES_A_SECOND
        for why in orders.newly_refused:
            log.warning("leaving jobs queued: %s", why)
        for outcome, verdict in (*orders.recovered, *orders.settled.others):
            _setback(outcome, verdict)
        for outcome in orders.settled.discarded:
            _say(
                logging.INFO, "discarded", outcome.attempt, "was already settled: this result changes nothing"
            )
        succeeded = orders.settled.succeeded
        if len(succeeded) + len(orders.attempts) > self._allowance:
            self._allowance = 0
            self._unlisted += len(succeeded)
            self.due_at = self._second_ends
            return
        self._allowance -= len(succeeded) + len(orders.attempts)
        for outcome in succeeded:
            _say(logging.INFO, "succeeded", outcome.attempt, f"succeeded in {_took(outcome)}")
        for attempt in orders.attempts:
            which = f" attempt {attempt.number}" if attempt.number > 1 else ""
            _say(logging.INFO, "started", attempt, f"started{which}")

    def flush(self) -> None:
        count, self._unlisted = self._unlisted, 0
        if count:
            log.info(
                "%s more jobs succeeded", f"{count:,}", extra={"facts": {"event": "summary", "jobs": count}}
            )
        self.due_at = float("inf")


def _setback(outcome: Outcome, verdict: Verdict) -> None:
    state, error = verdict.standing.state, outcome.error or outcome.kind
    if outcome.kind in ("released", "foreign") and state == "queued":
        return
    facts: dict[str, object] = {"error": outcome.error, "exit_code": outcome.exit_code}
    if state == "cancelled":
        _say(logging.INFO, state, outcome.attempt, f"was cancelled: {verdict.reason}")
    elif state == "failed":
        _say(
            logging.ERROR,
            state,
            outcome.attempt,
            f"failed: {error} (see `nexjob logs {outcome.attempt.job}`)",
            facts,
        )
    elif outcome.kind == "interrupted":
        _say(
            logging.WARNING,
            outcome.kind,
            outcome.attempt,
            f"was interrupted and will run again: {error}",
            facts,
        )
    else:
        again = f"{to_datetime(verdict.standing.run_at).astimezone():%H:%M:%S}"
        what = f"failed attempt {outcome.attempt.number} and retries at {again}: {error}"
        _say(logging.WARNING, "retrying", outcome.attempt, what, facts)


def _say(level: int, event: str, attempt: Attempt, what: str, more: dict[str, object] | None = None) -> None:
    task = attempt.task
    facts = {
        "event": event,
        "job": attempt.job,
        "name": task.name,
        "queue": task.queue,
        "attempt": attempt.number,
    }
    name = task.name if len(task.name) <= 60 else task.name[:57] + "..."
    log.log(
        level, "job %d (%s) %s", attempt.job, name or "command", what, extra={"facts": facts | (more or {})}
    )


def _took(outcome: Outcome) -> str:
    return format_duration(max(0, outcome.finished_at - outcome.started_at) / SECOND)
