"""The hours in which jobs may start."""

from typing import NamedTuple


class Window(NamedTuple):
    start: int  # seconds after local midnight, inclusive
    end: int  # exclusive; at or before `start`, the window runs overnight
    timezone: str  # an IANA name
    days: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)  # on which it opens; Monday is 0
