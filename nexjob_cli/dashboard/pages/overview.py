"""The first page: how things stand, and what needs attention."""

from flask import Blueprint, Response

from nexjob_cli.dashboard.drawing import axis_top
from nexjob_cli.dashboard.site import now, page, site
from nexjob_cli.model.trend import Trend

pages = Blueprint("overview", __name__)

_ROWS = 5


@pages.get("/")
def show() -> Response:
    client, queues, _ = site()
    status = client.status(queues)
    trend = Trend(client.activity(queues, within="24h"), now())
    upcoming = [(each.next_run, each) for each in status.schedules if each.next_run]
    return page(
        "overview.html",
        overview=status,
        trend=trend,
        top_succeeded=axis_top([each.succeeded for each in trend.by_period.values()]),
        top_failed=axis_top([each.failed for each in trend.by_period.values()]),
        running=client.glance(state="running", queue=queues, limit=_ROWS),
        failures=client.failures(queues, limit=100),
        upcoming=[schedule for _, schedule in sorted(upcoming, key=lambda each: each[0])[:_ROWS]],
    )
