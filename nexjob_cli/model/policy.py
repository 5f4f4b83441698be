"""How a job's attempts are treated. Public, and stamped at enqueue so that any node can settle it."""

import math
from typing import Literal, NamedTuple

AlertEvent = Literal["failure", "recovery", "success", "output"]

ENTRYPOINT_RETRIES = 4
COMMAND_RETRIES = 0


class Backoff(NamedTuple):
    initial: float = 5.0
    multiplier: float = 2.0
    max: float = 3600.0
    jitter: float = 0.1

    def delay(self, failures: int, chance: float) -> float:
        """Seconds to wait after that many failures. `chance`, from 0 to 1, picks within the jitter."""
        try:
            grown = self.initial * math.pow(self.multiplier, failures - 1)
        except OverflowError:
            grown = self.max
        return min(self.max, min(self.max, grown) * (1 + self.jitter * (2 * chance - 1)))


class Policy(NamedTuple):
    retries: int = COMMAND_RETRIES
    backoff: Backoff = Backoff()
    timeout: float | None = None
    kill_after: float = 10.0
    isolate: bool = False
    on_failure: str | None = None
    # Destinations hold secrets, so only their ids are stored. `JobsFile.destinations` resolves them.
    notify: tuple[str, ...] = ()
    notify_on: tuple[AlertEvent, ...] = ("failure", "recovery")
    notify_after: int = 1
    ping: str | None = None
