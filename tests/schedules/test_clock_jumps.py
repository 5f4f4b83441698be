import pytest

from tests.schedules.rig import job


@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_went_far_ahead_and_back_does_not_silence_a_schedule_or_hide_its_failures(rig, restart):
    node = rig.start(job())
    rig.advance("3650d")
    node.tick()
    node.finish()
    if restart:
        node.stop()
    rig.advance("3650d", back=True)
    node = rig.start() if restart else node
    node.tick()
    rig.run_for(1, node)
    node.finish("failed")
    assert rig.runs() == ["12:00 succeeded", "12:01 failed"]
    assert rig.client.schedules()[0].last_state == "failed"


def test_a_clock_that_is_set_back_repeats_no_occurrence(rig):
    node = rig.start(job(overlap="allow"))
    rig.run_for(2, node)
    rig.advance("2m", back=True)
    node.tick()
    rig.run_for(3, node)
    assert rig.runs() == ["12:01 running", "12:02 running", "12:03 running"]
