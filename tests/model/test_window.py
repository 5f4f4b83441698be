import random

import pytest

from nexjob_cli.model.times import SECOND, parse_time
from nexjob_cli.model.window import Window

HOUR = 3600
FRIDAY_NIGHT = Window(22 * HOUR, 6 * HOUR, "Europe/Berlin", days=(4,))


def at(text):
    return parse_time(text, "Europe/Berlin", 0)


@pytest.mark.parametrize(
    ("moment", "is_open"),
    [
        ("2031-01-03T05:00", False),
        ("2031-01-03T21:59:59.999999", False),
        ("2031-01-03T22:00", True),
        ("2031-01-04T05:59:59.999999", True),
        ("2031-01-04T06:00", False),
        ("2031-01-04T23:00", False),
    ],
)
def test_an_overnight_window_belongs_to_the_day_it_opens_and_excludes_its_end(moment, is_open):
    assert FRIDAY_NIGHT.is_open(at(moment)) is is_open


@pytest.mark.parametrize("end", [0, 24 * HOUR])
def test_a_window_of_every_hour_never_changes(end):
    window = Window(0, end, "Europe/Berlin")
    assert (window.is_open(at("2031-03-29")), window.next_change(at("2031-03-29"))) == (True, None)


def test_a_weekly_window_that_clocks_skip_opens_a_week_later():
    window = Window(2 * HOUR, 3 * HOUR, "Europe/Berlin", days=(6,))
    assert window.next_change(at("2031-03-23T03:00")) == at("2031-04-06T02:00")


@pytest.mark.parametrize(
    ("timezone", "day"),
    [
        ("Europe/Berlin", "2025-03-30"),
        ("Europe/Berlin", "2025-10-26"),
        ("America/Santiago", "2025-04-06"),
        ("America/Santiago", "2025-09-07"),
        ("Australia/Lord_Howe", "2025-04-06"),
    ],
)
def test_the_next_change_is_the_first_that_watching_the_window_would_see(timezone, day):
    rng, step = random.Random(day), 900 * SECOND
    edges = [*range(0, 4 * HOUR, 900), *range(23 * HOUR, 24 * HOUR, 900)]
    for _ in range(150):
        days = tuple(sorted(rng.sample(range(7), rng.randint(3, 6))))
        window = Window(rng.choice(edges), rng.choice(edges), timezone, days)
        now = change = parse_time(day, timezone, 0) + rng.randint(-12, 20) * step
        while window.is_open(change) == window.is_open(now):
            change += step
        assert window.next_change(now) == change, window


def test_a_window_is_described_with_its_days_and_zone():
    assert Window(9 * HOUR, 17 * HOUR + 1800, "UTC", (0, 1, 2, 3, 4)).describe() == (
        "09:00 to 17:30 on Monday to Friday (UTC)"
    )
