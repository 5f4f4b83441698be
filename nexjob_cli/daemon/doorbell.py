"""Lets other threads and signal handlers wake a loop that is waiting on descriptors."""

import os
from contextlib import suppress


class Doorbell:
    def __init__(self) -> None:
        self._heard, self.rung = os.pipe()
        os.set_blocking(self._heard, False)
        os.set_blocking(self.rung, False)

    def fileno(self) -> int:
        return self._heard

    def ring(self) -> None:
        with suppress(BlockingIOError):
            os.write(self.rung, b"\0")

    def answer(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._heard, 4096)
