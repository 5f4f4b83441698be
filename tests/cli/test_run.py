import json
import signal
from pathlib import Path

from tests.support.project import NEXJOB
from tests.support.waiting import wait_until


def test_a_declared_job_runs_alone_with_its_settings_and_no_database(here):
    here.write("sub/marker", "")
    here.write(
        "jobs.toml",
        f"""
        [jobs.before]
        command = "echo before"
        [jobs.look]
        command = 'ls; echo "$COLOUR $NEXJOB_JOB_ID $(cat)"; {NEXJOB} progress 50 half'
        cwd = "sub"
        env = {{ COLOUR = "red" }}
        input = 7
        depends_on = ["before"]
        """,
    )
    assert here.run("run", "look").stdout == "marker\nred 0 7\nprogress: 50% half\n"
    assert not Path(here.db).exists()


def test_the_result_follows_the_output_on_a_line_of_its_own(here):
    here.write(
        "m.py", "def job(ctx, n):\n    print('working', end='')\n    return [n, ctx.context, ctx.tags]\n"
    )
    done = here.run("run", "m:job", "--input", '{"n": 1}', "--context", "k=v", "--tag", "a")
    assert done.stdout == 'working\n[1, {"k": "v"}, ["a"]]\n'


def test_a_failure_is_exit_1_with_its_error(here):
    done = here.run("run", "--shell", "echo oops; exit 3", "--json", check=False)
    outcome = json.loads(done.stdout)
    assert (done.returncode, done.stderr, outcome["state"], outcome["exit_code"]) == (
        1,
        "oops\n",
        "failed",
        3,
    )
    missing = here.run("run", "nowhere:job", check=False)
    assert missing.returncode == 1 and "nowhere" in missing.stderr


def test_what_a_daemon_would_refuse_is_refused(here, refusal):
    here.write("jobs.toml", "only_declared = true")
    assert "a daemon would not run this" in refusal("run", "--shell", "true")


def test_ctrl_c_cancels_the_job(here):
    running = here.start("run", "--shell", "echo started; sleep 60")
    wait_until(lambda: running.stdout)
    running.signal(signal.SIGINT)
    assert running.wait() == 1 and running.log.startswith("cancelled")


def test_a_missing_interpreter_is_refused_before_anything_starts(refusal):
    assert "--python nowhere/python is missing" in refusal("daemon", "--python", "nowhere/python")
