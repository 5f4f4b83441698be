"""What holds for the command as a whole."""

import signal
import subprocess
import sys

import pytest

import nexjob_cli
from nexjob_cli import NewJob
from tests.support.project import NEXJOB


def test_the_module_is_the_command_too():
    printed = subprocess.check_output([sys.executable, "-m", "nexjob_cli", "--version"], text=True)
    assert printed == f"nexjob {nexjob_cli.__version__}\n"


def test_help_ends_with_examples_and_is_shown_when_no_command_is_given(here):
    assert "\nExamples:\n  nexjob schedule add " in here.run("schedule", "add", "-h").stdout
    bare = here.run(check=False)
    assert bare.returncode == 2 and "Start jobs:" in bare.stderr


@pytest.mark.parametrize("place", [0, 1, 2])
def test_config_and_db_work_at_any_place(here, place):
    here.write("other.toml", '[jobs.a]\ncommand = "true"\ncron = "@daily"')
    with nexjob_cli.Client(db=here.folder / "other.db") as other:
        other.upsert_schedule("b", "m:job", every="1h")
    words = ["schedule", "ls"]
    words[place:place] = ["-c", "other.toml", "--db", "other.db"]
    assert [schedule["name"] for schedule in here.json(*words)] == ["a", "b"]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["enqeue"], "did you mean 'enqueue'?"),
        (["queue", "list"], "did you mean 'ls'?"),
        (["ls", "--stat", "failed"], "--state"),
        (["show", "latest"], "See `nexjob show --help`"),
        (["show", "9" * 30], "a job id must be"),
        (["ls", "--state", "done"], "must be one of scheduled"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_usage_is_exit_2_with_a_way_forward(refusal, args, message):
    assert message in refusal(*args)


@pytest.mark.parametrize("before", [[], ["ls"], ["ls", "--config"]])
def test_a_url_in_the_wrong_place_is_not_quoted_with_its_password(refusal, before):
    assert "hunter2" not in refusal(*before, "postgresql://ada:hunter2@127.0.0.1/app?password=hunter2")


def test_a_closed_pipe_ends_it_quietly(here):
    here.client.enqueue_many(NewJob("m:job") for _ in range(3000))
    line = f"{NEXJOB} ls --all | head -1; echo ${{PIPESTATUS[0]}}"
    done = subprocess.run(["bash", "-c", line], env=here.env, cwd=here.folder, capture_output=True, text=True)
    assert (done.stdout.splitlines()[1], done.stderr) == ("141", "")


def test_a_full_disk_under_stdout_is_a_message(here):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [NEXJOB, "status"], env=here.env, cwd=here.folder, stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, done.stderr) == (1, b"error: No space left on device\n")


def test_ctrl_c_ends_it_quietly(here):
    waiting = here.start("wait", here.client.enqueue("m:job"))
    waiting.wait_for_log("no daemon.*\n")
    before = waiting.log
    waiting.signal(signal.SIGINT)
    assert (waiting.wait(), waiting.log) == (130, before)


def test_text_that_is_not_ascii_works_in_the_c_locale(here):
    env = {"LANG": "C", "LC_ALL": "C"}
    here.enqueue("m:job", "--tag", "Zoë", "--input", '"山田"', env=env)
    assert here.json("ls", "--tag", "Zoë", env=env)[0]["input"] == "山田"
    assert "Zoë" in here.run("ls", env=env).stdout


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("sche", ["schedule"]),
        ("schedule tr", ["trigger"]),
        ("enqueue ba", ["backup"]),
        ("ls -s f", ["failed"]),
    ],
)
def test_the_shell_completes_commands_jobs_and_states(here, typed, offered):
    here.write("jobs.toml", '[jobs.backup]\ncommand = "true"')
    env = {
        "_NEXJOB_COMPLETE": "complete_bash",
        "COMP_WORDS": f"nexjob {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert here.run(env=env).stdout.split() == offered


@pytest.mark.parametrize(
    "args", [["enqueue", "m:job", "--input", "1", "--tag", "a"], ["ls"]], ids=["enqueue", "ls"]
)
def test_the_quick_commands_load_no_heavy_library(here, args):
    here.client.enqueue("m:job")  # setting a database up may load more
    report = here.run(*args, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in loaded
    assert not loaded & {
        "rich",
        "pydantic",
        "psycopg",
        "psutil",
        "sqlite_utils",
        "croniter",
        "nexjob_cli.daemon",
    }
