"""Puts the dashboard together as a WSGI application."""

from collections.abc import Sequence

from flask import Flask, Response, g
from werkzeug.exceptions import HTTPException

from nexjob_cli.client.client import Client
from nexjob_cli.dashboard import wording
from nexjob_cli.dashboard.guard import Authorize, Guard
from nexjob_cli.dashboard.pages import actions, job, jobs, monitoring, overview, system
from nexjob_cli.dashboard.settings import TOKEN_VARIABLE, given_token
from nexjob_cli.dashboard.site import Site, notice
from nexjob_cli.model import checks
from nexjob_cli.model.errors import DatabaseError, InputError, NexjobError, NotFoundError
from nexjob_cli.model.job import STATES
from nexjob_cli.model.version import VERSION

MAX_REQUEST = 1 << 20

_ERRORS = (
    (NotFoundError, 404, "Not found"),
    (InputError, 400, "That will not work"),
    (DatabaseError, 503, "The database is not answering"),
    (NexjobError, 409, "That did not work"),
)


def create_app(
    client: Client | None = None,
    *,
    token: str | None = None,
    authorize: Authorize | None = None,
    queues: Sequence[str] = (),
    read_only: bool = False,
    allowed_hosts: Sequence[str] = (),
) -> Flask:
    """The dashboard, to be mounted under any prefix.

    A request gets in with `token` (by default $NEXJOB_DASHBOARD_TOKEN), or if `authorize(request)` returns
    True. That hook may instead return a response, such as a redirect to your own sign-in page.
    `queues` limits every page, count and action. `allowed_hosts` are the names by which it is reached.
    """
    token = given_token() if token is None else token.strip()
    if not token and authorize is None:
        raise InputError(
            f"a dashboard is never open to all: give `token` or `authorize`, or set ${TOKEN_VARIABLE}"
        )
    scope = tuple(checks.text("queue", queue) for queue in checks.several(queues))
    app = Flask(__name__)
    app.extensions["nexjob"] = site = Site(client or Client(), scope, read_only)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST
    app.url_map.strict_slashes = False
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters.update(wording.FILTERS)
    app.jinja_env.globals.update(site=site, STATES=STATES, VERSION=VERSION, jobs_url=jobs.jobs_url)
    Guard(token, authorize, checks.several(allowed_hosts)).protect(app)
    for module in (overview, jobs, job, system, actions, monitoring):
        app.register_blueprint(module.pages)
    app.register_error_handler(NexjobError, _explain)
    app.register_error_handler(HTTPException, _explain_refusal)
    return app


def _explain(error: NexjobError) -> Response:
    status, title = next((status, title) for kind, status, title in _ERRORS if isinstance(error, kind))
    g.may_pass = status == 503
    return notice(title, str(error), status)


def _explain_refusal(error: HTTPException) -> Response:
    return notice(error.name, error.description or "", error.code or 500)
