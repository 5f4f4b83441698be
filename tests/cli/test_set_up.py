import json
import os
import stat
import tomllib
from pathlib import Path

JOBS = """
    [jobs.dump]
    command = "true"
    cron = "30 2 * * *"
    retries = 2
    [jobs.upload]
    command = "false"
    depends_on = ["dump"]
"""


def test_init_writes_what_passes_check_and_never_overwrites(here, refusal):
    assert "nexjob enqueue hello" in here.run("init").stderr
    assert here.json("check")["warnings"] == []
    assert "exists already" in refusal("init")


def test_check_explains_each_job_and_creates_no_database(here):
    here.write("jobs.toml", JOBS)
    _, dump, upload = here.run("check").stdout.splitlines()
    assert "at 02:30 every day" in dump and "T02:30:00" in dump and " 2 " in dump
    assert "after dump" in upload
    assert not Path(here.db).exists()


def test_check_adds_last_results_from_the_database(project):
    project.write("jobs.toml", JOBS)
    project.client.enqueue("dump")
    project.burst()
    dump, upload = project.json("check")["jobs"]
    assert (dump["last_state"], upload["last_state"]) == ("succeeded", "failed")
    assert dump["usual_duration"] > 0


def test_check_only_warns_of_this_machine_and_of_a_database_that_does_not_answer(here):
    here.write("jobs.toml", '[jobs.a]\ncommand = ["no-such-program"]')
    done = here.run("check", "--db", here.write("junk.db", "not a database" * 100))
    assert "warning: jobs.a: the program no-such-program is missing" in done.stderr
    assert "warning: last results are not shown" in done.stderr


def test_check_lists_every_error_at_once(here, refusal):
    assert "nexjob init" in refusal("check")
    here.write("jobs.toml", '[jobs.a]\ncommand = "true"\nretrys = 1\ncron = "61 * * * *"')
    assert [line[:7] for line in refusal("check").splitlines()] == ["error: "] * 2


def test_check_fails_for_what_would_stop_a_daemon(here):
    here.write("jobs.toml", 'database = "${NO_DB}"\n[jobs.a]\ncommand = "true"\nnotify = ["${NO_URL}"]')
    done = here.run("check", check=False, env={"NEXJOB_DB": ""})
    assert done.returncode == 2 and "NO_URL" in done.stderr and "NO_DB" in done.stderr


def test_check_prints_the_schema(here):
    assert "jobs" in json.loads(here.run("check", "--schema").stdout)["properties"]


def test_a_crontab_on_stdin_becomes_utf_8_toml_with_the_steps_apart(here):
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = here.run("import-crontab", "--user", "ada", input="@daily echo café\n", env=ascii_only)
    assert [job["command"] for job in tomllib.loads(done.stdout)["jobs"].values()] == ["echo café"]
    assert "Imported 1 job." in done.stderr and "1. Save the jobs" in done.stderr


def test_an_import_writes_a_private_file_and_never_overwrites(here, refusal):
    here.write("tab", "@daily nobody true\n")
    here.run("import-crontab", "tab", "--system", "-o", "out.toml")
    assert stat.S_IMODE((here.folder / "out.toml").stat().st_mode) == 0o600
    here.write("out.toml", "mine")
    assert "exists already" in refusal("import-crontab", "tab", "--system", "-o", "out.toml")
    assert here.read("out.toml") == "mine"


def test_only_root_must_say_whose_a_crontab_is(here):
    done = here.run("import-crontab", input="@daily true\n", check=False)
    assert (done.returncode, "--user NAME" in done.stderr) == ((2, True) if os.geteuid() == 0 else (0, False))


def test_an_endless_crontab_is_refused_by_its_size(refusal):
    assert "10 MiB" in refusal("import-crontab", "--system", "/dev/zero")
