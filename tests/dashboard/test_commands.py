import contextlib
import http.client
import os
import pty
import select
import socket
import subprocess
import termios
from urllib.parse import urlsplit

import psutil

from tests.dashboard.web import TOKEN
from tests.support.ports import LOOPBACK
from tests.support.project import NEXJOB
from tests.support.waiting import wait_until


def ask(link, path, token=None, method="GET"):
    """The status and the body."""
    with contextlib.closing(http.client.HTTPConnection(urlsplit(link).netloc, timeout=60)) as connection:
        connection.request(method, path, headers={"Authorization": f"Bearer {token}"} if token else {})
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_the_dashboard_command_serves_pages_metrics_and_health(sqlite_project):
    for queue in ("mail", "payroll"):
        sqlite_project.client.enqueue("shop:charge", queue=queue)
    dashboard = sqlite_project.start("dashboard", "--port", 0, "--queue", "mail", "--read-only")
    link, token = dashboard.wait_for_log(r"(http://127\.0\.0\.1:\d+/dashboard)\?token=(\S{32})").groups()

    assert ask(link, "/healthz") == ask(link, "/dashboard/healthz") == (200, "up\n")
    for path in ("/dashboard", "/dashboard/jobs/1", "/metrics", "/dashboard/metrics"):
        assert ask(link, path)[0] == 401
        status, text = ask(link, path, token)
        assert (status, "mail" in text, "payroll" in text) == (200, True, False)
    assert ask(link, "/dashboard/queues/pause", token, "POST")[0] == 403
    assert dashboard.stop() == 0


def test_a_daemon_whose_dashboard_port_is_taken_says_so_and_runs_nothing(sqlite_project):
    job = sqlite_project.client.enqueue(shell="true")
    with socket.create_server((LOOPBACK, 0)) as taken:
        done = sqlite_project.burst("--dashboard", "--dashboard-port", taken.getsockname()[1], check=False)
    assert (done.returncode, "already in use" in done.stderr) == (1, True)
    assert sqlite_project.client.get(job).state == "queued"


def test_a_daemons_dashboard_keeps_its_token_to_itself_and_dies_with_it(sqlite_project):
    job = sqlite_project.client.enqueue(shell="env")
    daemon = sqlite_project.daemon(
        "--dashboard", "--dashboard-port", 0, env={"NEXJOB_DASHBOARD_TOKEN": TOKEN}
    )
    link = daemon.wait_for_log(r"dashboard at (\S+)")[1]
    sqlite_project.wait_for(job, "succeeded")

    status, environment = ask(link, f"/dashboard/jobs/{job}/output", TOKEN)
    assert (status, "NEXJOB_JOB_ID=" in environment) == (200, True)
    (server,) = [process for process in daemon.tree() if "nexjob_cli.dashboard.child" in process.cmdline()]
    assert TOKEN not in environment + daemon.log + " ".join(server.cmdline())

    def has_ended():
        with contextlib.suppress(psutil.NoSuchProcess):
            return server.status() == psutil.STATUS_ZOMBIE
        return True

    daemon.kill()
    wait_until(has_ended, what="the dashboard to end")


def test_top_follows_changes_until_q_and_puts_the_terminal_back(sqlite_project, end):
    project, shown = sqlite_project, bytearray()
    job = project.client.enqueue("shop:charge")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (30, 120))
    settings = termios.tcgetattr(theirs)

    def has_shown(text):
        if select.select([ours], [], [], 0)[0]:
            shown.extend(os.read(ours, 65536))
        return text in shown

    env = project.env | {"TERM": "xterm"}
    top = subprocess.Popen(
        [NEXJOB, "top", "-n", "100ms"], cwd=project.folder, env=env, stdin=theirs, stdout=theirs
    )
    try:
        wait_until(lambda: has_shown(b"1 queued"), what="the first frame")
        end(project.db, job, "declined \x1b]0;title\x07")
        wait_until(lambda: has_shown(rb"declined \x1b]0;title\x07"), what="the failure, as text")
        os.write(ours, b"q")
        wait_until(lambda: has_shown(b"\x1b[?1049l"), what="the screen to be given back")
        assert top.wait(20) == 0
        assert termios.tcgetattr(theirs) == settings
    finally:
        top.kill()
        os.close(ours)
        os.close(theirs)


def test_top_prints_once_into_a_pipe(sqlite_project):
    assert "no daemon is running" in sqlite_project.run("top").stdout
