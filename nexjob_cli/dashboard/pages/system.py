"""Schedules, queues and nodes."""

from flask import Blueprint, Response, request

from nexjob_cli.dashboard.site import now, page, site
from nexjob_cli.model.trend import Trend

pages = Blueprint("system", __name__)

_HISTORY = 20
_MOST_SCHEDULES = 200


@pages.get("/schedules")
def schedules() -> Response:
    found = site().client.schedules(site().queues, history=_HISTORY)
    wanted = request.args.get("name", "").strip().casefold()
    matching = [each for each in found if wanted in each.name.casefold()]
    if len(matching) > _MOST_SCHEDULES:  # those in trouble must not be among the ones left out
        matching.sort(key=lambda each: not (each.overdue or each.last_state in ("failed", "expired")))
    return page(
        "schedules.html",
        schedules=matching[:_MOST_SCHEDULES],
        matching=len(matching),
        total=len(found),
        history=_HISTORY,
    )


@pages.get("/queues")
def queues() -> Response:
    client, scope, _ = site()
    trend = Trend(client.activity(scope, within="24h"), now())
    status = client.status(scope)
    return page("queues.html", queues=status.queues, resources=status.resources, trend=trend)


@pages.get("/nodes")
def nodes() -> Response:
    return page("nodes.html", nodes=site().client.nodes(site().queues))
