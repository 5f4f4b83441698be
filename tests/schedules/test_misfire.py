"""Occurrences that fell due while no daemon was there."""

import pytest

from tests.schedules.rig import job


def restart_after(rig, text, downtime):
    rig.start(text).stop()
    rig.advance(downtime)
    return rig.start()


def test_by_default_one_run_makes_up_for_all(rig):
    restart_after(rig, job(cron="0 * * * *"), "5h30m")
    assert rig.runs() == ["17:00 running"]


@pytest.mark.parametrize(("downtime", "runs"), [("2h4m", ["14:00 running"]), ("2h5m", [])])
def test_skip_makes_one_up_only_if_it_is_under_five_minutes_late(rig, downtime, runs):
    restart_after(rig, job(cron="0 * * * *", misfire="skip"), downtime)
    assert rig.runs() == runs
    assert rig.client.schedules()[0].next_run.hour == 15


@pytest.mark.parametrize("overlap", ["skip", "allow"])
def test_all_runs_them_one_after_another_whatever_overlap_says(rig, overlap):
    node = restart_after(rig, job(misfire="all", overlap=overlap), "3m")
    node.finish("failed")
    assert rig.runs() == ["12:01 failed", "12:02 running", "12:03 waiting"]


def test_replace_spares_a_catch_up(rig):
    node = restart_after(rig, job(misfire="all", overlap="replace"), "3m")
    rig.run_for(1, node)
    assert node.told_to_stop == {}
    node.finish()
    assert rig.runs() == ["12:01 succeeded", "12:02 running", "12:03 cancelled", "12:04 waiting"]


def test_all_means_the_latest_thousand(rig):
    restart_after(rig, job(misfire="all"), "400d")
    runs = rig.runs()
    assert (len(runs), runs[0], runs[-1]) == (1000, "19:21 running", "12:00 waiting")


def test_waking_from_a_suspend_makes_one_run_and_no_skips(rig):
    node = rig.start(job(cron=None, every="5s"))
    rig.advance("8h")
    node.tick()
    assert rig.runs() == ["20:00 running"]


def test_a_deadline_counts_from_when_the_missed_run_was_due(rig):
    late = job(cron="0 13 * * *", deadline="1h") + job("patient", "0 13 * * *", deadline="3h")
    restart_after(rig, late, "3h")
    assert (rig.runs(), rig.runs("patient")) == (["13:00 expired"], ["13:00 running"])
