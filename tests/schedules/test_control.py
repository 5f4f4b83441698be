"""Schedules added at run time, pauses, triggers and backfills."""

from contextlib import closing

import pytest

from nexjob_cli import Client, config
from nexjob_cli.model.errors import InputError, NotFoundError
from nexjob_cli.model.timing import Timing
from nexjob_cli.store import schedules
from nexjob_cli.store.connect import connect
from tests.schedules.rig import job


def test_a_run_time_schedule_outlives_reloads_and_restarts_until_it_is_removed(rig):
    node = rig.start(job("task", None))
    assert rig.client.upsert_schedule("often", "task", {"n": 1}, cron="* * * * *", tags=["a"], timezone="UTC")
    node.reload(job("task", None, command="edited"))
    node.stop()
    node = rig.start()
    rig.run_for(1, node)
    assert not rig.client.upsert_schedule("often", "task", {"n": 2}, every="1m", overlap="allow")
    rig.run_for(1, node)
    assert rig.client.remove_schedule("often")
    rig.run_for(1, node)
    assert [(each.schedule, each.input, each.tags) for each in rig.jobs()] == [
        ("often", {"n": 1}, ["a"]),
        ("often", {"n": 2}, []),
    ]
    assert not rig.client.remove_schedule("often")


def test_a_daemon_with_no_file_fires_run_time_schedules_and_leaves_declared_ones_alone(rig):
    rig.start(job()).stop()
    rig.client.upsert_schedule("often", shell="date", every="1m")
    rig.run_for(1, rig.start_with(config.load(None)))
    assert [each.schedule for each in rig.jobs()] == ["often"]
    assert [each.name for each in rig.client.schedules()] == ["job", "often"]


def test_a_schedule_in_a_zone_that_the_node_lacks_holds_up_no_other(rig, caplog):
    node = rig.start(job())
    with closing(connect(rig.project.db)) as db, db.write():
        schedules.upsert(db, "", "alien", Timing("UTC", "* * * * *"), '{"shell": "true"}')
        db.execute("UPDATE schedule SET timing = replace(timing, 'UTC', 'Mars/Gale') WHERE name = 'alien'")
    rig.run_for(1, node)
    assert [each.schedule for each in rig.jobs()] == ["job"]
    assert "'alien' is overdue" in caplog.text


def test_a_declared_schedule_is_changed_only_in_its_file(rig):
    rig.start(job())
    with pytest.raises(InputError, match="declared in the jobs file"):
        rig.client.upsert_schedule("job", shell="true", every="1s")
    with pytest.raises(InputError, match="declared in the jobs file"):
        rig.client.remove_schedule("job")
    with pytest.raises(NotFoundError, match=r"(?i)did you mean"):
        rig.client.pause_schedule("jobb")


def test_a_pause_survives_reloads_and_restarts_and_what_fell_within_it_is_not_made_up(rig):
    node = rig.start(job(misfire="all"))
    assert rig.client.pause_schedule("job")
    node.reload(job(cron="*/2 * * * *", misfire="all"))
    node.stop()
    node = rig.start()
    rig.run_for(3, node)
    assert rig.client.resume_schedule("job")
    rig.run_for(1, node)
    assert rig.runs() == ["12:04 running"]


def test_a_schedule_can_be_seen_and_paused_before_any_daemon_has_read_it(rig):
    rig.start(path=rig.write('app = "other"\n' + job("theirs"), "other.toml"))
    with Client(db=rig.project.db, config=rig.write(job())) as client:
        assert [each.name for each in client.schedules()] == ["job", "theirs"]
        assert client.pause_schedule("job")
    rig.run_for(1, rig.start())
    assert rig.runs() == []


def test_a_trigger_runs_it_now_and_leaves_the_cadence_alone(rig):
    node = rig.start(job())
    triggered = rig.client.trigger_schedule("job")
    node.tick()
    node.finish()
    rig.run_for(1, node)
    assert (rig.jobs()[0].id, rig.runs()) == (triggered, ["12:00 succeeded", "12:01 running"])


def test_a_backfill_runs_past_occurrences_in_order_with_fresh_deadlines(rig):
    node = rig.start(job(cron="0 * * * *", deadline="10m"))
    ids = rig.client.backfill_schedule("job", "2030-01-06T07:00", "2030-01-06T09:00")
    node.tick()
    node.finish("failed")
    assert ids == [each.id for each in rig.jobs()]
    assert rig.runs() == ["07:00 failed", "08:00 running", "09:00 waiting"]
    with pytest.raises(InputError, match="only past occurrences"):
        rig.client.trigger_schedule("job", at="2030-02-01T00:00")


def test_a_schedule_still_calls_its_function_once_two_jobs_declare_that(rig):
    node = rig.start("")
    rig.client.upsert_schedule("often", "m:f", every="1m")
    node.reload('jobs.a.entrypoint = "m:f"\njobs.b.entrypoint = "m:f"')
    rig.run_for(1, node)
    assert [attempt.task.launch.entrypoint for attempt in node.running] == ["m:f"]


def test_a_fixed_rate_in_a_zone_that_the_node_lacks_is_put_off_too(rig, caplog):
    node = rig.start("")
    with closing(connect(rig.project.db)) as db, db.write():
        schedules.upsert(db, "", "alien", Timing("Mars/Gale", every=60), '{"shell": "true"}')
    rig.run_for(1, node)
    assert rig.jobs() == []
    assert "'alien' is overdue" in caplog.text


def test_a_schedule_refuses_a_deadline_after_which_every_run_would_expire(rig):
    with pytest.raises(InputError, match="fixed deadline"):
        rig.client.upsert_schedule("often", shell="true", every="1m", deadline="2030-02-01T00:00")
