"""The hours in which jobs may start."""

from datetime import datetime, timedelta
from typing import NamedTuple

from nexjob_cli.model.cron_words import describe_weekdays
from nexjob_cli.model.times import clock_change_at, instants_at, to_datetime, zone

_HORIZON_DAYS = 16  # a weekly window can lose one opening to a change of clocks


class Window(NamedTuple):
    """It follows the wall clock: an hour that clocks repeat is open twice, and one they skip never."""

    start: int  # seconds after local midnight, inclusive
    end: int  # exclusive; at or before `start`, the window runs overnight
    timezone: str  # an IANA name
    days: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)  # on which it opens; Monday is 0

    def is_open(self, now: int) -> bool:
        local = to_datetime(now, zone(self.timezone))
        second = local.hour * 3600 + local.minute * 60 + local.second
        overnight = self.end <= self.start
        if second >= self.start:
            return local.weekday() in self.days and (overnight or second < self.end)
        return overnight and second < self.end and (local.weekday() - 1) % 7 in self.days

    def next_change(self, now: int) -> int | None:
        """The next instant at which it opens or closes. None if it is always open."""
        tz = zone(self.timezone)
        was_open = self.is_open(now)
        today = datetime.fromordinal(to_datetime(now, tz).toordinal())
        for days in range(-1, _HORIZON_DAYS):
            edges: list[int] = []
            for seconds in (self.start, self.end):
                wall = today + timedelta(days, seconds)
                instants = instants_at(wall, tz)
                edges += instants if len(instants) == 1 else (*instants, clock_change_at(wall, tz))
            if changes := [edge for edge in edges if edge > now and self.is_open(edge) != was_open]:
                return min(changes)
        return None

    def describe(self) -> str:
        """Such as "22:00 to 06:00 on Monday to Friday (Europe/Berlin)"."""
        weekdays = describe_weekdays([(day + 1) % 7 for day in self.days])
        on_days = "" if len(self.days) == 7 else f" on {weekdays}"
        return f"{_clock(self.start)} to {_clock(self.end)}{on_days} ({self.timezone})"


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}".removesuffix(":00")
