"""`show`."""

import json
from collections.abc import Sequence
from typing import Annotated

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import Cell, Column, Moment, Styled, counted, dim, joined, state_label
from nexjob_cli.cli.display.jobs import compact_json, headline, progress, took
from nexjob_cli.cli.display.output import lines_of
from nexjob_cli.cli.display.tree import print_tree
from nexjob_cli.cli.options import AsJson, argument, client_for
from nexjob_cli.client.client import Client
from nexjob_cli.client.waiting import no_such_job
from nexjob_cli.model.job import AttemptRecord, Job

_LAST_LINES = 10
_LAST_BYTES = 16 << 10
_LAST_ATTEMPTS = 20
_MOST_IN_TREE = 30
_MOST_RELATIVES = 10
_ONE_LINE_JSON = 60
_MOST_JSON_LINES = 20
_LONGEST_JSON = 2000


def show(ctx: typer.Context, id: Annotated[int, argument("ID", "The job.")], as_json: AsJson = False) -> None:
    """Show one job in full.

    That is its input and result, why it is not running, its attempts, the jobs around it, and the end of its
    output.

    Examples:
      nexjob show 42
      nexjob show 42 --json | jq .result
    """
    client = client_for(ctx)
    if (job := client.get(id)) is None:
        raise no_such_job(id)
    attempts = client.attempts(id)
    if as_json:
        display.print_json(job.to_json() | {"attempts": attempts})
        return
    display.stdout().line(Styled(f"Job {job.id}  {job.name}", "bold"))
    display.stdout().fields(_fields(job))
    _print_attempts(attempts)
    _print_relatives(client, job)
    _print_end_of_output(client, job)


def _fields(job: Job) -> list[tuple[str, Cell]]:
    time = took(job)
    times = {
        "scheduled for": job.scheduled_for,
        "created": job.created_at,
        "due": job.run_at
        if job.run_at > job.created_at and job.state != "running" and not job.is_final
        else None,
        "deadline": job.deadline,
        "started": job.started_at,
        "finished": job.finished_at,
    }
    return [
        ("state", [state_label(job.state), time and f" {'after' if job.is_final else 'for'} {time}"]),
        ("reason", job.reason),
        ("progress", None if job.state == "succeeded" else progress(job)),
        *_lines("error", [Styled(line, "red") for line in (job.error or "").split("\n") if line]),
        *_lines("input", _json_lines(job.input)),
        *_lines("result", _json_lines(job.result)),
        ("app", job.app),
        ("queue", job.queue),
        ("priority", job.priority or None),
        ("retries", job.retries),
        ("group", job.group),
        ("key", job.key),
        ("tags", ", ".join(job.tags)),
        ("context", ", ".join(f"{key}={value}" for key, value in job.context.items())),
        ("schedule", job.schedule),
        ("requeued from", job.requeued_from),
        *((name, Moment(at)) for name, at in times.items() if at),
    ]


def _lines(name: str, lines: Sequence[Cell]) -> list[tuple[str, Cell]]:
    return [("" if index else name, line) for index, line in enumerate(lines)]


def _json_lines(value: object) -> Sequence[Cell]:
    if value is None:
        return []
    text = json.dumps(value, ensure_ascii=False)
    if not display.stdout().is_terminal or len(text) <= _ONE_LINE_JSON:
        return [text]
    if len(text) > _LONGEST_JSON:
        return [
            compact_json(value, _LONGEST_JSON // 4),
            dim(f"{len(text):,} characters: --json has them all"),
        ]
    indented = json.dumps(value, ensure_ascii=False, indent=2).split("\n")
    return indented if len(indented) <= _MOST_JSON_LINES else [text]


def _print_attempts(attempts: Sequence[AttemptRecord]) -> None:
    if not attempts:
        return
    columns = [
        Column("#", right=True),
        Column("outcome"),
        Column("started"),
        Column("took", right=True),
        Column("exit", right=True),
        Column("node", least=16, spare=1),
        Column("error", least=28, wraps=True),
    ]
    rows = [
        (
            *(each.number, state_label(each.outcome or "running"), each.started_at, took(each)),
            *(each.exit_code, each.node, each.error and headline(each.error)),
        )
        for each in attempts[-_LAST_ATTEMPTS:]
    ]
    display.stdout().heading(
        "Attempts", dim(f"  the last {len(rows)}") if len(rows) < len(attempts) else None
    )
    display.stdout().table(columns, rows)


def _print_relatives(client: Client, job: Job) -> None:
    members = client.list(batch=job.batch, limit=_MOST_IN_TREE + 1) if job.batch else []
    is_whole = len(members) <= _MOST_IN_TREE
    children = client.children(job.id)
    near = [*job.parents[-_MOST_RELATIVES:], job.id, *children[:_MOST_RELATIVES]]
    drawn = client.list(ids=near + [each.id for each in members if is_whole])
    if not members and len(drawn) == 1:
        return
    screen = display.stdout()
    if members:
        size = (
            counted(len(members), "job") if is_whole else f"large: `nexjob ls --batch {job.batch}` lists it"
        )
        screen.heading(f"Batch {job.batch}", dim(f"  {size}"))
    else:
        screen.heading("Parents and children")
    print_tree(drawn, job.id)
    shown = {each.id for each in drawn}
    hidden = {"parents": len(set(job.parents) - shown), "children": len(set(children) - shown)}
    if more := joined([count and f"{count:,} more {kind}" for kind, count in hidden.items()], " and "):
        screen.line("and ", more)


def _print_end_of_output(client: Client, job: Job) -> None:
    end = b""
    for data in client.stream_output(job.id):
        end = (end + data)[-_LAST_BYTES:]
    if not (lines := lines_of(end)):
        return
    is_cut = len(lines) > _LAST_LINES or len(end) == _LAST_BYTES
    screen = display.stdout()
    screen.heading("Output", dim(f"  the end: `nexjob logs {job.id}` has it all") if is_cut else None)
    for line in lines[-_LAST_LINES:]:
        screen.line(line, cut=len(line) > 500)
