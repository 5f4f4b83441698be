"""Lists of jobs: filtered, or failed and grouped."""

from typing import Any

from flask import Blueprint, redirect, request, url_for
from werkzeug.datastructures import MultiDict
from werkzeug.wrappers import Response

from nexjob_cli.client.filters import Filters
from nexjob_cli.dashboard.site import page, site
from nexjob_cli.model.errors import InputError

pages = Blueprint("jobs", __name__)

_FILTERS = ("state", "queue", "name", "tag", "since", "batch", "app")
_PAGE = 50
_FAILURES = 100


def given_filters(values: MultiDict[str, str]) -> dict[str, list[str]]:
    """Named as the options of `nexjob ls`. A form also sends its empty fields."""
    given = {name: [value for value in values.getlist(name) if value] for name in _FILTERS}
    return {name: list(dict.fromkeys(each)) for name, each in given.items() if each}


def for_client(given: dict[str, list[str]]) -> Filters:
    """Always within the dashboard's own queues."""
    last = {name: values[-1] for name, values in given.items()}
    return Filters(
        state=given.get("state"),
        queue=site().narrowed(given.get("queue", [])),
        name=last.get("name"),
        tags=given.get("tag"),
        since=last.get("since"),
        batch=whole_number("batch", last["batch"]) if "batch" in last else None,
        app=last.get("app"),
    )


def whole_number(name: str, text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise InputError(f"{name} must be a whole number, but got {text[:40]!r}")
    return int(text)


def jobs_url(filters: dict[str, Any] | None = None, **changes: Any) -> str:
    return url_for("jobs.listing", **{**(filters or {}), **changes})


def _before() -> int | None:
    return whole_number("before", text) if (text := request.args.get("before")) else None


@pages.get("/jobs")
def listing() -> Response:
    client, scope, _ = site()
    given = given_filters(request.args)
    if "" in (value for values in request.args.listvalues() for value in values):
        return redirect(jobs_url(given))  # a link worth sharing
    found, mistake = [], None
    try:
        found = client.glance(limit=_PAGE + 1, before=_before(), **for_client(given))
    except InputError as error:
        mistake = str(error)
    queues = client.queues(scope)
    counted = [each for each in queues if each.name in given.get("queue", [each.name])]
    return page(
        "jobs.html",
        400 if mistake else 200,
        mistake=mistake,
        given=given,
        found=found[:_PAGE],
        older=found[_PAGE - 1].job.id if len(found) > _PAGE else None,
        queues=queues,
        # Only states and queues are counted ahead, so with other filters the numbers would mislead.
        counts=None if given.keys() - {"state", "queue"} else [each.counts for each in counted],
    )


@pages.get("/failures")
def failures() -> Response:
    found = site().client.failures(site().queues, limit=_FAILURES, before=_before())
    return page("failures.html", failures=found, most=_FAILURES)


@pages.get("/find")
def find() -> Response:
    """The search box takes an id, a job's name or a tag."""
    text = request.args.get("q", "").strip()
    if (digits := text.removeprefix("#")).isdecimal():
        return redirect(url_for("job.show", id=whole_number("a job id", digits)))
    is_tag = 0 < len(text) <= 256 and site().client.glance(limit=1, tags=text, queue=site().queues)
    return redirect(jobs_url({"tag" if is_tag else "name": text or None}))
