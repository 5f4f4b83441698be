"""When a schedule fires."""

from typing import Literal, NamedTuple

Overlap = Literal["skip", "queue", "allow", "replace"]
Misfire = Literal["once", "skip", "all"]


class Timing(NamedTuple):
    timezone: str  # an IANA name
    cron: str | None = None
    every: float | None = None
    overlap: Overlap = "skip"
    misfire: Misfire = "once"
    jitter: float = 0.0
    enabled: bool = True
