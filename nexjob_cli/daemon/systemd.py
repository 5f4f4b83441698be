"""systemd's notify protocol: readiness, the watchdog, reloads and draining."""

import os
import socket
import time
from contextlib import suppress

from nexjob_cli.model.times import micros


class Notifier:
    """Does nothing unless systemd is listening."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        period = os.environ.get("WATCHDOG_USEC", "")
        is_ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._interval = (
            int(period) / 2e6 if address and is_ours and period.isdigit() and int(period) else None
        )
        self.due_at = float("inf") if self._interval is None else 0.0  # monotonic

    def ready(self, status: str) -> None:
        self._send("READY=1", _status(status))

    def status(self, status: str) -> None:
        self._send(_status(status))

    def reloading(self) -> None:
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self, status: str, within: float) -> None:
        self._send("STOPPING=1", _status(status), f"EXTEND_TIMEOUT_USEC={micros(within)}")

    def feed_watchdog(self) -> None:
        if self._interval is not None and time.monotonic() >= self.due_at:
            self._send("WATCHDOG=1")
            self.due_at = time.monotonic() + self._interval

    def _send(self, *lines: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto("\n".join(lines).encode(errors="replace"), socket.MSG_DONTWAIT, self._address)


def _status(text: str) -> str:
    return f"STATUS={' '.join(text.split())}"
