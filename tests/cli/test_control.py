import pytest

from tests.support.project import NEXJOB
from tests.support.waiting import wait_until


def test_cancel_says_what_changed_and_fails_for_what_did_not(project):
    parent = project.client.enqueue("m:job")
    project.client.enqueue("m:job", after=[parent])
    done = project.run("cancel", parent, 9, check=False)
    assert (done.returncode, done.stdout) == (1, "1\n")
    assert done.stderr.splitlines() == [
        "Cancelled job 1, and downstream job 2.",
        "error: cannot cancel job 9: there is no such job",
    ]


def test_a_dry_run_changes_nothing(here):
    job_id = here.client.enqueue("m:job", tags=["a"])
    assert here.run("cancel", "--tag", "a", "--dry-run").stderr == "Would cancel job 1.\n"
    assert here.client.get(job_id).state == "queued"


@pytest.mark.parametrize("command", ["cancel", "requeue", "run-now", "rm"])
def test_an_action_needs_ids_or_filters(refusal, command):
    assert "say which jobs" in refusal(command)


def test_a_filter_that_matches_nothing_is_no_failure(here):
    assert "No job to remove matches" in here.run("rm", "--state", "failed").stderr


def test_a_job_is_hurried_requeued_and_removed(here):
    job_id = here.client.enqueue(shell="false", delay="1h")
    assert here.json("run-now", job_id)["changed"] == [job_id]
    here.burst()
    copy = int(here.run("requeue", job_id).stdout)
    assert here.client.get(copy).requeued_from == job_id
    here.run("rm", "--state", "failed")
    assert here.client.get(job_id) is None


def test_a_queue_is_paused_listed_and_resumed(here):
    here.client.enqueue("m:job", queue="mail")
    here.run("queue", "pause", "mail")
    assert here.run("queue", "ls").stdout.splitlines()[-1].endswith("paused")
    here.run("queue", "resume", "mail")
    assert [(queue["name"], queue["paused"]) for queue in here.json("queue", "ls")] == [("mail", False)]


def test_pausing_an_unknown_queue_warns_of_a_slip(here):
    here.client.enqueue("m:job", queue="reports")
    assert "did you mean 'reports'?" in here.run("queue", "pause", "report").stderr


def test_progress_from_a_command_job_shows_while_it_runs(here):
    assert (
        here.run("progress", 5, env={"NEXJOB_JOB_ID": "1", "NEXJOB_ATTEMPT": "1"}, check=False).returncode
        == 1
    )
    job_id = here.client.enqueue(shell=f"{NEXJOB} progress 40% copying photos && sleep 60")
    here.daemon()
    wait_until(lambda: here.client.get(job_id).progress)
    assert "40% copying photos" in here.run("ls").stdout


def test_progress_needs_a_job_and_a_percentage(refusal):
    assert "only inside a job" in refusal("progress", 5)
    assert "from 0 to 100" in refusal("progress", "nan", env={"NEXJOB_JOB_ID": "0", "NEXJOB_ATTEMPT": "1"})
