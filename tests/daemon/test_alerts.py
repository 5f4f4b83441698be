"""Alerts on their way to a stand-in sendmail and a local web server."""

import json
import socket

from tests.daemon.helpers import Mailbox, wait_for_jobs
from tests.support.waiting import wait_until


def test_a_failure_and_a_recovery_reach_mail_apprise_and_a_ping(project, web):
    project.write("env", "TOKEN=s3cret")
    project.write(
        "jobs.toml",
        f"""
        env_file = "env"
        [jobs.backup]
        command = "test -e mended || {{ echo disk on fire; exit 3; }}"
        notify = ["ops@example.com", "json://{web.address}/hook/${{TOKEN}}"]
        ping = "http://{web.address}/ping/${{TOKEN}}"
        """,
    )
    mailbox = Mailbox(project)
    daemon = project.daemon(env=mailbox.env)
    failed = project.client.enqueue("backup")
    wait_for_jobs(project, 4, name="alert:backup", state="succeeded")
    project.write("mended", "")
    project.client.enqueue("backup")
    alerts = wait_for_jobs(project, 8, name="alert:backup", state="succeeded")

    host = socket.gethostname()
    failure, recovery = mailbox.messages()
    assert (failure["X-Arguments"], failure["Subject"]) == (
        "-i -- ops@example.com",
        f"backup failed on {host}",
    )
    assert recovery["Subject"] == f"backup is working again on {host}"
    hooks = [json.loads(body) for path, body in web.requests if path == "/hook/s3cret"]
    assert [hook["type"] for hook in hooks] == ["failure", "success"]
    for text in (failure.get_content(), hooks[0]["message"]):
        assert all(fact in text for fact in (f"backup (id {failed})", host, "Exit code: 3", "disk on fire"))
    pings = [path.removeprefix("/ping/s3cret") for path, _ in web.requests if path.startswith("/ping")]
    assert pings == ["/start", "/fail", "/start", ""]
    assert "s3cret" not in daemon.log + repr(alerts)


def test_an_alert_is_retried_needs_no_free_worker_and_survives_only_declared(sqlite_project, web):
    project = sqlite_project
    project.write(
        "jobs.toml",
        f"""
        workers = 1
        only_declared = true
        [jobs]
        quick = {{ command = "true", ping = "http://{web.address}/flaky" }}
        hog = {{ command = "sleep 100" }}
        """,
    )
    project.client.enqueue("quick")
    hog = project.client.enqueue("hog")
    project.daemon(env={"no_proxy": "*"})
    project.wait_for(hog, "running")
    [refused] = wait_for_jobs(project, name="alert:quick", state="retrying")
    assert "HTTP 503" in project.client.output(refused.id, 1).decode()
    project.client.run_now(refused.id)
    wait_until(lambda: [path for path, _ in web.requests].count("/flaky") == 2)
    project.wait_for(refused.id, "succeeded")
