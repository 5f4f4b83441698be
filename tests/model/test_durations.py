from contextlib import suppress
from datetime import time, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexjob_cli.model.durations import Rate, format_duration, parse_duration, parse_rate, parse_size
from nexjob_cli.model.errors import InputError


@pytest.mark.parametrize(
    "spelling",
    [
        *(5400, 5400.0, "5400", "5400s", "90m", " 90 Min ", "1.5h", "1h30m", "1H30M", "1h 30m", "+90m"),
        *("1 hour, 30 minutes", "1 hour and 30 minutes", "01:30:00", "0 days, 1:30:00", "0.01:30:00"),
        *("PT1H30M", "5400000ms", timedelta(minutes=90), time(1, 30)),
    ],
)
def test_every_usual_spelling_of_a_duration_is_read(spelling):
    assert parse_duration(spelling) == 5400


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        *((bad, "like 90s") for bad in ("", "soon", "1h30", "1,5h", "5 parsecs", "nan", "P1M", "PT")),
        *((bad, "like 90s") for bad in (True, None, float("nan"), "1" * 10_000)),
        *((bad, "negative") for bad in (-1, "-5m", timedelta(seconds=-1))),
        *((bad, "100 years") for bad in ("101y", float("inf"), 10**400)),
        ("1:30", "1h30m or 1m30s"),
        ("1M", "months as days"),
        ("2 months", "months as days"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_or_ambiguous_duration_is_refused_with_the_fix(value, hint):
    with pytest.raises(InputError, match=hint):
        parse_duration(value)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        *((0, "0s"), (0.25, "250ms"), (0.9999, "1s"), (1.54, "1.5s"), (59.7, "1m"), (90, "1m30s")),
        *((3605, "1h"), (5400, "1h30m"), (90061, "1d1h"), (-90, "-1m30s")),
    ],
)
def test_a_duration_is_shown_in_its_two_largest_units(seconds, text):
    assert format_duration(seconds) == text


@given(st.integers(0, 10**12))
def test_an_exact_duration_reads_back_as_itself(milliseconds):
    seconds = milliseconds / 1000
    assert parse_duration(format_duration(seconds, exact=True)) == seconds


@pytest.mark.parametrize(
    ("value", "size"),
    [(512, 512), ("512 B", 512), ("1k", 1024), ("1.5 MiB", 1_572_864), ("2GB", 2 * 10**9), ("2Gi", 2 << 30)],
)
def test_sizes_are_binary_unless_spelled_as_decimal(value, size):
    assert parse_size(value) == size


@pytest.mark.parametrize("value", [-1, True, "", "big", "1 XB"])
def test_a_bad_size_is_refused(value):
    with pytest.raises(InputError, match="512MiB"):
        parse_size(value)


@pytest.mark.parametrize(
    ("text", "rate"),
    [("100/m", (100, 60)), ("10/5s", (10, 5)), ("100 per Minute", (100, 60)), ("3 / 2 hours", (3, 7200))],
)
def test_a_rate_is_a_count_and_a_period(text, rate):
    assert parse_rate(text) == Rate(*rate)


@pytest.mark.parametrize("text", ["100", "0/m", "5/0s", "-1/s", "1.5/s", "5/fortnight", "5/-1s"])
def test_a_rate_that_could_never_start_a_job_is_refused(text):
    with pytest.raises(InputError):
        parse_rate(text)


@pytest.mark.parametrize("parse", [parse_duration, parse_size, parse_rate])
@given(text=st.text() | st.text("0123456789.,:/-+ smhdPTkib"))
def test_any_text_is_read_or_refused_but_never_crashes(parse, text):
    with suppress(InputError):
        parse(text)
