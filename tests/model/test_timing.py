import pytest

from nexjob_cli.model.errors import InputError
from nexjob_cli.model.times import SECOND, parse_time
from nexjob_cli.model.timing import Timing, make_timing


def at(text):
    return parse_time(text, "UTC", 0)


def test_a_timing_is_normalised():
    assert make_timing(cron=" 0\t9  * * * ", timezone="asia/tokyo", jitter="5m") == (
        Timing("Asia/Tokyo", cron="0 9 * * *", jitter=300)
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one"),
        ({"cron": "@daily", "every": 5}, "exactly one"),
        ({"every": "500ms"}, "1s or more"),
        ({"every": 5, "overlap": "wait"}, "skip, queue, allow or replace"),
        ({"every": 5, "misfire": "never"}, "once, skip or all"),
    ],
)
def test_a_bad_timing_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        make_timing(**options)


def test_a_fixed_rate_falls_on_multiples_of_its_period_strictly_after_the_instant():
    timing = make_timing(every="10s")
    assert [timing.next_after(instant) for instant in (10 * SECOND - 1, 10 * SECOND)] == [
        10 * SECOND,
        20 * SECOND,
    ]


def test_a_boot_schedule_never_comes_due_by_the_clock():
    timing = make_timing(cron="@REBOOT")
    assert (timing.at_boot, timing.next_after(0), timing.latest(0, at("2031-01-01"), 5)) == (True, None, [])


@pytest.mark.parametrize("options", [{"every": "1m"}, {"cron": "* * * * *"}])
def test_the_latest_occurrences_of_a_century_are_found_without_stepping_through_it(options):
    until = at("2070-01-01")
    assert make_timing(**options).latest(0, until, 1000) == [
        until - n * 60 * SECOND for n in range(999, -1, -1)
    ]


@pytest.mark.parametrize("options", [{"every": "1h"}, {"cron": "@hourly", "timezone": "UTC"}])
def test_the_latest_occurrences_exclude_the_start_and_include_the_end(options):
    assert make_timing(**options).latest(at("2031-01-01T01:00"), at("2031-01-01T02:00"), 5) == [
        at("2031-01-01T02:00")
    ]


def test_jitter_is_fixed_by_job_and_occurrence_and_spreads_over_its_range():
    timing = make_timing(every="1h", jitter="10s")
    assert timing.delay("backup", 0) == 9_595_182  # in every process and every version
    assert timing.delay("other", 0) != timing.delay("backup", 0)
    assert {timing.delay("backup", occurrence) // SECOND for occurrence in range(200)} == set(range(10))


def test_a_fixed_rate_is_described_exactly():
    assert make_timing(every=3661).describe() == "every 1h1m1s"


def test_jitter_longer_than_the_period_is_pointed_out():
    assert "longer than its period" in make_timing(every="1m", jitter="5m").warnings()[0]
