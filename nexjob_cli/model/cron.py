"""Cron expressions: Vixie syntax with Debian's meaning, plus L and #."""

import re
from functools import lru_cache
from typing import NamedTuple

from nexjob_cli.model.errors import InputError
from nexjob_cli.model.hints import did_you_mean, listed, quoted

REBOOT = "@reboot"
MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
LAST = -1  # as a day of the month, or as the n of an nth weekday


class Field(NamedTuple):
    name: str
    low: int
    high: int
    words: tuple[str, ...] = ()  # the names of the values from `low` on


MINUTE = Field("minute", 0, 59)
HOUR = Field("hour", 0, 23)
DAY = Field("day of the month", 1, 31)
MONTH = Field(
    "month",
    1,
    12,
    (
        "January",
        "February",
        "March",
        "April",
        "May",
        "June",
        "July",
        "August",
        "September",
        "October",
        "November",
        "December",
    ),
)
WEEKDAY = Field(
    "weekday", 0, 7, ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
)
FIELDS = (MINUTE, HOUR, DAY, MONTH, WEEKDAY)

ALL_DAYS = tuple(range(1, 32))
ALL_MONTHS = tuple(range(1, 13))
ALL_WEEKDAYS = tuple(range(7))

_LONGEST = 1000  # room for every value of every field
_MONTH_LENGTHS = ((31,), (28, 29), (31,), (30,), (31,), (30,), (31,), (31,), (30,), (31,), (30,), (31,))


class Dates(NamedTuple):
    """The dates that match all of: a month, a day and a weekday."""

    months: tuple[int, ...]
    days: tuple[int, ...] = ALL_DAYS
    weekdays: tuple[int, ...] = ALL_WEEKDAYS  # Sunday is 0
    nth: int | None = None  # which of the month's such weekdays; None for all of them

    def ever_come(self) -> bool:
        # Every date falls on every weekday in some year, so only its place in the month matters.
        return any(
            self.nth in (None, (day + 6) // 7) or (self.nth == LAST and day + 7 > length)
            for month in self.months
            for length in _MONTH_LENGTHS[month - 1]
            for day in (length if each == LAST else each for each in self.days)
            if day <= length
        )


class Cron(NamedTuple):
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    dates: tuple[Dates, ...]  # any of them
    wildcard: bool  # its minute or hour starts with *, which decides what a change of clocks does


@lru_cache(maxsize=16384)
def parse_cron(expression: str) -> Cron:
    try:
        minute, hour, day, month, weekday = split_fields(expression)
        wildcard = minute.startswith("*") or hour.startswith("*")
        return Cron(_values(minute, MINUTE), _values(hour, HOUR), _dates(day, month, weekday), wildcard)
    except InputError as error:
        raise InputError(f"bad cron expression {quoted(expression)}: {error}") from None


def split_fields(expression: str) -> list[str]:
    text = expression.strip().lower()
    if len(text) > _LONGEST:
        raise InputError(f"it is longer than the limit of {_LONGEST:,} characters")
    if text.startswith("@every"):
        raise InputError('for a fixed rate, use every = "5m" or --every 5m')
    if text.startswith("@") and text not in MACROS:
        macros = [*MACROS, REBOOT]
        raise InputError(f"unknown macro{did_you_mean(text, macros) or '; use ' + listed(macros, 'or')}")
    fields = MACROS.get(text, text).split()
    if len(fields) == 6:
        raise InputError(
            "it has six fields, and tools disagree on what those mean; "
            'use five, or every = "10s" (--every 10s) for seconds'
        )
    if len(fields) != 5:
        raise InputError(f"it needs five fields (minute hour day month weekday), and has {len(fields)}")
    return fields


def parse_weekdays(text: str) -> set[int]:
    """From a list such as "mon-fri,sun". Sunday is 0."""
    return {weekday % 7 for weekday in _values(text, WEEKDAY)}


@lru_cache(maxsize=4096)
def _dates(day: str, month: str, weekday: str) -> tuple[Dates, ...]:
    months = _values(month, MONTH)
    days = _values(day, DAY)
    by_weekday = [Dates(months, ALL_DAYS, *choice) for choice in _weekday_choices(weekday)]
    if day.startswith("*") or weekday.startswith("*"):
        choices = [dates._replace(days=days) for dates in by_weekday]
    else:
        choices = [Dates(months, days), *by_weekday]
    if Dates(months) in choices:
        return (Dates(months),)
    if possible := tuple(dates for dates in choices if dates.ever_come()):
        return possible
    raise InputError("that date never comes; for the last day of a month, use L")


def _weekday_choices(text: str) -> list[tuple[tuple[int, ...], int | None]]:
    """Pairs of `Dates.weekdays` and `Dates.nth`."""
    plain: set[int] = set()
    nths: set[tuple[int, int]] = set()
    for item in text.split(","):
        if nth := re.fullmatch(r"(\w+)#(\w*)|(\w+)l|l(\w+)", item):
            which = nth[2] if nth[1] else "l"
            if which not in ("1", "2", "3", "4", "5", "l"):
                raise InputError(f"in {quoted(item)}, # takes a number from 1 to 5, as in mon#2")
            weekday = _value(nth[1] or nth[3] or nth[4], WEEKDAY) % 7
            nths.add((weekday, LAST if which == "l" else int(which)))
        else:
            plain |= parse_weekdays(item)
    choices = [((weekday,), n) for weekday, n in sorted(nths)]
    return [(tuple(sorted(plain)), None), *choices] if plain else [*choices]


@lru_cache(maxsize=4096)
def _values(text: str, field: Field) -> tuple[int, ...]:
    return tuple(sorted({value for item in text.split(",") for value in _item_values(item, field)}))


def _item_values(item: str, field: Field) -> range:
    if field is DAY and item == "l":
        return range(LAST, LAST + 1)
    parts = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([0-9]{1,9}))?", item)
    if not parts:
        hint = "use * in place of ?" if item == "?" else "write it like 5, 1-5, */5 or 1,3,5"
        raise InputError(f"cannot read {quoted(item)} in the {field.name}; {hint}")
    first, last, step = parts.groups()
    low, high = (_value(first, field), _value(last or first, field)) if first else (field.low, field.high)
    if step and not int(step):
        raise InputError(f"the step in {quoted(item)} must be 1 or more")
    if step and first and not last:
        raise InputError(f"a step needs a range; write {first}-{field.high}/{step} in place of {item}")
    if field is WEEKDAY and high == 0 < low:
        high = 7
    if low > high:
        top = 6 if field is WEEKDAY and low < 7 else field.high
        raise InputError(f"the range {item} runs backwards; write {low}-{top},{field.low}-{high}")
    return range(low, high + 1, int(step or 1))


def _value(word: str, field: Field) -> int:
    for value, name in enumerate(field.words, field.low):
        if len(word) >= 3 and name.lower().startswith(word):
            return value
    if re.fullmatch(r"[0-9]{1,9}", word) and field.low <= int(word) <= field.high:
        return int(word)
    names = f" or a name like {field.words[1][:3].lower()}" if field.words else ""
    raise InputError(f"the {field.name} must be {field.low} to {field.high}{names}, not {quoted(word)}")
