"""Two versions of one jobs file, live at once."""

import pytest

from nexjob_cli import config
from nexjob_cli.model.errors import InputError
from tests.schedules.rig import job


def crons(rig):
    return {each.name: each.cron for each in rig.client.schedules()}


def test_the_newest_file_wins_while_a_node_has_it_even_if_an_old_node_starts_later(rig):
    old_file = config.load(rig.write(job(cron="1 * * * *") + job("dropped")))
    new = rig.start(job(cron="2 * * * *") + job("added"))
    old = rig.start_with(old_file)
    assert crons(rig) == {"added": "* * * * *", "dropped": "* * * * *", "job": "2 * * * *"}
    assert [node.outdated for node in rig.client.nodes()] == [False, True]
    rig.run_for(1, old)
    assert [attempt.task.name for attempt in old.running] == ["dropped"]
    assert (rig.runs("added"), rig.runs()) == (["12:01 queued"], [])
    new.stop()
    old.look_around()
    assert crons(rig) == {"dropped": "* * * * *", "job": "1 * * * *"}


def test_a_schedule_stops_with_its_last_node_and_keeps_its_place_and_its_pause(rig):
    both = job() + job("paused")
    old = rig.start(both)
    rig.client.pause_schedule("paused")
    new = rig.start(job("other", None))
    old.stop()
    new.look_around()
    rig.run_for(2, new)
    assert (crons(rig), rig.jobs()) == ({}, [])
    new.reload(both)
    assert (rig.runs(), rig.runs("paused")) == (["12:02 running"], [])


def test_nodes_that_differ_only_in_a_command_disagree(rig):
    rig.start(job(command="old"))
    rig.start(job(command="new"))
    [warning] = rig.client.status().warnings
    assert "disagrees" in warning


def test_another_file_of_the_same_app_on_this_host_is_refused(rig):
    rig.start(job())
    with pytest.raises(InputError, match="set `app`"):
        rig.start(path=rig.write(job("theirs"), "other.toml"))
    rig.start(path=rig.write('app = "other"\n' + job("theirs"), "other.toml"))
    assert set(crons(rig)) == {"job", "theirs"}
