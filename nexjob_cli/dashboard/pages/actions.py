"""Everything that changes anything. The guard has refused these if the dashboard is read-only."""

from collections.abc import Callable
from typing import NamedTuple

from flask import Blueprint, Response, request, url_for
from werkzeug.exceptions import Forbidden

from nexjob_cli.client.client import Client
from nexjob_cli.client.filters import Filters
from nexjob_cli.dashboard.pages.jobs import for_client, given_filters, jobs_url, whole_number
from nexjob_cli.dashboard.site import notice, site
from nexjob_cli.dashboard.wording import counted
from nexjob_cli.model.errors import InputError, NotFoundError
from nexjob_cli.model.job import Changes
from nexjob_cli.model.status import ScheduleStatus

pages = Blueprint("actions", __name__)

_MOST_CHOSEN = 1000
_MOST_REFUSALS = 3


class _Action(NamedTuple):
    apply: Callable[..., Changes]
    done: str


_ACTIONS = {
    "cancel": _Action(Client.cancel_many, "Cancelled"),
    "requeue": _Action(Client.requeue_many, "Requeued"),
    "run-now": _Action(Client.run_now_many, "Ended the wait of"),
    "delete": _Action(Client.remove_many, "Deleted"),
}


@pages.post("/jobs/<any(cancel, requeue, 'run-now', delete):action>")
def jobs(action: str) -> Response:
    """Acts on each `id`, or with `all` on every job that matches the filters."""
    filters = _all_matching(action) if request.form.get("all") else _chosen()
    repeats = _requeued_already(filters) if action == "requeue" and not request.form.get("again") else {}
    if repeats:
        filters["ids"] = [id for id in filters["ids"] or () if id not in repeats]
    if site().queues and action != "delete":
        _refuse_to_reach_outside(_ACTIONS[action].apply(site().client, dry_run=True, **filters))
    changes = _ACTIONS[action].apply(site().client, **filters)
    changes.refused |= repeats
    location = None
    if request.form.get("follow") and changes.changed:  # sent from the job's own page
        if copy := changes.copies.get(changes.changed[0]):
            location = url_for("job.show", id=copy)
        elif action == "delete":
            location = jobs_url()
    return notice(
        "Done" if changes.changed else "Nothing changed",
        _describe(_ACTIONS[action].done, changes),
        409 if changes.refused and not changes.changed else 200,
        changed=len(changes.changed),
        location=location,
    )


def _chosen() -> Filters:
    ids = [whole_number("a job id", id) for ids in request.form.getlist("id") for id in ids.split(",")]
    if not 0 < len(ids) <= _MOST_CHOSEN:
        raise InputError(f"select from 1 to {_MOST_CHOSEN:,} jobs")
    return Filters(ids=ids, queue=site().queues)


def _all_matching(action: str) -> Filters:
    if not (given := given_filters(request.form)):
        raise InputError("choose a filter first, such as a state, a queue or a tag")
    filters = for_client(given)
    if action == "requeue" and filters["state"] == ["failed"]:
        # With no state the client takes the failed jobs not yet requeued, so that none runs twice.
        filters["state"] = None
        filters["queue"] = filters["queue"] or [queue.name for queue in site().client.queues()]
    return filters


def _requeued_already(filters: Filters) -> dict[int, str]:
    """The page may be stale, and two people who see one failure must not run it twice."""
    found = site().client.glance(limit=len(ids), **filters) if (ids := filters.get("ids")) else []
    return {job.id: f"it was already requeued as job {copy}" for job, copy in found if copy}


def _refuse_to_reach_outside(changes: Changes) -> None:
    ids = changes.descendants
    if ids and len(site().client.ids(ids=ids, queue=site().queues)) < len(ids):
        raise Forbidden("that would also change jobs outside this dashboard's queues, so nothing was changed")


def _describe(done: str, changes: Changes) -> str:
    sentences = []
    if changes.changed:
        what = f"job {changes.changed[0]}" if len(changes.changed) == 1 else f"{len(changes.changed):,} jobs"
        if len(changes.changed) == 1 and changes.copies:
            what += f" as job {changes.copies[changes.changed[0]]}"
        along = f", and {counted(len(changes.descendants), 'dependent job')}" if changes.descendants else ""
        sentences.append(f"{done} {what}{along}.")
    if changes.stopping:
        sentences.append(f"Stopping {counted(len(changes.stopping), 'running job')}.")
    refusals = list(changes.refused.items())
    sentences += [f"Job {job}: {why}." for job, why in refusals[:_MOST_REFUSALS]]
    if len(refusals) > _MOST_REFUSALS:
        sentences.append(f"{counted(len(refusals) - _MOST_REFUSALS, 'other job')} did not change either.")
    return " ".join(sentences) or "No matching job is in a state for that."


@pages.post("/queues/<any(pause, resume):action>")
def queue(action: str) -> Response:
    client, name = site().client, request.form.get("name", "")
    if not client.queues(site().narrowed([name])):
        raise NotFoundError(f"this dashboard has no queue {name!r}")
    if action == "pause":
        client.pause_queue(name)
        return notice("Done", f"Paused the queue {name}. Its running jobs go on.")
    client.resume_queue(name)
    return notice("Done", f"Resumed the queue {name}.")


@pages.post("/schedules/<any(pause, resume, trigger):action>")
def schedule(action: str) -> Response:
    client, found = site().client, _schedule(request.form.get("name", ""), request.form.get("app"))
    if action == "trigger":
        job = client.trigger_schedule(found.name, app=found.app)
        return notice(
            "Done", f"Triggered {found.name} as job {job}.", job=job, link=url_for("job.show", id=job)
        )
    if action == "pause":
        client.pause_schedule(found.name, app=found.app)
        return notice("Done", f"Paused the schedule {found.name}.")
    client.resume_schedule(found.name, app=found.app)
    return notice("Done", f"Resumed the schedule {found.name}.")


def _schedule(name: str, app: str | None) -> ScheduleStatus:
    visible = site().client.schedules(site().queues, history=1)
    found = [each for each in visible if each.name == name and app in (None, each.app)]
    if not found:
        raise NotFoundError(f"this dashboard has no schedule {name!r}")
    if len(found) > 1:
        raise InputError(f"several apps have a schedule {name!r}: say which with `app`")
    return found[0]
