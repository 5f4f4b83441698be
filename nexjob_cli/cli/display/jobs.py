"""Jobs, as rows and as cells."""

import json
from collections.abc import Iterable
from datetime import UTC, datetime

from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import (
    Aside,
    Bar,
    Cell,
    Column,
    Row,
    Styled,
    dim,
    duration,
    joined,
    state_label,
)
from nexjob_cli.model.job import AttemptRecord, Job
from nexjob_cli.runner.values import shorten

_LONGEST_DETAIL = 300

_COLUMNS = (
    Column("id", right=True),
    Column("name", least=16),
    Column("state"),
    Column("queue", least=12, spare=2),
    Column("created"),
    Column("took", right=True, spare=1),
    Column("tags", least=16, spare=3),
    Column("detail", least=28, wraps=True),
)


def print_jobs(jobs: Iterable[Job]) -> None:
    display.stdout().table(_COLUMNS, map(_row, jobs))


def _row(job: Job) -> Row:
    state, tags = state_label(job.state), ",".join(job.tags)
    return job.id, job.name, state, job.queue, job.created_at, took(job), tags, detail(job)


def detail(job: Job) -> Cell:
    """The most telling thing about it: why it waits, how far it is, what went wrong or what it returned."""
    if job.state == "succeeded":
        return None if job.result is None else Aside(compact_json(job.result))
    if job.state == "running":
        attempt = dim(f"attempt {job.attempt}") if job.attempt > 1 else None
        return joined([progress(job), attempt, job.reason], "; ")
    error = Styled(headline(job.error), "red") if job.error else None
    return joined([error, job.reason if job.reason != job.error else None], "; ")


def headline(error: str) -> str:
    first, _, rest = error.strip().partition("\n")
    return shorten(first, _LONGEST_DETAIL) + (" ..." if rest else "")


def progress(job: Job) -> Cell:
    return joined([Bar(job.progress["percent"]), job.progress["message"]], " ") if job.progress else None


def took(run: Job | AttemptRecord) -> str | None:
    """How long it ran, or has run so far."""
    is_running = run.state == "running" if isinstance(run, Job) else run.outcome is None
    end = datetime.now(UTC) if is_running else run.finished_at
    return duration((end - run.started_at).total_seconds()) if end and run.started_at else None


def compact_json(value: object, longest: int = _LONGEST_DETAIL) -> str:
    return shorten(json.dumps(value, ensure_ascii=False), longest)
