import json
import os
import pwd
import signal
import sys
import sysconfig
from dataclasses import replace

import pytest

from tests.execution.rig import is_alive, stored_output


def variables(printed):
    return dict(line.split("=", 1) for line in printed.split("\0") if line)


def test_exit_zero_succeeds_and_both_streams_are_kept_in_order(rig):
    outcome = rig.run(rig.task(command="echo a; echo b >&2; echo c >/dev/stderr"))
    assert (outcome.kind, outcome.exit_code, outcome.error) == ("succeeded", 0, None)
    assert 0 < outcome.started_at <= outcome.finished_at
    assert rig.output(outcome.attempt) == b"a\nb\nc\n"


@pytest.mark.parametrize(
    ("command", "code", "error"),
    [("exit 3", 3, "exited with code 3"), ("kill -USR1 $$", -signal.SIGUSR1, "killed by SIGUSR1")],
)
def test_any_other_end_fails(rig, command, code, error):
    outcome = rig.run(rig.task(command=command))
    assert (outcome.kind, outcome.exit_code, outcome.error) == ("failed", code, error)


def test_an_array_reaches_the_program_unchanged(rig):
    assert rig.shell(("printf", "%s", 'it\'s "a" $HOME é')) == 'it\'s "a" $HOME é'


def test_a_program_is_found_on_the_jobs_own_path(rig):
    rig.write("#!/bin/sh\necho mine", "bin/tool").chmod(0o755)
    assert rig.shell(("tool",), env=(("PATH", str(rig.root / "bin")),)) == "mine\n"


def test_a_string_goes_to_the_chosen_shell(rig):
    assert rig.shell("print(6 * 7)", shell=sys.executable) == "42\n"


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"command": ("no-such-program",)}, "cannot run 'no-such-program': No such file or directory"),
        ({"command": ("echo", "a\0b")}, "cannot run 'echo': Invalid argument"),
        ({"command": "true", "cwd": "/no/where"}, "cannot enter the folder /no/where: No such file"),
        ({"command": "true", "user": "no-such-user"}, "there is no user 'no-such-user'"),
        ({"command": "#" * 500_000}, "Argument list too long"),
    ],
)
def test_a_command_that_cannot_start_says_why(rig, options, error):
    outcome = rig.run(rig.task(**options))
    assert (outcome.kind, outcome.started_at) == ("failed", 0)
    assert error in outcome.error
    assert rig.shell("echo next") == "next\n"


def test_input_arrives_on_stdin_and_while_small_in_the_environment(rig):
    assert rig.shell('cat; echo "|$NEXJOB_INPUT"', {"a": 1}) == '{"a": 1}|{"a": 1}\n'
    assert rig.shell('wc -c; echo "${NEXJOB_INPUT-unset}"', "x" * 900_000).split() == ["900002", "unset"]


def test_stdin_is_the_literal_text_or_else_empty(rig):
    assert rig.shell("cat", {"a": 1}, stdin="dear sir\n") == "dear sir\n"
    assert rig.shell("cat") == ""


def test_a_command_knows_which_job_it_is(rig):
    task = rig.task(command="echo $NEXJOB_JOB_ID $NEXJOB_JOB_NAME $NEXJOB_ATTEMPT $NEXJOB_SCHEDULED_FOR")
    attempt = rig.run(task, details={"scheduled_for": "2030-01-01T02:30:00+01:00"}).attempt
    assert rig.output(attempt) == b"1 the-job 1 2030-01-01T02:30:00+01:00\n"


def test_the_folder_starts_at_the_root_or_at_home(rig):
    (rig.root / "sub").mkdir()
    assert rig.shell("pwd -P", cwd="sub") == f"{rig.root / 'sub'}\n"
    assert rig.shell("pwd -P", cwd="~") == os.path.realpath(os.path.expanduser("~")) + "\n"


def test_the_daemons_environment_is_inherited_except_what_describes_the_daemon(make_rig, monkeypatch):
    hidden = ["NOTIFY_SOCKET", "WATCHDOG_USEC", "NEXJOB_SCHEDULED_FOR"]
    for name in [*hidden, "KEPT", "REPLACED", "NEXJOB_DB"]:
        monkeypatch.setenv(name, "daemon")
    rig = make_rig(reach={"NEXJOB_DB": "reach"})
    env = variables(rig.shell(("env", "-0"), env=(("REPLACED", "job"),)))
    assert (env["KEPT"], env["REPLACED"], env["NEXJOB_DB"]) == ("daemon", "job", "reach")
    assert not env.keys() & hidden


def test_without_inheritance_the_environment_is_crons_and_still_reaches_nexjob(make_rig):
    env = variables(make_rig(reach={"NEXJOB_DB": "reach"}).shell(("env", "-0"), inherit_env=False))
    account = pwd.getpwuid(os.geteuid())
    assert env["NEXJOB_DB"] == "reach"
    assert env.pop("PATH").split(":")[:2] == ["/usr/bin", "/bin"]
    assert {name: value for name, value in env.items() if not name.startswith("NEXJOB_")} == {
        "HOME": account.pw_dir,
        "LOGNAME": account.pw_name,
        "SHELL": "/bin/sh",
    }


def test_the_folder_of_the_nexjob_command_is_on_every_path(rig):
    printed = rig.shell("echo $PATH", env=(("PATH", "/mine"),))
    assert printed == f"/mine:{sysconfig.get_path('scripts')}\n"


def test_a_command_gets_default_signals_its_own_session_and_no_stray_descriptors(make_rig):
    previous = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        rig = make_rig()
        ignored = int(rig.shell(("grep", "SigIgn", "/proc/self/status")).split()[1], 16)
    finally:
        signal.signal(signal.SIGHUP, previous)
    assert ignored & 0x7FFFFFFF == 0  # the C library keeps the next two for itself
    assert rig.shell("ls /proc/$$/fd; true", {"a": 1}).split() == ["0", "1", "2"]
    script = "import json, os; print(json.dumps(os.getsid(0) == os.getpid()))"
    assert json.loads(rig.shell((sys.executable, "-c", script)))


def test_a_background_process_outlives_its_job_but_not_the_executor(rig):
    loop = "until [ -e go ]; do sleep 0.01; done; head -c 200000 /dev/zero && touch wrote; sleep 100"
    pid = int(rig.shell(f"({loop}) & echo $!"))
    (rig.root / "go").touch()
    rig.until((rig.root / "wrote").exists)
    assert is_alive(pid)
    rig.close()
    assert not os.path.exists(f"/proc/{pid}")


def test_output_is_live(rig):
    attempt = rig.start(rig.task(command="echo early; sleep 100"))
    assert rig.first_line(attempt) == "early"
    assert rig.executor.held == 1


def test_untaken_output_is_cut_to_its_head_and_tail(rig):
    command = r"printf 'start\377'; head -c 50000000 /dev/zero; printf end"
    attempt = rig.start(rig.task(command=command, output_limit=1000))
    rig.until(lambda: not rig.executor.held, take=False)
    rig.finish(attempt)
    assert rig.output(attempt) == b"start\xff" + bytes(991) + b"end"
    last = max(stored_output(rig.seen.chunks).items())
    assert last[0] + len(last[1]) == 50_000_009


def test_the_start_of_a_limited_command_is_reported(rig):
    attempt = rig.start(rig.task(command="sleep 100", rated=True))
    assert rig.until(lambda: rig.seen.starts)[0][0] is attempt


def test_hundreds_of_commands_can_be_submitted_to_a_cold_executor(make_rig):
    rig = make_rig(workers=200)
    task = rig.task(command="true", env=(("PADDING", "x" * 20_000),))
    rig.executor.submit([rig.attempt(task) for _ in range(200)])
    rig.until(lambda: not rig.executor.held)
    assert [outcome.kind for outcome in rig.seen.outcomes] == ["succeeded"] * 200


def test_a_command_whose_name_is_too_long_for_a_variable_still_runs(rig):
    arguments = ("true", *["x" * 100] * 1500)
    task = replace(rig.task(command=arguments), name=" ".join(arguments))
    assert rig.run(task).kind == "succeeded"
