"""When a schedule fires."""

from datetime import timedelta
from typing import Literal, NamedTuple, cast, get_args

from nexjob_cli.model.cron import REBOOT, parse_cron
from nexjob_cli.model.cron_steps import next_occurrence
from nexjob_cli.model.cron_words import cron_warnings, describe_cron
from nexjob_cli.model.durations import format_duration, parse_duration
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.hints import listed, quoted
from nexjob_cli.model.times import micros, zone_name

Overlap = Literal["skip", "queue", "allow", "replace"]
Misfire = Literal["once", "skip", "all"]

_OVERLAPS, _MISFIRES = get_args(Overlap), get_args(Misfire)


class Timing(NamedTuple):
    timezone: str  # an IANA name
    cron: str | None = None
    every: float | None = None
    overlap: Overlap = "skip"
    misfire: Misfire = "once"
    jitter: float = 0.0
    enabled: bool = True

    @property
    def at_boot(self) -> bool:
        return self.cron == REBOOT

    def next_after(self, instant: int) -> int | None:
        """The first occurrence strictly after `instant`, before jitter. None for @reboot."""
        if self.every is not None:
            period = micros(self.every)
            return (instant // period + 1) * period
        if self.cron is None or self.at_boot:
            return None
        return next_occurrence(self.cron, self.timezone, instant)

    def latest(self, after: int, until: int, count: int) -> list[int]:
        """The last `count` occurrences in (after, until], ascending."""
        if count <= 0:
            return []
        if self.every is not None:
            period = micros(self.every)
            return list(range((after // period + 1) * period, until + 1, period)[-count:])
        found: list[int] = []
        cursor = self.next_after(after)
        while cursor is not None and cursor <= until:
            if len(found) == count:
                # Too many to step through: halve the span, and take from its later half first.
                middle = (after + until) // 2
                later = self.latest(middle, until, count)
                return self.latest(after, middle, count - len(later)) + later
            found.append(cursor)
            cursor = self.next_after(cursor)
        return found

    def delay(self, name: str, occurrence: int) -> int:
        """The jitter in microseconds: the same on every node and after every restart."""
        if not self.jitter:
            return 0
        from hashlib import blake2b

        digest = blake2b(f"{occurrence} {name}".encode(errors="replace"), digest_size=8).digest()
        return int.from_bytes(digest) * micros(self.jitter) >> 64

    def describe(self) -> str:
        if self.every is not None:
            return f"every {format_duration(self.every, exact=True)}"
        return "at boot" if self.cron is None or self.at_boot else describe_cron(self.cron)

    def warnings(self) -> list[str]:
        if self.every is not None and self.jitter > self.every:
            return [
                f"its jitter of {format_duration(self.jitter)} is longer than its period, so runs bunch up"
            ]
        return [] if self.cron is None or self.at_boot else cron_warnings(self.cron)


def make_timing(
    *,
    cron: str | None = None,
    every: str | float | timedelta | None = None,
    timezone: str | None = None,
    overlap: str = "skip",
    misfire: str = "once",
    jitter: str | float | timedelta = 0,
    enabled: bool = True,
) -> Timing:
    if (cron is None) == (every is None):
        raise InputError(
            "a schedule takes exactly one of cron and every, such as --cron '0 8 * * *' or --every 10m"
        )
    for key, value, choices in (("overlap", overlap, _OVERLAPS), ("misfire", misfire, _MISFIRES)):
        if value not in choices:
            raise InputError(f"{key} must be {listed(choices, 'or')}, not {quoted(value)}")
    return Timing(
        zone_name(timezone),
        None if cron is None else normal_cron(cron),
        None if every is None else parse_period(every),
        cast(Overlap, overlap),
        cast(Misfire, misfire),
        parse_duration(jitter),
        enabled,
    )


def normal_cron(expression: str) -> str:
    """The expression once checked, with single spaces."""
    normal = " ".join(str(expression).split())
    if normal.lower() == REBOOT:
        return REBOOT
    parse_cron(normal)
    return normal


def parse_period(every: str | float | timedelta) -> float:
    period = parse_duration(every)
    if period < 1:
        raise InputError(f"every must be 1s or more, not {format_duration(period)}")
    return period
