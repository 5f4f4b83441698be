import signal

from tests.daemon.helpers import UNTIL_RELEASED, wait_for_jobs
from tests.support.waiting import wait_until


def test_term_lets_a_job_finish_starts_no_other_and_a_second_signal_interrupts_the_rest(project):
    project.write(
        "jobs.toml",
        f"""
        workers = 2
        [jobs]
        short = {{ command = "{UNTIL_RELEASED}" }}
        long = {{ command = "sleep 100", retries = 1 }}
        """,
    )
    short, long, behind = map(project.client.enqueue, ("short", "long", "short"))
    daemon = project.daemon()
    project.wait_for(long, "running")
    daemon.signal(signal.SIGTERM)
    daemon.wait_for_log("stopping")
    project.write("release", "")
    project.wait_for(short, "succeeded")
    assert daemon.stop() == 0
    assert [project.client.get(each).state for each in (long, behind)] == ["queued", "queued"]
    assert [each.outcome for each in project.client.attempts(long)] == ["interrupted"]
    assert project.client.attempts(behind) == []


def test_after_kill_9_a_job_runs_again_and_a_scheduled_run_is_interrupted_without_blocking_the_next(project):
    project.write(
        "jobs.toml",
        f"""
        [jobs]
        again = {{ command = "echo $NEXJOB_ATTEMPT >> attempts; {UNTIL_RELEASED}", retries = 1 }}
        tick = {{ command = "touch ticked; {UNTIL_RELEASED}", every = "1s" }}
        """,
    )
    again = project.client.enqueue("again")
    daemon = project.daemon()
    wait_until(lambda: project.read("attempts") and (project.folder / "ticked").exists())
    [cut_short] = wait_for_jobs(project, name="tick", state="running")
    daemon.kill()
    acknowledged = project.client.enqueue(shell="true")
    project.daemon()
    wait_until(lambda: project.read("attempts") == "1\n2\n")
    project.write("release", "")
    project.wait_for(cut_short.id, "failed")
    assert [each.outcome for each in project.client.attempts(cut_short.id)] == ["interrupted"]
    project.wait_for(again, "succeeded")
    project.wait_for(acknowledged, "succeeded")
    wait_for_jobs(project, name="tick", state="succeeded")
