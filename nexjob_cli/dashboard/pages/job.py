"""One job."""

import json

from flask import Blueprint, Response, request

from nexjob_cli.dashboard import drawing
from nexjob_cli.dashboard.pages.jobs import whole_number
from nexjob_cli.dashboard.site import now, page, site
from nexjob_cli.model.checks import MAX_ID
from nexjob_cli.model.errors import NotFoundError
from nexjob_cli.model.sights import Glance

pages = Blueprint("job", __name__)

_MOST_ATTEMPTS = 25


def _find(id: int) -> Glance:
    """A job outside the dashboard's queues is answered exactly as one that does not exist."""
    if id < MAX_ID and (found := site().client.glance(ids=[id], queue=site().queues)):
        return found[0]
    raise NotFoundError(f"there is no job {id} here: it may have been deleted, or have passed its retention")


def _attempt(latest: int) -> int:
    return min(latest, whole_number("attempt", request.args.get("attempt", str(latest))))


@pages.get("/jobs/<int:id>")
def show(id: int) -> Response:
    client, queues, _ = site()
    job, requeued_as = _find(id)
    attempts = client.attempts(id)[-_MOST_ATTEMPTS:]
    began = min((each.started_at for each in attempts if each.started_at), default=job.created_at)
    return page(
        "job.html",
        job=job,
        requeued_as=requeued_as,
        attempts=attempts,
        began=began,
        span=max(((job.finished_at or now()) - began).total_seconds(), 1e-6),
        now=now(),
        shown_attempt=_attempt(job.attempt),
        graph=drawing.lay_out(client.graph(id, queues)),
        box=(drawing.BOX_WIDTH, drawing.BOX_HEIGHT),
    )


@pages.get("/jobs/<int:id>/<any(input, result):part>.json")
def value(id: int, part: str) -> Response:
    return Response(json.dumps(getattr(_find(id).job, part)), mimetype="application/json")


@pages.get("/jobs/<int:id>/output")
def output(id: int) -> Response:
    """All of an attempt's output, or with `offset` the next piece of it."""
    job = _find(id).job
    attempt = _attempt(job.attempt)
    if not attempt:
        return Response(mimetype="text/plain")
    if "offset" not in request.args:
        return Response(site().client.stream_output(id, attempt), mimetype="text/plain")
    # The state was read first, so an attempt that had ended then has nothing more to come.
    has_ended = attempt < job.attempt or job.state != "running"
    data, offset = site().client.read_output(id, attempt, whole_number("offset", request.args["offset"]))
    headers = {"Nexjob-Offset": str(offset), "Nexjob-Ended": str(int(has_ended and not data))}
    return Response(data, mimetype="text/plain", headers=headers)
