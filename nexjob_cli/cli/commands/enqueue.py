"""`enqueue` and `batch`."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Annotated, Any

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import counted, dim
from nexjob_cli.cli.display.meter import Meter
from nexjob_cli.cli.display.output import OutputWriter
from nexjob_cli.cli.files import label_of, open_to_read
from nexjob_cli.cli.following import Follower, jobs_by_id
from nexjob_cli.cli.job_options import HowToQueue, WhatToRun, keywords
from nexjob_cli.cli.json_input import JsonReader, count_object_lines
from nexjob_cli.cli.options import App, argument, client_for, flag, option
from nexjob_cli.client.client import Client
from nexjob_cli.model import checks
from nexjob_cli.model.errors import InputError, RecordError
from nexjob_cli.model.job import Job
from nexjob_cli.model.new_job import NewJob, from_record

_MOST_STEPS_LISTED = 30
_RECORDS_BETWEEN_UPDATES = 1000

Wait = Annotated[bool, flag("-w --wait", "Stream the output, and exit 0 only if the whole batch succeeds.")]
AsJson = Annotated[bool, flag("--json", "Print whole jobs as JSON, not ids. Their output goes to stderr.")]
_WHEN = "Run on the parents' success (the default), on their failure, or always."


def enqueue(
    ctx: typer.Context,
    job: WhatToRun,
    options: HowToQueue,
    at: Annotated[
        str | None, option("--at", "TIME", "Start at this time: 22:30, 2026-03-01T09:00.", "Order")
    ] = None,
    after: Annotated[list[int] | None, option("--after", "ID", "Wait for this parent job.", "Order")] = None,
    when: Annotated[
        str | None,
        option("--when", "OUTCOME", _WHEN, "Order", autocompletion=lambda: ["success", "failure", "always"]),
    ] = None,
    source: Annotated[
        str | None, option("--from", "FILE", "A job for each input in JSON Lines or an array; - is stdin.")
    ] = None,
    wait: Wait = False,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Add a job and print its id.

    Once the id is printed the job is on disk, and a daemon will run it. A job with dependencies starts its
    whole workflow as one batch. With --from, either every job is added or none is.

    Examples:
      nexjob enqueue mymod:job --input '{"order": 7}' --tag tenant:acme
      nexjob enqueue backup --in 2h
      nexjob enqueue --shell 'pg_dump app | zstd > app.zst' --retries 2 --wait
      nexjob enqueue --exec -- rsync -a photos/ backup:photos/
      nexjob enqueue mymod:resize --from images.jsonl
    """
    client = client_for(ctx, app)
    fields = keywords(job, options, at=at, after=after, when=when)
    if source is None:
        began = client.now() if options["key"] else None
        job_id = client.enqueue(**fields)
        _conclude(client, [job_id], wait, as_json, is_single=True, began=began)
        return
    if job.input is not None:
        raise InputError("give --input or --from, not both: each record is one job's input")
    if options["key"]:
        raise InputError(
            "--key would make all the records one job: give each its own key with `nexjob batch`"
        )
    template: Sequence[Any] = NewJob(**fields)
    target, _, *rest = template  # by position, which is several times quicker than _replace
    ids = _enqueue_records(client, source, lambda record: NewJob(target, record, *rest))
    _conclude(client, ids, wait, as_json)


def batch(
    ctx: typer.Context,
    file: Annotated[str, argument("FILE", "JSON Lines or one JSON array; - is stdin.")],
    wait: Wait = False,
    app: App = None,
    as_json: AsJson = False,
) -> None:
    """Add many different jobs, all or none.

    The ids are printed in the order of the records.

    Each record is an object with one of target, shell and exec, and any of: input, tags, queue, priority,
    group, delay, at, deadline, retries, timeout, key, unique_for, context, input_version, isolate, only,
    downstream, cwd and when. Give a record a ref, and others can wait for it with after, which takes refs
    and job ids.

    Examples:
      nexjob batch pipeline.jsonl --wait
      echo '[{"shell": "make", "ref": "build"},
             {"shell": "make test", "after": "build"}]' | nexjob batch -
    """
    client = client_for(ctx, app)
    _conclude(client, _enqueue_records(client, file, from_record), wait, as_json)


def _enqueue_records(client: Client, name: str, to_job: Callable[[object], NewJob]) -> Sequence[int]:
    # By index, of the records that an error can be about: the latest, and those that wait for a ref.
    places: dict[int, tuple[int, bool]] = {}  # the line, and whether an earlier record shares it

    def jobs() -> Iterator[NewJob]:
        size = os.fstat(file.fileno()).st_size if file.seekable() else None
        if size:
            checks.batch_size(count_object_lines(file))
        reader, count, previous = JsonReader(file, label_of(name)), 0, 0
        for index, (line, record) in enumerate(reader.records()):
            places[index], count, previous = (line, line == previous), index + 1, line
            if not count % _RECORDS_BETWEEN_UPDATES:
                meter.show(f"reading: {count:,} records", reader.characters_read, size)
            try:
                job = to_job(record)
            except InputError as error:
                raise RecordError(index, str(error)) from None
            yield job
            if job.after is None or not any(isinstance(each, str) for each in checks.several(job.after)):
                del places[index]
        meter.show(f"storing {counted(count, 'job')}")

    with open_to_read(name) as file, Meter() as meter:
        try:
            ids = client.enqueue_packed(jobs())
        except RecordError as error:
            line, is_shared = places[error.index]
            which = f", record {error.index + 1}" if is_shared else ""
            raise InputError(f"{label_of(name)}: line {line}{which}: {error.problem}") from None
    if not ids:
        display.remark(f"{label_of(name)} has no records, so nothing was enqueued.")
    return ids


def _conclude(
    client: Client,
    ids: Sequence[int],
    wait: bool,
    as_json: bool,
    *,
    is_single: bool = False,
    began: datetime | None = None,
) -> None:
    """`began` is when the command did, so a job from before then is one that already held the key."""
    if not as_json:
        display.print_ids(ids)
    newest = client.get(max(ids)) if ids else None
    if newest and began and newest.created_at < began:
        display.remark(f"job {newest.id} ({newest.state}) already has that key, so nothing was added")
    elif newest and newest.batch and is_single:
        _list_steps(client.list(batch=newest.batch)[::-1])
    if newest and not wait and not newest.is_final:
        for why in client.why_unserved(newest.id):
            display.warning(why)
    has_succeeded = True
    if newest and wait:
        with OutputWriter(sys.stderr if as_json else sys.stdout) as output:
            members = client.ids(batch=newest.batch) if newest.batch else []
            has_succeeded = Follower(client, output).all_succeed(sorted({*ids, *members}))
    if as_json and is_single:
        display.print_json(client.get(ids[0]))
    elif as_json:
        display.print_json_array(jobs_by_id(client, ids))
    if not has_succeeded:
        raise typer.Exit(1)


def _list_steps(steps: Sequence[Job]) -> None:
    names = {step.id: step.name for step in steps}
    display.remark(f"batch {steps[0].batch} has {counted(len(steps), 'step')}:")
    for step in steps[:_MOST_STEPS_LISTED]:
        parents = ", ".join(names.get(parent, str(parent)) for parent in step.parents)
        display.remark(f"  {step.id} {step.name}", dim(parents and f"  after {parents}"))
    if len(steps) > _MOST_STEPS_LISTED:
        display.remark(
            f"  and {len(steps) - _MOST_STEPS_LISTED:,} more: `nexjob ls --batch {steps[0].batch}`"
        )
