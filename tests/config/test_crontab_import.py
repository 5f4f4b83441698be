import os
import tomllib
from contextlib import suppress
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nexjob_cli.config import import_crontabs, load
from nexjob_cli.model.errors import ConfigError
from nexjob_cli.model.policy import Policy


def imported(text, *, path="tab", system=False, user="ada"):
    data = text if isinstance(text, bytes) else dedent(text).encode()
    return import_crontabs([(path, data)], system=system, user=user)


def names(text):
    return list(tomllib.loads(imported(text).toml)["jobs"])


@pytest.fixture
def converted(loaded):
    return lambda text, **options: loaded(imported(text, **options).toml)


def test_a_job_runs_as_it_did_under_cron(converted):
    file = converted("# Nightly copy\n30 2 * * *\t/opt/backup.sh  --all # not a comment\n")
    job, launch = file.jobs["backup"], file.launches["backup"]
    assert (job.timing.cron, job.timing.overlap, job.timing.misfire) == ("30 2 * * *", "allow", "skip")
    assert job.policy == Policy(retries=0, notify=tuple(file.destinations), notify_on=("output",))
    assert (job.description, list(file.destinations.values())) == ("Nightly copy", ["ada"])
    assert (launch.command, launch.shell) == ("/opt/backup.sh  --all # not a comment", "/bin/sh")
    assert (launch.user, launch.cwd, launch.inherit_env, launch.env) == ("ada", "~", False, ())


@pytest.mark.parametrize(
    ("written", "command", "stdin"),
    [
        (r"date +\%H:\%M", "date +%H:%M", None),
        (r"mail ada%Dear Ada,%%100\% \n", "mail ada", "Dear Ada,\n\n100% \\n\n"),
        ("echo 'a%b'%", "echo 'a", "b'\n"),
        (r"echo \\%b", "echo \\\\", "b\n"),
        ("cat%", "cat", None),
    ],
)
def test_the_first_bare_percent_starts_stdin(converted, written, command, stdin):
    [launch] = converted(f"@daily {written}").launches.values()
    assert (launch.command, launch.stdin) == (command, stdin)


def test_an_assignment_affects_only_later_lines_of_its_own_file(loaded):
    first = b"@daily a\nX = ' one '\nY=$X # kept\n@daily b\nX=\"two\"\nSHELL=/bin/bash\nHOME=/srv\n@daily c"
    file = loaded(import_crontabs([("1", first), ("2", b"@daily d")], system=False, user="ada").toml)
    assert [(dict(launch.env), launch.shell, launch.cwd) for launch in file.launches.values()] == [
        ({}, "/bin/sh", "~"),
        ({"X": " one ", "Y": "$X # kept"}, "/bin/sh", "~"),
        ({"X": "two", "Y": "$X # kept", "HOME": "/srv"}, "/bin/bash", "/srv"),
        ({}, "/bin/sh", "~"),
    ]


def test_mail_goes_to_mailto_unless_it_is_empty(converted):
    file = converted('MAILTO=a@example.com, root\n@daily a\n@daily -n b\nMAILTO=""\n@daily c')
    assert [
        ([file.destinations[id] for id in job.policy.notify], job.policy.notify_on)
        for job in file.jobs.values()
    ] == [
        (["a@example.com", "root"], ("output",)),
        (["a@example.com", "root"], ("failure",)),
        ([], ("output",)),
    ]


def test_cronies_additions_are_honoured(converted):
    text = "CRON_TZ=asia/tokyo\nRANDOM_DELAY=10\nTZ=America/Lima\n-10~20 3 * * * a"
    timing = converted(text).jobs["a"].timing
    assert (timing.timezone, timing.jitter) == ("Asia/Tokyo", 600)
    assert 10 <= int(timing.cron.split()[0]) <= 20
    assert imported(text) == imported(text)


@pytest.mark.parametrize(
    ("path", "users"),
    [("/etc/crontab", "www"), ("/etc/cron.d/x", "www"), ("/var/spool/cron/crontabs/bob", "bob")],
)
def test_the_path_tells_a_system_crontab_from_a_users(converted, path, users):
    file = converted("@daily www a\n1 2 * * * www b", path=path, system=None, user=None)
    assert [launch.user for launch in file.launches.values()] == [users] * 2


def test_root_must_say_whose_a_crontab_is(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(ConfigError, match="--user NAME"):
        imported("@daily a", system=None, user=None)


def test_there_are_workers_for_every_job_at_once(converted):
    assert converted("@hourly a\n" * 30).workers >= 30


def test_a_small_import_can_be_included_as_it_is(write):
    write("jobs.d/cron.toml", imported("@daily a").toml)
    assert load(write("jobs.toml", "defaults.retries = 3")).jobs["a"].policy.retries == 0


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("/usr/local/bin/purgeOldLogs.sh >/dev/null; true", "purge-old-logs"),
        ("cd /srv/app && .venv/bin/python3 manage.py clearsessions 2>&1", "manage-clearsessions"),
        ("test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }", "cron-daily"),
        ("A=1 nice -n 10 flock -n /tmp/x.lock sudo -u www certbot renew", "certbot-renew"),
        ("bash -lc 'cd /app; bundle exec rake db:sweep'", "rake-db-sweep"),
        ("curl https://example.com/hunter2", "curl"),
        ("sleep 5", "sleep"),
        (":", "job"),
    ],
)
def test_a_job_is_named_after_what_it_runs(command, name):
    assert names(f"@daily {command}") == [name]


def test_names_are_distinct_and_do_not_depend_on_the_order_of_lines():
    lines = ["@daily sync /a", "@daily sync /b", "@hourly sync /a"]
    assert names("\n".join(lines)) == names("\n".join(reversed(lines)))[::-1]
    assert len(names("\n".join(lines * 2))) == 6


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("@reboot a", "tab:1: a daemon that it starts"),
        ("@daily a &", "a unit of its own"),
        ("@daily test -d /run/systemd/system || a", "tests for systemd"),
        ("@daily date +%F", "% ends the command"),
        ("@daily root a", "give --system"),
        ("*/90 * * * * a", "starts again each hour"),
        ("CRON_TZ=UTC\n@daily a\n@daily b", "Debian's cron ignored it"),
        ("PATH=$PATH:/opt\n@daily a", "nothing in the value of PATH is expanded"),
        ("MAILTO=-oQ/tmp\n@daily a", "part of MAILTO"),
        ("# nothing", "it has no jobs"),
    ],
)
def test_what_may_surprise_is_a_warning(text, warning):
    [found] = imported(text).warnings
    assert warning in found


def test_cron_is_switched_off_before_the_daemon_starts():
    *_, switch_off, start = imported("@daily a", user="bob").steps
    assert "crontab -u bob -r" in switch_off
    assert "systemd --install" in start


def test_every_bad_line_is_an_error_with_its_number():
    lines = [
        b"61 * * * * a",
        b"export KEY=hunter2",
        b"@daily",
        b"0 0 * * * * a",
        b"CRON_TZ=Mars",
        b"@daily \xe9",
    ]
    with pytest.raises(ConfigError) as refusal:
        imported(b"\n".join([b"@daily fine", *lines]))
    assert [problem.split(": ")[0] for problem in refusal.value.problems] == [f"tab:{n}" for n in range(2, 8)]
    assert "hunter2" not in str(refusal.value)


def test_a_users_crontab_is_not_taken_for_a_system_one():
    with pytest.raises(ConfigError, match="a user must follow the schedule"):
        imported("@daily /bin/backup --all", system=True)


def test_a_crontab_saved_on_windows_or_with_a_latin_1_comment_reads_the_same():
    assert imported(b"\xef\xbb\xbf# caf\xe9\r\nA=1\r\n@daily a\r\n") == imported("#\nA=1\n@daily a")


STARTS = st.sampled_from(
    ["@daily ", "* * * * * ", "~ ~ * * ~ ", "# ", "A=", "MAILTO=", "HOME=", "SHELL=", ""]
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(STARTS, st.text() | st.text("a \"'\\%#=[],${}\x7f\x0c")).map("".join), max_size=3))
def test_any_crontab_is_refused_or_gives_a_file_that_loads(loaded, lines):
    result = None
    with suppress(ConfigError):
        result = imported("\n".join([*lines, "@daily last"]).encode())
    if result:
        assert len(loaded(result.toml).jobs) == result.count
