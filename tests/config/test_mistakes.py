import os
from contextlib import suppress

import pytest
import tomli_w
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nexjob_cli.config import json_schema, lint
from nexjob_cli.model.errors import ConfigError


def test_every_problem_is_listed_at_once_with_its_file_and_key(problems, write):
    write("jobs.d/broken.toml", "[jobs")
    write("jobs.d/more.toml", 'workers = 2\njobs.a.command = "true"')
    found = problems("""
        worker = 3
        [jobs.a]
        command = "true"
        retires = 3
        timeout = "soon"
        [jobs."b.c"]
        command = 5
        depends_on = ["aa"]
    """)
    assert [problem.split(": ")[:2] for problem in found] == [
        ["jobs.toml", "worker"],
        ["jobs.toml", "jobs.a.retires"],
        ["jobs.toml", "jobs.a.timeout"],
        ["jobs.toml", 'jobs."b.c".command'],
        ["jobs.d/broken.toml", "not valid TOML"],
        ["jobs.d/more.toml", "workers"],
        ["jobs.d/more.toml", "jobs.a"],
        ["jobs.toml", 'jobs."b.c".depends_on'],
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("retires = 1", "retires: unknown key; did you mean 'retries'?"),
        ('schedule = "@daily"', "did you mean 'cron'?"),
        ("backoff.inital = 1", "backoff.inital: unknown key; did you mean 'initial'?"),
        ("workers = 1", "move it to the top of the main file"),
        ('zzz.command = "true"', "a name with a dot needs quotes"),
        ("retries = -1", "it must be at least 0"),
        ("retries = true", "it must be a whole number"),
        ('retries = "3"', "it must be a whole number, without quotes"),
        ('isolate = "yes"', "it must be true or false, without quotes"),
        ("backoff.multiplier = nan", "backoff.multiplier"),
        ('backoff = "5s"', "it must be a table"),
        ("timeout = 0", "longer than 0"),
        ("max_memory = 512", "give a unit"),
        ('overlap = "wait"', "skip, queue, allow, replace"),
        ('cron = "* * * * * *"', "six fields"),
        ('every = "100ms"', "1s or more"),
        ('timezone = "Berlin"', "'Europe/Berlin'"),
        ('window.start = "22:00"', "window.end: this key is required"),
        ('window = { start = "25:00", end = "6:00" }', "not a time of day"),
        ('window = { start = "1:00", end = "6:00", days = [1] }', "not a list of days"),
        ('window = { start = "1:00", end = "6:00", days = [] }', "not a list of days"),
        ('entrypoint = "m:f"', "give command or entrypoint, not both"),
        ('cron = "@daily"\nevery = 5', "give cron or every, not both"),
        ('stdin = "x"\ninput = 1', "give input or stdin, not both"),
        ("input = nan", "cannot be stored"),
        ('env.A = "\\u0000"', "NUL"),
        ("env.VERSION = 3.10", "must be text, in quotes"),
        ('queue = "nexjob.alerts"', "reserved"),
        ('resources = ["stripe"]', "no resource named 'stripe'"),
        ('on_failure = "aa"', "no job named 'aa'; did you mean 'a'?"),
        ('on_failure = "alerts.py:page"', "package.module:function"),
        ('depends_on = "a"', "a cycle: a -> a"),
        ('notify = "-oQ/tmp"', "mail address"),
        ('ping = "example.com"', "https://"),
    ],
)
def test_a_mistake_in_a_job_gets_one_message_with_the_fix(problems, keys, message):
    [problem] = problems(f'[jobs.a]\ncommand = "true"\n{keys}')
    assert problem.startswith("jobs.toml: jobs.a")
    assert message in problem


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[jobs.a]", "needs a command or an entrypoint"),
        ('[[jobs]]\ncommand = "true"', "[jobs.NAME]"),
        ('[jobs]\ncommand = "true"', "[jobs.NAME]"),
        ('command = "true"', "move it under [jobs.NAME]"),
        ('defaults.cron = "@daily"', "cannot have a default"),
        ('defaults.on_failure = "page"', "defaults.on_failure: there is no job"),
        ('jobs."a:b".command = "true"', "must not hold ':'"),
        ('jobs."a\\nb".command = "true"', 'jobs."a\\nb": a name must not hold control characters'),
        (f'jobs.{"a" * 201}.command = "true"', "the limit is 200"),
        ('[queues."nexjob.alerts"]', "reserved"),
        ('jobs.a = { entrypoint = "m:f", stdin = "x" }', "only to a job with command"),
        ('jobs.a = { entrypoint = "m:f", version = 4, upgrades = { 1 = "m:a", 3 = "m:c" } }', "version 2;"),
        ('jobs.a = { entrypoint = "m:f", upgrades.1 = "m:a" }', "set version = 2"),
        ('include = "missing.toml"', "there is no file missing.toml"),
        ("lease = 5m", "line 1, column 10); text needs straight quotes"),
        (b"\n# caf\xe9", "line 2 is not UTF-8"),
        ("a = " + "[" * 5000, "nested too deeply"),
        (b"#" * (10 * 2**20 + 1), "limit of 10 MiB"),
    ],
    ids=lambda value: str(value[:30]),
)
def test_a_mistake_in_the_file_gets_one_message_with_the_fix(problems, text, message):
    [problem] = problems(text)
    assert message in problem


def test_every_cycle_is_reported(problems):
    links = {"a": "b", "b": "a", "c": "d", "d": "e", "e": "c"}
    found = problems(
        "".join(f'jobs.{a} = {{ command = "true", depends_on = "{b}" }}\n' for a, b in links.items())
    )
    assert [problem.split(": ")[-1].partition(";")[0] for problem in found] == [
        "a -> b -> a",
        "c -> d -> e -> c",
    ]


def test_a_job_that_two_enabled_schedules_would_start_is_refused(problems, loaded):
    text = """
        jobs.join = { command = "true", depends_on = ["a", "b"] }
        jobs.a = { command = "true", cron = "@daily" }
        jobs.b = { command = "true", cron = "@hourly", enabled = true }
    """
    [problem] = problems(text)
    assert (
        "jobs.join: the schedules of 'a' and 'b' would both start it; schedule only the last job" in problem
    )
    assert len(loaded(text.replace("enabled = true", "enabled = false")).jobs) == 3


def test_a_world_writable_include_is_refused(problems, write):
    os.chmod(write("jobs.d/planted.toml"), 0o666)
    assert "world-writable" in problems("")[0]


@pytest.mark.parametrize(
    "text",
    [
        "database = postgres://ada:hunter2@db",
        'database = ["postgres://ada:hunter2@db"]',
        'databse = "postgres://ada:hunter2@db"',
        'defaults.notify = "slack:/hunter2"',
        'defaults.ping = "ftp://ada:hunter2@host"',
        'defaults.env = "PASSWORD=hunter2"',
        'defaults.env.PASSWORD = ["hunter2"]',
    ],
)
def test_no_message_shows_a_password(problems, text):
    assert "hunter2" not in "".join(problems(text))


def test_a_flood_of_problems_is_cut_short(problems):
    assert problems("".join(f"key{n} = 1\n" for n in range(1200)))[200:] == ["and 1,000 more"]


SCHEMA = json_schema()
KEYS = sorted({key for table in (SCHEMA, *SCHEMA["$defs"].values()) for key in table["properties"]})
VALUES = st.recursive(
    st.sampled_from(["", "a", "5m", "m:f", "22:00", "@daily", "\0", "${X}", "~x", "1"])
    | st.one_of(st.integers(), st.floats(), st.booleans(), st.times(), st.dates()),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2),
    max_leaves=3,
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(VALUES)
def test_any_value_under_any_key_loads_or_is_refused_but_never_crashes(loaded, value):
    for key in KEYS:
        for document in ({key: value}, {"jobs": {"a": {"command": "true", key: value}}}):
            with suppress(ConfigError):
                lint(loaded(tomli_w.dumps(document)))


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ('app =\N{NO-BREAK SPACE}"a"', "no-break space"),
        ('app = "a"\rworkers = 2\r', "LF or CRLF"),
        ("app = a\r\nworkers = 2\r\n", "straight quotes"),
        ('```toml\napp = "a"', "key = value"),
        ("[jobs.a]\n[jobs.a]", "only once"),
    ],
)
def test_a_file_that_cannot_be_read_says_what_to_do(problems, text, cure):
    [problem] = problems(text)
    assert cure in problem


CLOCK_TIMES = st.times() | st.text("0123456789:. apm", max_size=8) | st.sampled_from(["22:00", "24:00"])
DAYS = st.lists(st.sampled_from(["mon", "Friday", "SUN", "7", "-", ",", " ", "*", "/", "é"])).map("".join)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(start=CLOCK_TIMES, end=CLOCK_TIMES, days=DAYS | st.lists(DAYS, max_size=2) | st.just("mon-fri"))
def test_any_window_is_refused_or_opens(loaded, start, end, days):
    job = {"command": "true", "window": {"start": start, "end": end, "days": days}}
    with suppress(ConfigError):
        window = loaded(tomli_w.dumps({"jobs": {"a": job}})).jobs["a"].window
        assert window.is_open(0) or window.is_open(window.next_change(0))
