"""A job as a caller asks for it."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypedDict

from nexjob_cli.model.declaration import When
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.hints import did_you_mean

Duration = str | float | timedelta
Target = str | Callable[..., Any]


class NewJob(NamedTuple):
    """One job for `Client.enqueue_many`. Give exactly one of `target`, `shell` and `exec`."""

    target: Target | None = None
    input: Any = None
    shell: str | None = None
    exec: Sequence[str] | None = None
    cwd: str | None = None  # of an ad hoc command; the default is the caller's working folder
    tags: Sequence[str] | None = None
    queue: str | None = None
    priority: int | None = None
    group: str | None = None
    delay: Duration | None = None
    at: datetime | str | None = None
    deadline: Duration | datetime | None = None
    retries: int | None = None
    timeout: Duration | None = None
    key: str | None = None
    unique_for: Duration | None = None
    when: When | None = None
    context: Mapping[str, str] | None = None
    input_version: int | None = None
    isolate: bool | None = None
    only: bool = False
    downstream: bool = False
    after: Sequence[int | str] | int | str | None = None  # job ids, or refs of jobs in the same call
    ref: str | None = None


class JobOptions(TypedDict, total=False):
    """The fields of `NewJob` that `Client.enqueue` takes as keywords."""

    shell: str | None
    exec: Sequence[str] | None
    cwd: str | None
    tags: Sequence[str] | None
    queue: str | None
    priority: int | None
    group: str | None
    delay: Duration | None
    at: datetime | str | None
    deadline: Duration | datetime | None
    retries: int | None
    timeout: Duration | None
    key: str | None
    unique_for: Duration | None
    when: When | None
    context: Mapping[str, str] | None
    input_version: int | None
    isolate: bool | None
    only: bool
    downstream: bool
    after: Sequence[int] | int | None


# The command line's spellings, which people carry over into batch files.
_ALIASES = {"in": "delay", "tag": "tags", "unique-for": "unique_for", "input-version": "input_version"}
_WHOLE_NUMBERS = {"priority", "retries", "input_version"}


def from_record(record: object) -> NewJob:
    """Read one record of `nexjob batch`. Its values are checked when the job is planned."""
    if not isinstance(record, dict):
        raise InputError('a record must be an object such as {"target": "mymod:job", "input": {}}')
    fields = {_ALIASES.get(key, str(key)): value for key, value in record.items()}
    for key in fields.keys() - NewJob._fields:
        raise InputError(f"unknown key {key!r}{did_you_mean(key, NewJob._fields)}")
    for key in fields.keys() & _WHOLE_NUMBERS:  # spreadsheets and data frames write 2 as 2.0 or "2"
        if whole := re.fullmatch(r"(-?[0-9]{1,18})(\.0+)?", str(fields[key])):
            fields[key] = int(whole[1])
    return NewJob(**{key: value for key, value in fields.items() if value is not None})
