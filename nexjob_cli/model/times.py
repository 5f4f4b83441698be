"""Instants, time zones and wall-clock times."""

import os
import re
import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache, lru_cache
from typing import TypeGuard
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from nexjob_cli.model.errors import InputError
from nexjob_cli.model.hints import did_you_mean, quoted

SECOND = 1_000_000

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NO_SUCH_ZONE = (ZoneInfoNotFoundError, ValueError, OSError)


def micros(seconds: float) -> int:
    return round(seconds * SECOND)


def to_datetime(instant: int, tz: tzinfo = UTC) -> datetime:
    return (_EPOCH + timedelta(microseconds=instant)).astimezone(tz)


def from_datetime(dt: datetime) -> int:
    """A datetime with no zone is in the machine's, as everywhere in Python."""
    return ((dt if dt.tzinfo else dt.astimezone()) - _EPOCH) // _MICROSECOND


def zone(name: str | None) -> ZoneInfo:
    """The zone of that name, in any letter case. None is the machine's."""
    return _machine_zone(os.environ.get("TZ", "")) if name is None else _named_zone(name)


def zone_name(name: str | None) -> str:
    return zone(name).key


@lru_cache(maxsize=1024)
def _named_zone(name: str) -> ZoneInfo:
    with suppress(*_NO_SUCH_ZONE):
        return ZoneInfo(name)
    wanted = name.strip().replace(" ", "_").lower()
    if wanted in _zone_names():
        return ZoneInfo(_zone_names()[wanted])
    by_city = (known for lower, known in _zone_names().items() if lower.endswith(f"/{wanted}"))
    hint = did_you_mean(next(by_city, name), _zone_names().values())
    raise InputError(f"unknown time zone {quoted(name)}{hint or '; use a name like Europe/Berlin or UTC'}")


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


@cache
def _machine_zone(tz_variable: str) -> ZoneInfo:
    """Other nodes need a name, so a zone without one takes that of a zone that keeps the same time."""
    with suppress(*_NO_SUCH_ZONE):
        return ZoneInfo(tz_variable.removeprefix(":"))
    time.tzset()
    today = int(time.time())
    offsets = {day: time.localtime(day).tm_gmtoff for day in range(today, today + 366 * 86400, 86400)}
    for candidate in map(ZoneInfo, _likely_zone_names()):
        if all(_offset(day, candidate) == offset for day, offset in offsets.items()):
            return candidate
    raise InputError("this machine's time zone has no name; set timezone in the jobs file, or $TZ")


def _likely_zone_names() -> Iterator[str]:
    import tzlocal

    with suppress(*_NO_SUCH_ZONE):
        # Only a likely name: a container with the host's /etc/localtime keeps its image's name.
        yield ZoneInfo(tzlocal.get_localzone_name() or "UTC").key
    yield "UTC"
    yield from sorted(_zone_names().values(), key=lambda name: not name.startswith(("Etc/", "Europe/")))


def _offset(epoch_seconds: int, tz: tzinfo) -> float:
    return (datetime.fromtimestamp(epoch_seconds, tz).utcoffset() or timedelta()).total_seconds()


def instants_at(wall: datetime, tz: tzinfo) -> tuple[int, ...]:
    """When clocks read `wall`: once, or twice as they go back, or never as they go forward."""
    first, second = _by_either_offset(wall, tz)
    return (first,) if first == second else (first, second) if first < second else ()


def clock_change_at(wall: datetime, tz: tzinfo) -> int:
    """The instant of the change of clocks that skips or repeats `wall`."""
    early, late = sorted(instant // SECOND for instant in _by_either_offset(wall, tz))
    before = _offset(early, tz)
    seconds = range(early, late + 1)
    return (early + bisect_left(seconds, True, key=lambda second: _offset(second, tz) != before)) * SECOND


def first_instant_at(wall: datetime, tz: tzinfo) -> int:
    """When clocks first reach or pass `wall`."""
    instants = instants_at(wall, tz)
    return instants[0] if instants else clock_change_at(wall, tz)


def _by_either_offset(wall: datetime, tz: tzinfo) -> tuple[int, int]:
    return from_datetime(wall.replace(tzinfo=tz, fold=0)), from_datetime(wall.replace(tzinfo=tz, fold=1))


def time_of_day(text: str) -> int | None:
    """Seconds after midnight, from "22:30", "9:05:30", "10pm" or "24:00". None for any other text."""
    clock = re.fullmatch(r"([0-9]{1,2})(?::([0-5][0-9])(?::([0-5][0-9]))?)?\s?([ap]m)?", text.strip().lower())
    if not clock or not (clock[2] or clock[4]):
        return None
    hour, minute, second = map(int, clock.groups("0")[:3])
    if clock[4]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + (12 if clock[4] == "pm" else 0)
    seconds = hour * 3600 + minute * 60 + second
    return seconds if seconds <= 86400 else None


def has_date(value: object) -> TypeGuard[str | datetime]:
    """Whether it is meant as one fixed instant, rather than as a duration or a time of day."""
    return isinstance(value, datetime) or (isinstance(value, str) and bool(re.match(r"\s*\d{4}-\d", value)))


def is_hour_and_minute(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and bool(re.fullmatch(r"\s*\d{1,2}:\d\d\s*", value))


def parse_time(value: str | datetime, timezone: str | None, now: int) -> int:
    """An instant from ISO 8601, in `timezone` when it has no offset, or from "22:30" for the next one."""
    if isinstance(value, str) and (seconds := time_of_day(value)) is not None:
        return _next_time_of_day(seconds % 86400, zone(timezone), now)
    moment = value if isinstance(value, datetime) else _from_iso_8601(value)
    if not 1 < moment.year < 9999:
        raise InputError(f"the year {moment.year} is out of range; use one from 2 to 9998")
    return from_datetime(moment) if moment.tzinfo else first_instant_at(moment, zone(timezone))


def _from_iso_8601(value: object) -> datetime:
    # As `date` and Postgres print them, offsets follow a space.
    text = " ".join(str(value).upper().split()).replace(" UTC", "Z").replace(" +", "+").replace(" -", "-")
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{quoted(value)} is not a time; write it like 2030-01-31T22:30, "
            "2030-01-31T22:30+01:00, or 22:30 for the next one"
        ) from None


def _next_time_of_day(seconds: int, tz: tzinfo, now: int) -> int:
    midnight = datetime.fromordinal(to_datetime(now, tz).toordinal())
    instants = (first_instant_at(midnight + timedelta(days, seconds), tz) for days in range(3))
    return next(instant for instant in instants if instant > now)
