"""Serves the dashboard under /dashboard, with /healthz and /metrics also where monitoring expects them."""

import logging
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress.server import create_server
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.utils import redirect

from nexjob_cli.client.client import Client
from nexjob_cli.dashboard.app import MAX_REQUEST, create_app
from nexjob_cli.dashboard.settings import PREFIX, Settings


def serve(settings: Settings, listener: socket.socket, announce: Callable[[], None] = lambda: None) -> None:
    """Returns on Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever two pages load at once
    with suppress(KeyboardInterrupt), Client(settings.database, settings.config) as client:
        app = create_app(
            client,
            token=settings.token,
            queues=settings.queues,
            read_only=settings.read_only,
            allowed_hosts=settings.allowed_hosts,
        )
        server = create_server(
            _under_prefix(app),
            sockets=[listener],
            ident="nexjob",
            max_request_body_size=MAX_REQUEST,
            clear_untrusted_proxy_headers=False,  # they are used only to mark the cookie Secure
        )
        announce()
        server.run()


def _under_prefix(app: WSGIApplication) -> WSGIApplication:
    def outside(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        answers: dict[str, WSGIApplication] = {"/healthz": app, "/metrics": app, "/": redirect(PREFIX)}
        return answers.get(environ["PATH_INFO"], NotFound())(environ, start_response)

    return DispatcherMiddleware(outside, {PREFIX: app})
