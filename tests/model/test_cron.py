import calendar
import random
from contextlib import suppress
from datetime import date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexjob_cli.model.errors import InputError
from nexjob_cli.model.times import SECOND, parse_time, to_datetime, zone
from nexjob_cli.model.timing import make_timing

MINUTE = 60 * SECOND


def runs(cron, after, count, timezone="UTC"):
    timing, instant = make_timing(cron=cron, timezone=timezone), parse_time(after, timezone, 0)
    instants = [instant := timing.next_after(instant) for _ in range(count)]
    return [to_datetime(each, zone(timezone)).isoformat(timespec="minutes") for each in instants]


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 0 10 * mon", "01-06 01-10 01-13"),
        ("0 0 */2 * mon", "01-13 01-27 02-03"),
        ("0 0 * * SAT-sun", "01-04 01-05 01-11"),
        ("0 0 * * 7", "01-05 01-12 01-19"),
        ("0 0 08-08 * *", "01-08 02-08 03-08"),
        ("0 0 31 feb wed", "02-05 02-12 02-19"),
        ("0 0 15,L * *", "01-15 01-31 02-15 02-28"),
        ("0 0 * * tue#2,5L", "01-14 01-31 02-11 02-28"),
        ("0 0 * * mon#5", "03-31 06-30 09-29"),
        ("@Monthly", "02-01 03-01"),
    ],
)
def test_dates_have_debian_crons_meaning(cron, days):
    assert [run[5:10] for run in runs(cron, "2031-01-01", len(days.split()))] == days.split()


def test_the_rarest_date_is_found_across_a_century_with_no_leap_day():
    assert runs("0 0 29 2 */7", "2088-03-01", 1) == ["2128-02-29T00:00+00:00"]


@pytest.mark.parametrize(
    ("cron", "after", "expected"),
    [
        ("15,45 2 * * *", "2031-03-30", "30T03:00+02:00 31T02:15+02:00"),
        ("*/30 2 * * *", "2031-03-30", "31T02:00+02:00 31T02:30+02:00"),
        ("30 2 * * *", "2031-10-26", "26T02:30+02:00 27T02:30+01:00"),
        ("30 * * * *", "2031-10-26T02:00", "26T02:30+02:00 26T02:30+01:00"),
    ],
)
def test_a_change_of_clocks_moves_fixed_jobs_and_leaves_wildcard_jobs_alone(cron, after, expected):
    assert [run[8:] for run in runs(cron, after, 2, "Europe/Berlin")] == expected.split()


def random_field(rng, low, high, likely):
    """Text for one field, and the values that it stands for."""
    first, last = sorted(rng.choices(likely, k=2))
    step = rng.randint(2, 25)
    return rng.choice(
        [
            ("*", range(low, high + 1)),
            (f"*/{step}", range(low, high + 1, step)),
            (f"{first}", [first]),
            (f"{last},{first}", [first, last]),
            (f"{first}-{last}", range(first, last + 1)),
            (f"{first}-{last}/{step}", range(first, last + 1, step)),
        ]
    )


def watch_the_clock(walls, minutes, hours, wildcard):
    """Cron's own loop: wake each minute, and deal with any jump of the wall clock."""
    reached = walls[0][1]
    for instant, wall in walls[1:]:
        unseen = [reached + timedelta(minutes=n + 1) for n in range((wall - reached) // timedelta(minutes=1))]
        if any(each.minute in minutes and each.hour in hours for each in ([wall] if wildcard else unseen)):
            yield instant
        reached = max(reached, wall)


@pytest.mark.parametrize(
    ("timezone", "day"),
    [
        ("America/New_York", "2025-03-09"),
        ("America/New_York", "2025-11-02"),
        ("America/Santiago", "2025-04-06"),  # at midnight
        ("America/Santiago", "2025-09-07"),
        ("Australia/Lord_Howe", "2025-04-06"),  # by half an hour
        ("Australia/Lord_Howe", "2025-10-05"),
        ("Europe/Dublin", "2025-10-26"),  # whose winter is its daylight saving
    ],
)
def test_times_match_a_minute_by_minute_model_across_changes_of_clocks(timezone, day):
    rng, midnight = random.Random(timezone + day), parse_time(day, timezone, 0)
    instants = range(midnight - 240 * MINUTE, midnight + 360 * MINUTE, MINUTE)
    walls = [(instant, to_datetime(instant, zone(timezone)).replace(tzinfo=None)) for instant in instants]
    for _ in range(60):
        minute, minutes = random_field(rng, 0, 59, range(60))
        hour, hours = random_field(rng, 0, 23, [0, 1, 2, 3, 23])
        timing = make_timing(cron=f"{minute} {hour} * * *", timezone=timezone)
        expected = list(watch_the_clock(walls, minutes, hours, wildcard="*" in minute + hour))
        assert timing.latest(instants[0], instants[-1], 1000) == expected, timing
        start = rng.randrange(instants[0], instants[-1])
        assert timing.latest(start, instants[-1], 3) == [each for each in expected if each > start][-3:], (
            timing
        )


def test_dates_match_a_day_by_day_model():
    rng = random.Random(1)
    dates = [date(2031, 1, 1) + timedelta(days) for days in range(731)]
    after, until = (parse_time(datetime(year, 12, 31, 12), "UTC", 0) for year in (2030, 2032))
    for _ in range(150):
        day, days = random_field(rng, 1, 31, range(1, 32))
        month, months = random_field(rng, 1, 12, range(1, 13))
        weekday, weekdays = random_field(rng, 0, 7, range(8))
        last_day, nth_weekday, nth = rng.random() < 0.3, rng.randrange(7), rng.choice("12345L-----")
        day += ",L" * last_day
        weekday += f",{nth_weekday}#{nth}" * (nth != "-")
        combine = all if "*" in (day[0], weekday[0]) else any
        expected = []
        for each in dates:
            length, number = calendar.monthrange(each.year, each.month)[1], each.isoweekday() % 7
            places = str((each.day + 6) // 7) + "L" * (each.day + 7 > length)
            by_day = each.day in days or (last_day and each.day == length)
            by_weekday = number in [n % 7 for n in weekdays] or (number == nth_weekday and nth in places)
            if each.month in months and combine([by_day, by_weekday]):
                expected.append(each)
        found = []
        with suppress(InputError):  # then the model must find no date either
            found = make_timing(cron=f"0 0 {day} {month} {weekday}", timezone="UTC").latest(after, until, 999)
        assert [to_datetime(instant).date() for instant in found] == expected, (day, month, weekday)


@pytest.mark.parametrize(
    ("cron", "message"),
    [
        ("", "needs five fields"),
        ("*/10 * * * * *", 'six fields.*every = "10s"'),
        ("0 24 * * *", "hour must be 0 to 23"),
        ("0 0 * fri *", "month must be 1 to 12"),
        ("0 0 30 2 *", "never comes"),
        ("0 0 */30 2 mon#2", "never comes"),
        ("0 20-4 * * *", "write 20-23,0-4"),
        ("5/10 * * * *", "write 5-59/10"),
        ("*/0 * * * *", "1 or more"),
        ("0 0 ? * mon", r"use \* in place of \?"),
        ("0 0 * * mon#6", "1 to 5"),
        ("1,,2 * * * *", "cannot read '' in the minute"),
        pytest.param("1," * 1000 + "1 * * * *", "limit of 1,000", id="long"),
        ("@dayly", "did you mean '@daily'"),
        ("@every 5m", "fixed rate"),
    ],
)
def test_a_bad_expression_is_refused_with_the_fix(cron, message):
    with pytest.raises(InputError, match=message):
        make_timing(cron=cron)


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("30 2 * * *", "at 02:30 every day"),
        ("* * * * *", "every minute"),
        ("17 * * * *", "every hour at :17"),
        ("0 */6 * * mon", "at 00:00, 06:00, 12:00 and 18:00 on Monday"),
        ("5 */2 * * *", "every 2 hours at :05"),
        ("0 */5 * * *", "at 00:00, 05:00, 10:00, 15:00 and 20:00 every day"),
        ("*/15 9-17 * * 1-5", "every 15 minutes from 09:00 to 17:45 on Monday to Friday"),
        ("0 0 2,L 1,7 *", "at 00:00 on the 2nd and last day of January and July"),
        ("0 8 * * fri#2", "at 08:00 on the second Friday of every month"),
        ("0 0 */2 * 1,3", "at 00:00 on the odd days of every month, if that is Monday or Wednesday"),
        ("@reboot", "at boot"),
    ],
)
def test_an_expression_is_described_in_plain_words(cron, words):
    assert make_timing(cron=cron).describe() == words


@pytest.mark.parametrize(
    ("cron", "warning"),
    [("*/90 * * * *", 'every = "90m"'), ("* */2 * * *", "use 0"), ("0 0 1-7 * mon", "mon#1")],
)
def test_an_expression_that_is_usually_a_slip_is_pointed_out(cron, warning):
    [given_warning] = make_timing(cron=cron).warnings()
    assert warning in given_warning


@pytest.mark.parametrize("cron", ["*/15 */6 * * *", "0 0 * * mon,fri#1", "@daily", "@reboot"])
def test_an_ordinary_expression_draws_no_warning(cron):
    assert make_timing(cron=cron).warnings() == []


PIECES = st.sampled_from(["*", "*", "*", "1", "7", "29", "-", "/", ",", "L", "#", "sun", "feb", "²", "0"])


@given(
    st.text()
    | st.lists(st.lists(PIECES, min_size=1, max_size=3).map("".join), min_size=5, max_size=5).map(" ".join)
)
def test_any_expression_is_refused_or_comes_due(cron):
    with suppress(InputError):
        timing = make_timing(cron=cron, timezone="UTC")
        assert timing.next_after(0) > 0
        assert timing.describe()
