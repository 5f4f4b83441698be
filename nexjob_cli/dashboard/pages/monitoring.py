"""For load balancers and Prometheus."""

from flask import Blueprint, Response

from nexjob_cli.dashboard.metrics import exposition
from nexjob_cli.dashboard.site import site
from nexjob_cli.model.errors import NexjobError

pages = Blueprint("monitoring", __name__)


@pages.get("/healthz")
def health() -> Response:
    """Open to all, so it never says why."""
    try:
        site().client.counts()
    except NexjobError:
        return Response("down\n", 503, mimetype="text/plain")
    return Response("up\n", mimetype="text/plain")


@pages.get("/metrics")
def metrics() -> Response:
    text = exposition(site().client, site().queues)
    return Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")
