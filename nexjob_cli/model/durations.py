"""Durations, sizes and rates, as people write them."""

import re
from datetime import time, timedelta
from typing import NamedTuple

from nexjob_cli.model.errors import InputError
from nexjob_cli.model.hints import quoted

_DAY = 86400
_LONGEST = 36525 * _DAY  # 100 years
_LONGEST_TEXT = 100  # which also bounds what the patterns below can cost

_SECONDS_IN = {
    spelling: seconds
    for spellings, seconds in {
        "ms msec msecs millisecond milliseconds": 0.001,
        "s sec secs second seconds": 1,
        "m min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": _DAY,
        "w wk wks week weeks": 7 * _DAY,
        "y yr yrs year years": 365 * _DAY,
    }.items()
    for spelling in spellings.split()
}
_NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_PART = rf"({_NUMBER}) ?([a-z]+)(?:, and |, ?| and | )?"
_CLOCK = r"(?:([0-9]+)(?:\.| days?,? ))?([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)"
_ISO_8601 = rf"p((?:{_NUMBER}[ywd])*)(?:t((?:{_NUMBER}[hms])+))?"


class Rate(NamedTuple):
    starts: int
    period: float


def parse_duration(value: object) -> float:
    """Seconds, from 90, "90s", "1h30m", "2 hours", "00:05:00" or "PT5M"."""
    seconds = _seconds(value)
    if seconds is None or seconds != seconds:
        raise InputError(f"{quoted(value)} is not a duration; {_duration_hint(value)}")
    if seconds < 0:
        raise InputError(f"{quoted(value)} is negative; a duration is zero or more")
    if seconds > _LONGEST:
        raise InputError("that duration is too long; the limit is 100 years")
    return round(float(seconds), 6)


def _seconds(value: object) -> float | None:
    match value:
        case bool():
            return None
        case int() | float():
            return value
        case timedelta():
            return value.total_seconds()
        case time():
            return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
        case str() if len(value) <= _LONGEST_TEXT and not _could_be_months(value):
            text = " ".join(value.lower().split())
            seconds = _seconds_in_text(text.lstrip("+-"))
            return -seconds if seconds and text.startswith("-") else seconds
    return None


def _seconds_in_text(text: str) -> float | None:
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if clock := re.fullmatch(_CLOCK, text):
        days, hours, minutes, seconds = map(float, clock.groups("0"))
        return days * _DAY + hours * 3600 + minutes * 60 + seconds
    if iso := re.fullmatch(_ISO_8601, text):
        text = "".join(iso.groups(""))
    parts = re.findall(_PART, text)
    if not parts or re.sub(_PART, "", text) or any(unit not in _SECONDS_IN for _, unit in parts):
        return None
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)


def _could_be_months(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9. ]+(M|(?i:mo|months?)) *", text))


def _duration_hint(value: object) -> str:
    text = value[:_LONGEST_TEXT] if isinstance(value, str) else ""
    if _could_be_months(text):
        return "write months as days, such as 30d, and minutes as 5m"
    if clock := re.fullmatch(r"([0-9]+):([0-9]{2})", text):
        return "write {0}h{1}m or {0}m{1}s, whichever you mean".format(*map(int, clock.groups()))
    return "write it like 90s, 5m, 1h30m or 2 days"


def format_duration(seconds: float, *, exact: bool = False) -> str:
    """Such as "250ms", "1.5s" or "1h30m": the two largest units, or every unit when `exact`."""
    if seconds < 0:
        return "-" + format_duration(-seconds, exact=exact)
    if 0 < round(seconds, 6 if exact else 3) < 1:
        return f"{round(seconds * 1000, 3 if exact else 0):g}ms"
    rest = round(seconds, 6 if exact else 1 if seconds < 10 else 0)
    parts: list[tuple[float, str]] = []
    for unit in "dhm":
        count, rest = divmod(rest, _SECONDS_IN[unit])
        if count or parts:
            parts.append((count, unit))
    parts.append((round(rest, 6), "s"))
    return "".join(f"{count:.8g}{unit}" for count, unit in (parts if exact else parts[:2]) if count) or "0s"


def parse_size(value: str | int) -> int:
    """Bytes. K, M, G and KiB, MiB, GiB count in 1024s; KB, MB and GB in 1000s."""
    text = str(value).strip().lower()
    size = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]{1,18})?)\s*(?:([kmgt])(i?b?)|b|bytes?)?", text)
    if not size:
        raise InputError(f"{quoted(value)} is not a size; write it like 512MiB, 2GB or a number of bytes")
    number, prefix, suffix = size.groups("")
    power = "kmgt".index(prefix) + 1 if prefix else 0
    return round(float(number) * int((1000 if suffix == "b" else 1024) ** power))


def parse_rate(text: str) -> Rate:
    """From "100/m", "10/5s" or "100 per minute"."""
    spaced = " ".join(str(text).lower().split())[: _LONGEST_TEXT + 1]
    rate = re.fullmatch(r"([0-9]{1,9}) ?(?:/|per |every |in |an? ) ?(.+)", spaced)
    period = rate and _seconds(f"1{rate[2]}" if rate[2].isalpha() else rate[2])
    if not rate or period is None:
        raise InputError(f"{quoted(text)} is not a rate; write it like 100/m, 10/5s or 100 per minute")
    starts, period = int(rate[1]), parse_duration(period)
    if not starts or not period:
        raise InputError(
            f"{quoted(text)} is not a usable rate; both the count and the period must be above 0"
        )
    return Rate(starts, period)
