"""How a dashboard that nexjob serves itself is set up, and where it listens."""

import os
import secrets
import socket
from collections.abc import Sequence
from typing import NamedTuple

from nexjob_cli.model.errors import NexjobError

TOKEN_VARIABLE = "NEXJOB_DASHBOARD_TOKEN"
PREFIX = "/dashboard"
HOST = "127.0.0.1"
PORT = 5005


class Settings(NamedTuple):
    database: str
    config: str | None
    token: str
    queues: Sequence[str] = ()
    read_only: bool = False
    allowed_hosts: Sequence[str] = ()


def given_token() -> str:
    return os.environ.get(TOKEN_VARIABLE, "").strip()


def choose_token() -> str:
    return given_token() or secrets.token_urlsafe(24)


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        why = os.strerror(error.errno) if type(error) in (OSError, PermissionError) else error  # type: ignore
        raise NexjobError(
            f"the dashboard cannot listen on {host!r}, port {port} ({why}): choose another host or port"
        ) from None


def link(listener: socket.socket, token: str) -> str:
    """What to open. A token that the user chose is theirs to keep, and never printed."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": HOST, "::": "::1"}.get(host, host)
    query = "" if token == given_token() else f"?token={token}"
    return f"http://{f'[{host}]' if ':' in host else host}:{port}{PREFIX}{query}"
