"""The notify protocol over a real socket, and logs for the journal and for collectors."""

import json
import os
import signal
import socket
import subprocess

import pytest

from tests.daemon.helpers import UNTIL_RELEASED, output_of
from tests.support.project import NEXJOB


@pytest.fixture
def manager(tmp_path_factory):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path_factory.mktemp("s") / "notify"))
        manager.settimeout(20)
        yield manager


def hear(manager, key):
    """The next message that has this key."""
    while True:
        message = dict(line.split("=", 1) for line in manager.recv(4096).decode().splitlines())
        if key in message:
            return message


def test_it_reports_readiness_the_watchdog_reloads_and_draining(sqlite_project, manager):
    project = sqlite_project
    path = project.write("jobs.toml", f'[jobs.slow]\ncommand = "env; {UNTIL_RELEASED}"')
    slow = project.client.enqueue("slow")
    daemon = project.daemon(
        env={"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "600000"}, ready=False
    )
    assert "10 workers" in hear(manager, "READY")["STATUS"]
    assert hear(manager, "WATCHDOG") == hear(manager, "WATCHDOG") == {"WATCHDOG": "1"}
    for text in ("workers = 3", "not TOML"):  # `systemctl reload` waits for READY either way
        path.write_text(text)
        daemon.signal(signal.SIGHUP)
        assert hear(manager, "RELOADING")["MONOTONIC_USEC"].isdigit()
        assert "3 workers" in hear(manager, "READY")["STATUS"]
    project.wait_for(slow, "running")
    daemon.signal(signal.SIGTERM)
    assert int(hear(manager, "STOPPING")["EXTEND_TIMEOUT_USEC"]) > 30_000_000
    hear(manager, "WATCHDOG")
    project.write("release", "")
    assert daemon.wait() == 0
    env = output_of(project, slow)
    assert "NOTIFY_SOCKET" not in env and "WATCHDOG_" not in env


def test_journal_lines_have_a_level_and_no_time(sqlite_project):
    project = sqlite_project
    project.client.enqueue(shell="true\nexit 3")
    with open(project.folder / "journal", "w") as journal:
        stream = os.fstat(journal.fileno())
        env = project.env | {"JOURNAL_STREAM": f"{stream.st_dev}:{stream.st_ino}"}
        subprocess.run([NEXJOB, "daemon", "--burst"], cwd=project.folder, env=env, stderr=journal, timeout=60)
    lines = project.read("journal").splitlines()
    assert [line[:8] for line in lines] == ["<6>ready", "<6>job 1", "<3>job 1", "<6>stopp"]


def test_json_logs_are_one_object_a_line(sqlite_project):
    job_id = sqlite_project.client.enqueue(shell="exit 3")
    entries = [json.loads(line) for line in sqlite_project.burst("--log-format", "json").stderr.splitlines()]
    [failure] = [entry for entry in entries if entry["level"] == "error"]
    assert (failure["event"], failure["job"], failure["exit_code"]) == ("failed", job_id, 3)
