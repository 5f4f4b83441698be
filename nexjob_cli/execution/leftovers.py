"""Cleaning up after a daemon that could not."""

from nexjob_cli.runner.processes import kill_family
from nexjob_cli.runner.wire import NODE_VARIABLE


def kill_leftovers(token: str) -> None:
    """Kills every process started by the daemon with that token, the caller aside, and waits for them."""
    kill_family(lambda process: process.has_variable(NODE_VARIABLE, token))
