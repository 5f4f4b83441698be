"""A dashboard in a process of its own, so that open pages take no time from the daemon's interpreter."""

import json
import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from nexjob_cli.dashboard.settings import Settings

_NICENESS = 5


@contextmanager
def serving_from_child(settings: Settings, listener: socket.socket) -> Iterator[None]:
    """Takes over `listener`. The child ends with the block, or with this process however that dies."""
    with listener:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            stdin=subprocess.PIPE,  # carries the secrets, which arguments would show to every user
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C is for the daemon, and its last jobs are worth watching
        )
    leaving = threading.Event()

    def report_early_end() -> None:
        code = child.wait()
        if not leaving.is_set():
            logging.getLogger("nexjob").error("the dashboard has stopped (exit %d); jobs go on", code)

    assert child.stdin
    with child.stdin:
        try:
            child.stdin.write(json.dumps(settings).encode() + b"\n")
            child.stdin.flush()
            threading.Thread(target=report_early_end, daemon=True).start()
            yield
        finally:
            leaving.set()
            child.kill()
            child.wait()


def _exit_with_parent() -> None:
    os.read(0, 1)  # nothing more is sent, so this returns only when the pipe closes
    os._exit(0)


def _main() -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.nice(_NICENESS)
    if line := sys.stdin.buffer.readline():
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        from nexjob_cli.dashboard.server import serve

        serve(Settings(*json.loads(line)), socket.socket(fileno=int(sys.argv[1])))


if __name__ == "__main__":
    _main()
