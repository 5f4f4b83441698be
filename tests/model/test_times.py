import time
from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexjob_cli.model.errors import InputError
from nexjob_cli.model.times import from_datetime, parse_time, to_datetime, zone, zone_name

NOON_IN_BERLIN = from_datetime(datetime.fromisoformat("2031-03-29T12:00+01:00"))


def in_berlin(text):
    return to_datetime(parse_time(text, "Europe/Berlin", NOON_IN_BERLIN), zone("Europe/Berlin")).isoformat()


@pytest.fixture
def machine_zone(monkeypatch):
    yield lambda value: monkeypatch.setenv("TZ", value)
    monkeypatch.undo()
    time.tzset()


@given(st.integers(0, 2 * 10**17))
def test_an_instant_survives_a_datetime_to_the_microsecond(instant):
    assert from_datetime(to_datetime(instant, zone("America/New_York"))) == instant


def test_a_zone_is_found_in_any_letter_case():
    assert (zone_name("america/new york"), zone_name("utc")) == ("America/New_York", "UTC")


@pytest.mark.parametrize("name", ["Europe/Berln", "berlin"])
def test_an_unknown_zone_names_the_nearest(name):
    with pytest.raises(InputError, match="did you mean 'Europe/Berlin'"):
        zone(name)


@pytest.mark.parametrize(
    "name", ["", "Europe", "../etc/passwd", "/etc/localtime", "a\0b", "x" * 5000, "zone.tab"]
)
def test_what_is_not_a_zone_is_refused(name):
    with pytest.raises(InputError, match="unknown time zone"):
        zone(name)


def test_the_machines_zone_follows_tz(machine_zone):
    machine_zone(":Asia/Tokyo")
    assert zone_name(None) == "Asia/Tokyo"


def test_a_machine_zone_with_no_name_takes_one_that_keeps_the_same_time(machine_zone):
    machine_zone("CET-1CEST,M3.5.0,M10.5.0/3")
    offsets = [datetime(2031, month, 1, tzinfo=zone(zone_name(None))).strftime("%z") for month in (1, 7)]
    assert offsets == ["+0100", "+0200"]


def test_a_machine_zone_like_no_other_asks_for_a_name(machine_zone):
    machine_zone("ODD-1:17")
    with pytest.raises(InputError, match="set timezone"):
        zone(None)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2031-07-01T09:00", "2031-07-01T09:00:00+02:00"),
        ("2031-07-01", "2031-07-01T00:00:00+02:00"),
        ("2031-07-01t09:00z", "2031-07-01T11:00:00+02:00"),
        ("2031-07-01 09:00:00 -0300", "2031-07-01T14:00:00+02:00"),
        (datetime(2031, 7, 1, 9), "2031-07-01T09:00:00+02:00"),
        ("22:30", "2031-03-29T22:30:00+01:00"),
        ("10:30pm", "2031-03-29T22:30:00+01:00"),
        ("12:00", "2031-03-30T12:00:00+02:00"),
        ("2:30", "2031-03-30T03:00:00+02:00"),
        ("2031-10-26T02:30", "2031-10-26T02:30:00+02:00"),
    ],
)
def test_a_time_is_the_first_moment_that_clocks_in_the_zone_reach_it(text, expected):
    assert in_berlin(text) == expected


@pytest.mark.parametrize(
    "text", ["tomorrow", "01/02/2031", "25:00", "13pm", "90", "9999-12-31", "2031-02-30"]
)
def test_a_bad_time_is_refused(text):
    with pytest.raises(InputError):
        in_berlin(text)


@given(st.text() | st.text("0123456789-:+TZ. ") | st.datetimes().map(str))
def test_any_text_is_read_or_refused_but_never_crashes(text):
    with suppress(InputError):
        in_berlin(text)
