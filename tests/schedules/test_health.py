"""What `schedule ls` shows, and what makes `status --check` fail."""

from tests.schedules.rig import job


def test_a_schedule_shows_its_next_run_last_result_and_history(rig):
    node = rig.start(job())
    for kind in ("succeeded", "failed"):
        rig.run_for(1, node)
        node.finish(kind)
    rig.run_for(2, node)
    [shown] = rig.client.schedules()
    assert (shown.description, shown.next_run.minute) == ("every minute", 5)
    assert rig.client.next_runs("job", count=1) == [shown.next_run]
    assert (shown.last_state, shown.last_run.minute, shown.last_success.minute) == ("failed", 2, 1)
    assert [run.state for run in shown.runs] == ["skipped", "running", "failed", "succeeded"]


def test_a_failed_step_fails_the_schedule_until_it_is_requeued_and_succeeds(rig):
    node = rig.start(job("dump", None) + job(depends_on=["dump"]))
    rig.run_for(1, node)
    node.finish("failed")
    [dump] = rig.jobs("dump")
    [problem] = rig.client.status().problems
    assert f"'job' failed: see `nexjob show {dump.id}`" in problem
    rig.client.requeue(dump.id)
    for _ in range(3):
        node.finish()
    assert rig.client.status().problems == []


def test_a_long_workflow_that_is_running_does_not_hide_the_failure_before_it(rig):
    steps = "".join(job(f"step{n}", None, depends_on=["job"]) for n in range(12))
    node = rig.start(job() + steps)
    rig.run_for(1, node)
    node.finish("failed")
    rig.run_for(1, node)
    assert rig.client.schedules()[0].last_state == "failed"


def test_no_daemon_an_overdue_schedule_and_unserved_jobs_are_each_a_problem(rig):
    node = rig.start(job())
    assert rig.client.status().problems == []
    rig.client.enqueue(shell="true", queue="elsewhere")
    node.stop()
    rig.advance("2m")
    no_daemon, unserved, overdue = rig.client.status().problems
    assert "no daemon" in no_daemon and "elsewhere" in unserved and "'job' is overdue" in overdue
