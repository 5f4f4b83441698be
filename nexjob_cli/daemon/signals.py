"""Signals, noted by their handlers and acted on by the main loop."""

import signal

from nexjob_cli.daemon.doorbell import Doorbell


class Signals:
    def __init__(self, doorbell: Doorbell) -> None:
        self.stops = 0
        self.hangup = False
        signal.set_wakeup_fd(doorbell.rung, warn_on_full_buffer=False)
        signal.signal(signal.SIGTERM, self._on_stop)
        signal.signal(signal.SIGINT, self._on_stop)
        signal.signal(signal.SIGHUP, self._on_hangup)
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)

    def _on_stop(self, *_: object) -> None:
        self.stops += 1

    def _on_hangup(self, *_: object) -> None:
        self.hangup = True
