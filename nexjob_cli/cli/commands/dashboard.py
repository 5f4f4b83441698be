"""`dashboard`, and the daemon's --dashboard."""

import logging
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, NamedTuple

import typer

from nexjob_cli.cli import display
from nexjob_cli.cli.options import flag, location_of, option, queue_names
from nexjob_cli.cli.parsing import OptionsOf
from nexjob_cli.config import Location
from nexjob_cli.dashboard.settings import HOST, PORT, Settings, choose_token, link, listen
from nexjob_cli.model import checks
from nexjob_cli.model.errors import InputError

_HOST_HELP = f"The address to listen on. Default: {HOST}."
_PORT_HELP = f"The port, or 0 for any free one. Default: {PORT}."


def dashboard(
    ctx: typer.Context,
    host: Annotated[str, option("--host", "HOST", _HOST_HELP)] = HOST,
    port: Annotated[int, option("-p --port", "PORT", _PORT_HELP, min=0, max=65535)] = PORT,
    queue: Annotated[
        list[str] | None,
        option("-q --queue", "QUEUE", "Show and change only this queue.", autocompletion=queue_names),
    ] = None,
    read_only: Annotated[bool, flag("--read-only", "Refuse every action.")] = False,
    allow_host: Annotated[
        list[str] | None, option("--allow-host", "NAME", "Also answer to this host name, such as a proxy's.")
    ] = None,
) -> None:
    """Serve the web dashboard, /metrics and /healthz.

    It runs no jobs. A token is always needed: $NEXJOB_DASHBOARD_TOKEN, or else a new one in the link that is
    printed. Scripts and Prometheus send it as "Authorization: Bearer TOKEN".

    Examples:
      nexjob dashboard
      nexjob dashboard --queue reports --read-only
      nexjob dashboard --host 0.0.0.0 --allow-host jobs.example.com
    """
    from nexjob_cli.dashboard.server import serve

    location = location_of(ctx)
    queues = [checks.text("--queue", name, checks.MAX_NAME) for name in queue or ()]
    hosts = [host, *(allow_host or ())]
    settings = Settings(location.database, location.config, choose_token(), queues, read_only, hosts)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listen(host, port) as listener:
        serve(
            settings, listener, lambda: display.remark(f"dashboard ready at {link(listener, settings.token)}")
        )


class _Address(NamedTuple):
    host: str
    port: int


def _address(
    dashboard: Annotated[bool, flag("--dashboard", "Serve the web dashboard too.", "Dashboard")] = False,
    dashboard_host: Annotated[str | None, option("--dashboard-host", "HOST", _HOST_HELP, "Dashboard")] = None,
    dashboard_port: Annotated[
        int | None, option("--dashboard-port", "PORT", _PORT_HELP, "Dashboard", min=0, max=65535)
    ] = None,
) -> _Address | None:
    if dashboard:
        return _Address(dashboard_host or HOST, PORT if dashboard_port is None else dashboard_port)
    if dashboard_host is not None or dashboard_port is not None:
        raise InputError("--dashboard-host and --dashboard-port need --dashboard")
    return None


DashboardAddress = Annotated[_Address | None, OptionsOf(_address)]


@contextmanager
def dashboard_beside(address: _Address, location: Location, queues: Sequence[str]) -> Iterator[None]:
    """For a daemon, once its log is set up."""
    from nexjob_cli.dashboard.child import serving_from_child

    settings = Settings(location.database, location.config, choose_token(), queues, False, [address.host])
    listener = listen(*address)
    url = link(listener, settings.token)
    with serving_from_child(settings, listener):
        logging.getLogger("nexjob").info("dashboard at %s", url)
        yield
