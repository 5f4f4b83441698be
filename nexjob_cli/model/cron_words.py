"""Cron expressions in plain words, and what is surprising about them."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby

from nexjob_cli.model.cron import (
    ALL_DAYS,
    ALL_MONTHS,
    ALL_WEEKDAYS,
    DAY,
    FIELDS,
    HOUR,
    LAST,
    MINUTE,
    MONTH,
    WEEKDAY,
    Dates,
    parse_cron,
    split_fields,
)
from nexjob_cli.model.hints import listed

_NTH = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", LAST: "last"}
_STEP_RESTARTS = {MINUTE: ("hour", "m"), HOUR: ("day", "h"), DAY: ("month", "d")}


def describe_cron(expression: str) -> str:
    cron = parse_cron(expression)
    times = _times(cron.minutes, cron.hours)
    if cron.dates == (Dates(ALL_MONTHS),):
        return f"{times} every day" if times.startswith("at ") else times
    return f"{times} {' and '.join(map(_dates, cron.dates))}"


def cron_warnings(expression: str) -> list[str]:
    """Where the expression probably does not do what its author meant."""
    texts = split_fields(expression)
    minute, hour, day, _, weekday = texts
    cron = parse_cron(expression)
    surprises = []
    for field, text in zip(FIELDS, texts, strict=True):
        if field in _STEP_RESTARTS and (step := re.fullmatch(r"\*/([0-9]+)", text)):
            size, (period, unit) = int(step[1]), _STEP_RESTARTS[field]
            span = field.high - field.low + 1
            if size > span or (field is not DAY and span % size):
                surprises.append(
                    f'{text} starts again each {period} (for even gaps, use every = "{size}{unit}")'
                )
    if minute == "*" and hour.startswith("*/"):
        surprises.append("its minute is * (for once in each of those hours, use 0)")
    if not day.startswith("*") and not weekday.startswith("*") and len(cron.dates) > 1:
        surprises.append(
            "either the day of the month or the weekday is enough (for a first Monday, use mon#1)"
        )
    return [f"{expression!r} runs {describe_cron(expression)}, because {surprise}" for surprise in surprises]


def describe_weekdays(weekdays: Sequence[int]) -> str:
    """Sunday is 0."""
    from_monday = sorted(weekday or 7 for weekday in weekdays)
    return _runs(from_monday, lambda weekday: WEEKDAY.words[weekday % 7])


def _times(minutes: tuple[int, ...], hours: tuple[int, ...]) -> str:
    minute_step, hour_step = _even_step(minutes, 60), _even_step(hours, 24)
    scattered = len(minutes) == 1 and not hour_step and len(hours) <= 2 * len(_consecutive(hours))
    if scattered or len(minutes) * len(hours) <= 4:
        return "at " + listed([f"{hour:02}:{minute:02}" for hour in hours for minute in minutes])
    past = _runs(minutes, ":{:02}".format)
    if minute_step:
        often = "every minute" if minute_step == 1 else f"every {minute_step} minutes"
        often += f" starting at :{minutes[0]:02}" if minutes[0] and hour_step == 1 else ""
    elif hour_step and hour_step > 1 and hours[0] == 0:
        return f"every {hour_step} hours" + ("" if minutes == (0,) else f" at {past}")
    else:
        often = "every hour" if minutes == (0,) else f"every hour at {past}"
    if hour_step == 1:
        return often
    return f"{often} " + listed(
        [
            f"at {run[0]:02}:{minutes[0]:02}"
            if len(run) == len(minutes) == 1
            else f"from {run[0]:02}:{minutes[0]:02} to {run[-1]:02}:{minutes[-1]:02}"
            for run in _consecutive(hours)
        ]
    )


def _dates(dates: Dates) -> str:
    months = _runs(dates.months, lambda month: MONTH.words[month - 1])
    of_months = "of every month" if dates.months == ALL_MONTHS else f"of {months}"
    weekdays = describe_weekdays(dates.weekdays)
    if dates.nth is not None:
        weekdays = f"the {_NTH[dates.nth]} {weekdays}"
    if dates.days != ALL_DAYS:
        days = _runs(sorted(dates.days, key=lambda day: day == LAST), _ordinal)
        if dates.days == ALL_DAYS[::2]:
            days = "odd days"
        either = weekdays.replace(" and ", " or ")
        condition = "" if dates.weekdays == ALL_WEEKDAYS else f", if that is {either}"
        return f"on the {days} {of_months}{condition}"
    if dates.nth is not None:
        return f"on {weekdays} {of_months}"
    on_days = "every day" if dates.weekdays == ALL_WEEKDAYS else f"on {weekdays}"
    return on_days if dates.months == ALL_MONTHS else f"{on_days} in {months}"


def _ordinal(day: int) -> str:
    if day == LAST:
        return "last day"
    return f"{day}{'th' if 11 <= day <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"


def _even_step(values: tuple[int, ...], span: int) -> int | None:
    """The gap between the values, if it is always the same, also from one span to the next."""
    step, uneven = divmod(span, len(values))
    return step if len(values) > 1 and not uneven and values == tuple(range(values[0], span, step)) else None


def _runs(values: Sequence[int], word: Callable[[int], str]) -> str:
    words = []
    for run in _consecutive(values):
        words += [f"{word(run[0])} to {word(run[-1])}"] if len(run) > 2 else [*map(word, run)]
    return listed(words)


def _consecutive(values: Sequence[int]) -> list[list[int]]:
    runs = groupby(enumerate(values), lambda pair: pair[1] - pair[0])
    return [[value for _, value in run] for _, run in runs]
