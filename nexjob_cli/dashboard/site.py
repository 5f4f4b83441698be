"""What every page has at hand."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from flask import Response, current_app, g, jsonify, render_template, request

from nexjob_cli.client.client import Client
from nexjob_cli.model.errors import NotFoundError


class Site(NamedTuple):
    client: Client
    queues: tuple[str, ...]  # all that may be seen or changed; empty for every queue
    read_only: bool

    def narrowed(self, queues: Sequence[str]) -> Sequence[str]:
        """The queues to ask the client about, given those that the request names."""
        for queue in queues:
            if self.queues and queue not in self.queues:
                raise NotFoundError(f"this dashboard has no queue {queue!r}")
        return queues or self.queues


def site() -> Site:
    found: Site = current_app.extensions["nexjob"]
    return found


def now() -> datetime:
    """By the database's clock, and the same throughout a page."""
    if "now" not in g:
        g.now = site().client.now()
    moment: datetime = g.now
    return moment


def page(template: str, status: int = 200, **values: Any) -> Response:
    html = render_template(template, **values)
    # A job's input may hold a lone surrogate, which UTF-8 cannot.
    return Response(html.encode(errors="backslashreplace"), status, mimetype="text/html")


def wants_json() -> bool:
    return request.accept_mimetypes.best_match(["application/json", "text/html"]) != "text/html"


def notice(title: str, message: str, status: int = 200, **facts: Any) -> Response:
    """One sentence: a page for a browser, and JSON for a script, the dashboard's own included."""
    if not wants_json():
        return page("notice.html", status, title=title, message=message, location=facts.get("location"))
    response = jsonify(message=message, **facts)
    response.status_code = status
    return response
