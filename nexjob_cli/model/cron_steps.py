"""The next occurrence of a cron expression.

croniter steps the calendar, and is given only plain lists and dates with no zone, because its own
reading of day fields and of daylight saving is not cron's. Cron's rules for a change of clocks:

    clocks go   fixed                          wildcard
    forward     runs once, right after it      is not made up
    back        runs in the first pass only    runs in both passes
"""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache

from nexjob_cli.model.cron import ALL_DAYS, ALL_MONTHS, ALL_WEEKDAYS, LAST, Cron, Dates, parse_cron
from nexjob_cli.model.times import first_instant_at, instants_at, to_datetime, zone

_EVERY_DATE = Dates(ALL_MONTHS)
_LONGEST_WAIT_YEARS = 41  # for 29 February on a given weekday


@lru_cache(maxsize=16384)
def next_occurrence(expression: str, timezone: str, after: int) -> int | None:
    """None once the calendar runs out, in the year 9999."""
    cron, tz = parse_cron(expression), zone(timezone)
    found = []
    try:
        wall = to_datetime(after, tz).replace(tzinfo=None)
        passes = instants_at(wall, tz)
        if cron.wildcard:
            # In the first pass of a repeated hour, earlier wall times are still to come again.
            wall -= timedelta(microseconds=passes[-1] - after)
        for match in _matches_after(cron, wall):
            instants = instants_at(match, tz) if cron.wildcard else (first_instant_at(match, tz),)
            found += [instant for instant in instants if instant > after]
            if instants and instants[0] > after:
                break
    except (OverflowError, ValueError):
        return None
    return min(found)


def _matches_after(cron: Cron, wall: datetime) -> Iterator[datetime]:
    day, hour, minute = wall.toordinal(), wall.hour, wall.minute + 1
    while True:
        match = min(_first_day(dates, day) for dates in cron.dates)
        if match > day:
            hour = minute = 0
        midnight = datetime.fromordinal(match)
        for each_hour in cron.hours[bisect_left(cron.hours, hour) :]:
            for each_minute in cron.minutes[bisect_left(cron.minutes, minute if each_hour == hour else 0) :]:
                yield midnight.replace(hour=each_hour, minute=each_minute)
        day, hour, minute = match + 1, 0, 0


@lru_cache(maxsize=16384)
def _first_day(dates: Dates, earliest: int) -> int:
    """The ordinal of the first of these dates that is `earliest` or later."""
    if dates == _EVERY_DATE:
        return earliest
    from croniter import croniter

    calendar = croniter(
        _plain_expression(dates),
        datetime.fromordinal(earliest - 1),
        day_or=False,
        max_years_between_matches=_LONGEST_WAIT_YEARS,
    )
    return calendar.get_next(datetime).toordinal()


def _plain_expression(dates: Dates) -> str:
    def plain(values: tuple[int, ...], everything: tuple[int, ...]) -> str:
        return (
            "*" if values == everything else ",".join("L" if each == LAST else str(each) for each in values)
        )

    weekdays = plain(dates.weekdays, ALL_WEEKDAYS)
    if dates.nth is not None:
        weekdays = f"L{weekdays}" if dates.nth == LAST else f"{weekdays}#{dates.nth}"
    return f"0 0 {plain(dates.days, ALL_DAYS)} {plain(dates.months, ALL_MONTHS)} {weekdays}"
