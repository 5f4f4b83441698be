import fcntl
import os
import pty
import re
import struct
import subprocess
import termios
from contextlib import suppress

import pytest

from tests.support.project import NEXJOB


class Shown(str):
    """What a terminal received."""

    @property
    def lines(self):
        return re.sub(r"\x1b\[[0-9;]*m", "", self).splitlines()


@pytest.fixture
def here(sqlite_project):
    """A project for behaviour that is the same on either database."""
    return sqlite_project


@pytest.fixture
def on_terminal(here):
    """Runs a command with a terminal as its stdout and stderr. `on_output` sees all that has come so far."""

    def run(*args, columns=80, env=None, on_output=None):
        ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        own = {name: value for name, value in here.env.items() if name not in ("COLUMNS", "LINES")}
        with subprocess.Popen(
            [NEXJOB, *map(str, args)],
            cwd=here.folder,
            env=own | {"TERM": "xterm-256color"} | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=theirs,
            stderr=theirs,
        ) as process:
            os.close(theirs)
            received = b""
            try:
                with suppress(OSError):  # how Linux says that the other end has closed
                    while data := os.read(ours, 1 << 16):
                        received += data
                        if on_output:
                            on_output(received.decode(errors="replace"))
            finally:
                os.close(ours)
                process.kill()
        return Shown(received.decode())

    return run


@pytest.fixture
def refusal(here):
    """Runs a command that must end with a short message and this exit code, and returns the message."""

    def run(*args, code=2, **options):
        done = here.run(*args, check=False, **options)
        assert (done.returncode, done.stdout) == (code, ""), done.stderr
        assert done.stderr.startswith("error: ") and "Traceback" not in done.stderr
        return done.stderr

    return run
