import email
import email.policy
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nexjob_cli.execution.alerts import alert_launch
from nexjob_cli.model.attempt import Task
from nexjob_cli.model.launch import Launch
from nexjob_cli.model.policy import Policy
from tests.support.ports import free_port

FAILURE = {"event": "failure", "title": "backup failed", "body": "disk full: é\n.\nmore"}


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.requests.append((self.path, body, self.headers["Authorization"]))
            self.send_response(500 if "broken" in self.path else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def send(rig, destination, alert):
    env = (("PATH", f"{rig.root}:/usr/bin:/bin"), ("no_proxy", "*"), ("PYTHONHOME", "/the/jobs/own"))
    launch = alert_launch(destination, Launch(str(rig.root), user="somebody", env=env))
    assert destination not in " ".join(launch.command)
    outcome = rig.run(Task("alert", "default", Policy(), launch, spare=True), alert)
    return outcome.kind, rig.output(outcome.attempt).decode()


@pytest.mark.parametrize(("event", "suffix"), [("start", "/start"), ("success", ""), ("fail", "/fail")])
def test_a_ping_adds_its_suffix_before_the_query(rig, server, event, suffix):
    url = f"http://me:pw@{server.host}/check?create=1"
    assert send(rig, url, {"ping": event, "body": "log"}) == ("succeeded", "")
    assert server.requests == [(f"/check{suffix}?create=1", b"log", "Basic bWU6cHc=")]


def test_a_url_goes_through_apprise(rig, server):
    assert send(rig, f"json://{server.host}/hook", FAILURE) == ("succeeded", "")
    sent = json.loads(server.requests[0][1])
    assert (sent["type"], sent["title"]) == ("failure", "backup failed")
    assert sent["message"].startswith("disk full: é")


@pytest.mark.parametrize(
    ("url", "alert", "words"),
    [
        ("http://{host}/broken/SECRET", {"ping": "fail"}, "HTTP 500"),
        ("http://127.0.0.1:{closed}/SECRET", {"ping": "fail"}, "Connection refused"),
        ("http://{host}/SECRET with a space", {"ping": "fail"}, "InvalidURL"),
        ("json://me:SECRET@{host}/broken", FAILURE, "json:// service did not take"),
        ("nonsense://SECRET", FAILURE, "does not accept this nonsense:// URL"),
    ],
)
def test_a_failure_is_explained_without_the_urls_secrets(rig, server, url, alert, words):
    kind, printed = send(rig, url.format(host=server.host, closed=free_port()), alert)
    assert kind == "failed"
    assert words in printed
    assert "SECRET" not in printed


@pytest.mark.parametrize("line_break", ["\r\n", "=?utf-8?q?=0A?="])
def test_mail_goes_through_sendmail_and_a_title_cannot_add_headers(rig, line_break):
    rig.write('#!/bin/sh\necho "$@" > arguments; cat > message', "sendmail").chmod(0o755)
    alert = FAILURE | {"title": f"café{line_break}Bcc: other@example.org"}
    assert send(rig, "ops@example.org", alert) == ("succeeded", "")
    message = email.message_from_bytes((rig.root / "message").read_bytes(), policy=email.policy.default)
    assert (rig.root / "arguments").read_text() == "-i -- ops@example.org\n"
    assert (message["To"], message["Bcc"]) == ("ops@example.org", None)
    assert message["Subject"].endswith("Bcc: other@example.org")
    assert message.get_content() == FAILURE["body"] + "\n"


def test_mail_that_sendmail_refuses_fails(rig):
    rig.write("#!/bin/sh\nexit 75", "sendmail").chmod(0o755)
    kind, printed = send(rig, "root", FAILURE)
    assert kind == "failed"
    assert "exited with code 75" in printed
