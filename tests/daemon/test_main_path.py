"""Enqueue, daemon, ls."""

from datetime import UTC, datetime, timedelta

from nexjob_cli import NewJob
from tests.daemon.helpers import UNTIL_RELEASED, wait_for_jobs
from tests.support.waiting import wait_until


def test_a_plain_function_runs_and_its_result_and_output_are_kept(project):
    project.write("mymod.py", "def job(order):\n    print('packing', order)\n    return {'packed': order}")
    job_id = project.enqueue("mymod:job", "--input", '{"order": 7}', "--tag", "tenant:acme")
    project.client.enqueue("mymod:job", {"order": 8}, tags=["tenant:other"])
    project.burst()
    [job] = project.json("ls", "--tag", "tenant:acme")
    assert (job["id"], job["state"], job["result"]) == (job_id, "succeeded", {"packed": 7})
    assert project.run("logs", job_id).stdout == "packing 7\n"


def test_a_file_with_a_schedule_retries_a_diamond_and_a_closed_window(project):
    opens = datetime.now(UTC) + timedelta(hours=2)
    project.write(
        "jobs.toml",
        f"""
        timezone = "UTC"
        [jobs]
        tick = {{ command = "echo $NEXJOB_SCHEDULED_FOR", every = "1s", timezone = "Asia/Tokyo" }}
        flaky = {{ command = "test $NEXJOB_ATTEMPT = 3", retries = 2, backoff = {{ initial = 0.1 }} }}
        top = {{ command = "echo top >> order" }}
        left = {{ command = "echo side >> order", depends_on = "top" }}
        right = {{ command = "echo side >> order", depends_on = "top" }}
        bottom = {{ command = "echo bottom >> order", depends_on = ["left", "right"] }}
        night = {{ command = "true", window = {{ start = "{opens:%H}:00", end = "{opens:%H}:30" }} }}
        """,
    )
    client = project.client
    night, flaky, bottom = map(client.enqueue, ("night", "flaky", "bottom"))
    project.daemon()
    project.wait_for(flaky, "succeeded")
    project.wait_for(bottom, "succeeded")
    assert [each.outcome for each in client.attempts(flaky)] == ["failed", "failed", "succeeded"]
    assert project.read("order").split() == ["top", "side", "side", "bottom"]
    assert client.get(night).state == "queued"
    assert f"opens at {opens:%H}:00" in client.get(night).reason
    tick = wait_for_jobs(project, name="tick", state="succeeded")[0]
    told = datetime.fromisoformat(client.output(tick.id).decode().strip())
    assert (told, told.utcoffset()) == (tick.scheduled_for, timedelta(hours=9))
    assert tick.started_at >= tick.scheduled_for


def test_five_thousand_short_jobs_do_not_wait_for_a_slow_one(project):
    project.write(
        "work.py",
        """
        import os, time
        def job(n):
            while n == 2500 and not os.path.exists("release"):
                time.sleep(0.02)
        """,
    )
    slow = project.client.enqueue_many([NewJob("work:job", {"n": n}) for n in range(5001)])[2500]
    project.daemon("--workers", 3)
    wait_until(lambda: project.client.counts()["succeeded"] == 5000, timeout=60, interval=0.1)
    assert project.client.get(slow).state == "running"
    project.write("release", "")
    project.wait_for(slow, "succeeded")


def test_priorities_live_output_and_timeouts(project):
    client = project.client
    for name, priority in (("low", -1), ("first", 0), ("second", 0), ("high", 5)):
        client.enqueue(shell=f"echo {name} >> order", priority=priority, cwd=str(project.folder))
    live = client.enqueue(shell=f"echo early; {UNTIL_RELEASED}", priority=-2, cwd=str(project.folder))
    project.daemon("--workers", 1)
    wait_until(lambda: client.output(live) == b"early\n")
    assert project.read("order").split() == ["high", "first", "second", "low"]
    follower = project.start("logs", live, "-f")
    wait_until(lambda: follower.stdout == "early\n")
    project.write("release", "")
    assert follower.wait() == 0
    hung = project.wait_for(client.enqueue(shell="sleep 100", timeout=0.2), "failed")
    assert "timed out" in hung.error
