"""The filters that listings and bulk actions share."""

from collections.abc import Sequence
from datetime import datetime
from typing import TypedDict

from nexjob_cli.client.setting import Setting
from nexjob_cli.model import checks
from nexjob_cli.model.durations import parse_duration
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.hints import did_you_mean
from nexjob_cli.model.job import STATES, Selection
from nexjob_cli.model.new_job import Duration
from nexjob_cli.model.times import SECOND, has_date, is_hour_and_minute, micros, parse_time

_DAY = 86400 * SECOND


class Filters(TypedDict, total=False):
    ids: Sequence[int] | None
    state: str | Sequence[str] | None  # any of them
    tags: str | Sequence[str] | None  # all of them
    queue: str | Sequence[str] | None  # any of them
    name: str | None
    app: str | None
    batch: int | None
    since: Duration | datetime | None  # created within that long, or at that time or later


def selection_of(filters: Filters, setting: Setting) -> Selection:
    for key in filters.keys() - Filters.__annotations__.keys():
        raise TypeError(f"unknown filter {key!r}{did_you_mean(key, Filters.__annotations__)}")
    ids, name, app, batch, since = (filters.get(key) for key in ("ids", "name", "app", "batch", "since"))
    states = [part for each in checks.several(filters.get("state")) for part in str(each).split(",")]
    return Selection(
        ids=None if ids is None else tuple(job_id(each) for each in checks.several(ids)),
        states=tuple(checks.choice("state", _spelled(state), STATES) for state in states),
        tags=checks.tags(checks.several(filters.get("tags"))),
        queues=tuple(checks.text("queue", queue) for queue in checks.several(filters.get("queue"))),
        name=None if name is None else checks.text("name", name, 1 << 17),
        app=None if app is None else "" if app == "" else checks.text("app", app),
        batch=None if batch is None else job_id(batch),
        since=None if since is None else _since(since, setting),
    )


def action_selection(filters: Filters, setting: Setting) -> Selection:
    selection = selection_of(filters, setting)
    if selection == Selection():
        raise InputError("say which jobs: give ids, or a filter such as --state failed, --tag T or --queue Q")
    return selection


def job_id(value: object) -> int:
    return checks.integer("a job id", value, 0, checks.MAX_ID)


def _spelled(state: str) -> str:
    return "cancelled" if state.strip().lower() == "canceled" else state


def _since(value: object, setting: Setting) -> int:
    now = setting.pool.now()
    if is_hour_and_minute(value):
        return parse_time(value, setting.timezone, now - _DAY)  # the last one, not the next
    if has_date(value):
        return parse_time(value, setting.timezone, now)
    try:
        return now - micros(parse_duration(value))
    except InputError as error:
        raise InputError(f"{error}; a time such as 2030-01-31 works too") from None
