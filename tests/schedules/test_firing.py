"""Each occurrence is enqueued exactly once, and never early."""

import threading
from datetime import timedelta

from tests.schedules.rig import job


def test_a_new_schedule_waits_for_its_next_occurrence_and_is_never_early(rig):
    node = rig.start(job())
    rig.advance(29.999)
    node.tick()
    assert rig.runs() == []
    rig.advance(0.001)
    node.tick()
    node.tick()
    assert rig.runs() == ["12:01 running"]


def test_three_nodes_with_one_host_name_enqueue_each_occurrence_once(rig):
    names = [f"job{n}" for n in range(20)]
    rig.write("".join(job(name, overlap="allow") for name in names))
    nodes = [rig.start() for _ in range(3)]
    for _ in range(5):
        rig.advance("1m")
        threads = [threading.Thread(target=node.tick) for node in nodes]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    found = sorted((each.name, each.scheduled_for.minute) for each in rig.jobs())
    assert found == sorted((name, minute) for name in names for minute in range(1, 6))


def test_an_edit_a_reload_and_a_restart_in_one_period_add_no_run_lose_none_and_keep_the_jitter(rig):
    hourly = {"cron": "0 * * * *", "jitter": "50m"}
    node = rig.start(job(**hourly))
    due = rig.client.schedules()[0].next_run
    assert (due.hour, due.minute < 50) == (13, True)
    rig.advance("59m30s")  # the occurrence has come, and its jitter has not passed
    node.reload(job(**hourly, command="edited", overlap="queue"))
    node.stop()
    node = rig.start()
    assert (rig.runs(), rig.client.schedules()[0].next_run) == ([], due)
    rig.advance((due - rig.client.now()) / timedelta(seconds=1))
    node.tick()
    node.reload(job(**hourly))
    node.stop()
    rig.start()
    assert rig.runs() == ["13:00 succeeded"]


def test_a_changed_expression_applies_from_now_on(rig):
    node = rig.start(job(cron="0 3 * * *"))
    node.reload(job(cron="0,2 * * * *"))
    rig.run_for(2, node)
    assert rig.runs() == ["12:02 running"]


def test_a_disabled_schedule_never_fires_and_makes_nothing_up_once_enabled(rig):
    node = rig.start(job(enabled=False, misfire="all"))
    rig.run_for(2, node)
    node.reload(job(misfire="all"))
    assert rig.runs() == []
    rig.run_for(1, node)
    assert rig.runs() == ["12:03 running"]


def test_a_scheduled_job_starts_its_whole_workflow_with_one_scheduled_for(rig):
    node = rig.start(job("dump", None) + job(depends_on=["dump"]) + job("tell", None, depends_on=["job"]))
    rig.run_for(1, node)
    assert [rig.runs(name) for name in ("dump", "job", "tell")] == [
        ["12:01 running"],
        ["12:01 waiting"],
        ["12:01 waiting"],
    ]
    assert len({each.batch for each in rig.jobs()}) == 1


def test_a_fixed_time_that_the_clocks_repeat_runs_once(rig):
    rig.advance(timedelta(days=292, hours=12, minutes=28, seconds=30))  # 02:29 on the night they go back
    node = rig.start(job(cron="30 2 * * *", timezone="Europe/Berlin"))
    for _ in range(3):
        rig.advance("31m")
        node.finish()
    assert [each.scheduled_for.timestamp() % 86400 for each in rig.jobs()] == [30 * 60]
