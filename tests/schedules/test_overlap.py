from tests.schedules.rig import job


def test_by_default_an_occurrence_is_skipped_while_the_last_run_goes_on(rig):
    node = rig.start(job())
    rig.run_for(2, node)
    node.finish()
    rig.run_for(1, node)
    assert rig.runs() == ["12:01 succeeded", "12:02 skipped", "12:03 running"]
    first, skipped, _ = rig.jobs()
    assert f"job {first.id}, was still unfinished" in skipped.reason


def test_the_last_run_includes_its_retries_and_the_rest_of_its_batch(rig):
    step = job("step", None, depends_on=["job"], retries=1) + 'backoff = { initial = "1h" }'
    node = rig.start(job() + step)
    rig.run_for(1, node)
    node.finish()
    node.finish("failed")
    rig.run_for(1, node)
    assert (rig.runs(), rig.runs("step")) == (["12:01 succeeded", "12:02 skipped"], ["12:01 retrying"])


def test_allow_runs_them_side_by_side(rig):
    node = rig.start(job(overlap="allow"))
    rig.run_for(2, node)
    assert rig.runs() == ["12:01 running", "12:02 running"]


def test_queue_runs_them_in_turn_whatever_became_of_the_last(rig):
    node = rig.start(job(overlap="queue"))
    rig.run_for(3, node)
    assert rig.runs() == ["12:01 running", "12:02 waiting", "12:03 waiting"]
    node.finish("failed")
    assert rig.runs() == ["12:01 failed", "12:02 running", "12:03 waiting"]


def test_cancelling_a_run_in_mid_queue_does_not_start_the_next_beside_the_running_one(rig):
    node = rig.start(job(overlap="queue"))
    rig.run_for(3, node)
    rig.client.cancel(rig.jobs()[1].id)
    node.tick()
    assert rig.runs() == ["12:01 running", "12:02 cancelled", "12:03 waiting"]


def test_replace_starts_the_new_run_once_the_old_one_is_gone(rig):
    node = rig.start(job(overlap="replace"))
    rig.run_for(3, node)
    assert rig.runs() == ["12:01 running", "12:02 cancelled", "12:03 waiting"]
    assert list(node.told_to_stop) == [rig.jobs()[0].id]
    node.finish("cancelled")
    assert rig.runs() == ["12:01 cancelled", "12:02 cancelled", "12:03 running"]
    assert "replaced" in rig.jobs()[0].reason


def test_three_skips_in_a_row_alert_once_and_the_end_of_the_hung_run_is_a_recovery(rig):
    node = rig.start(job(notify="ops", notify_after=5, on_failure="page") + job("page", None))
    rig.run_for(3, node)
    assert rig.alerts() == []
    rig.run_for(3, node)
    [alert] = rig.alerts()
    assert alert["title"].startswith("job keeps being skipped on ")
    assert [each.input["state"] for each in rig.jobs("page")] == ["skipped"]
    node.finish()
    assert [each["event"] for each in rig.alerts()] == ["failure", "recovery"]


def test_a_daemon_that_was_held_up_does_not_take_the_job_for_hung(rig):
    node = rig.start(job(cron=None, every="1s", notify="ops"))
    rig.advance("6s")
    node.tick()
    assert [each.state for each in rig.jobs()] == ["running", *["skipped"] * 5]


def test_cancelling_runs_in_the_middle_of_a_backfill_keeps_the_rest_in_turn(rig):
    node = rig.start(job(cron="0 * * * *"))
    ids = rig.client.backfill_schedule("job", "2030-01-06T06:00", "2030-01-06T10:00")
    node.tick()
    rig.client.cancel_many(ids=ids[1:3])
    node.tick()
    assert [each.state for each in rig.jobs()] == ["running", "cancelled", "cancelled", "waiting", "waiting"]
    assert f"parent {ids[0]} is unfinished" in rig.client.get(ids[3]).reason
    node.finish()
    assert rig.runs()[3:] == ["09:00 running", "10:00 waiting"]


def test_a_cancelled_workflow_in_a_catch_up_hands_its_turn_on(rig):
    rig.start(job(misfire="all") + job("step", None, depends_on=["job"])).stop()
    rig.advance("3m")
    node = rig.start()
    rig.client.cancel(rig.jobs("job")[1].id)
    node.finish()
    assert rig.runs() == ["12:01 succeeded", "12:02 cancelled", "12:03 waiting"]
    node.finish()
    assert rig.runs()[2] == "12:03 running"
