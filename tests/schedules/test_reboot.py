import socket

import pytest

from nexjob_cli.store import nodes
from tests.schedules.rig import job

AT_BOOT = job(cron="@reboot")


@pytest.fixture
def reboot(monkeypatch):
    return lambda boot: monkeypatch.setattr(nodes, "this_boot", lambda: boot)


def test_it_runs_once_in_each_boot_but_not_in_the_one_that_added_it(rig, reboot):
    rig.start(AT_BOOT).stop()
    rig.start().stop()
    assert rig.jobs() == []
    reboot("second")
    node = rig.start()
    node.reload(AT_BOOT + job("other", None))
    rig.start().stop()
    node.stop()
    assert len(rig.jobs()) == 1
    reboot("third")
    rig.start()
    assert len(rig.jobs()) == 2


def test_one_that_is_put_back_in_a_later_boot_is_new_again(rig, reboot):
    node = rig.start(AT_BOOT)
    node.reload(job("other", None))
    node.stop()
    reboot("second")
    rig.start().reload(AT_BOOT)
    assert rig.jobs() == []


def test_a_paused_one_lets_that_boot_go_by(rig, reboot):
    rig.start(AT_BOOT).stop()
    rig.client.pause_schedule("job")
    reboot("second")
    rig.start().stop()
    rig.client.resume_schedule("job")
    rig.start()
    assert rig.jobs() == []


def test_it_runs_only_on_the_host_that_booted(rig, reboot, monkeypatch):
    def start_on(host):
        monkeypatch.setattr(socket, "gethostname", lambda: host)
        return rig.start()

    rig.write(AT_BOOT)
    start_on("north").stop()
    reboot("second")
    rig.client.pause_queue("default")
    south, north = start_on("south"), start_on("north")
    rig.client.resume_queue("default")
    south.tick()
    north.tick()
    assert (len(south.running), len(north.running)) == (0, 1)
