import re

import pytest
from flask import redirect
from werkzeug.exceptions import NotFound
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.test import Client as WebClient

from nexjob_cli import InputError
from nexjob_cli.dashboard import create_app
from tests.dashboard.web import AS_BROWSER, PAGES, TOKEN, listed, operator, visitor, words

SECRET = "payroll"
OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}


class Payroll:
    """Jobs, a queue and a schedule, with a request for each way of seeing or changing them."""

    def __init__(self, client, database, end):
        self.client = client
        job = {"target": f"{SECRET}:run", "input": {SECRET: 1}, "queue": SECRET, "tags": ["shared"]}
        self.failed = end(database, client.enqueue(**job), f"{SECRET} broke")
        self.later = client.enqueue(**job, delay="1h")
        client.upsert_schedule(SECRET, f"{SECRET}:run", every="1h", queue=SECRET)
        client.upsert_schedule(f"{SECRET}-held", f"{SECRET}:run", every="1h", queue=SECRET)
        client.pause_schedule(f"{SECRET}-held")
        client.pause_queue(f"{SECRET}-held")
        own = [f"/jobs/{self.failed}{part}" for part in ("", "/input.json", "/result.json", "/output")]
        self.own_pages = own
        self.pages = [*PAGES, "/metrics", "/jobs?tag=shared", "/find?q=shared", *own]
        self.changes = [
            ("/jobs/cancel", {"id": self.later}),
            ("/jobs/run-now", {"id": self.later}),
            ("/jobs/requeue", {"id": self.failed}),
            ("/jobs/requeue", {"all": 1, "state": "failed"}),
            ("/jobs/cancel", {"all": 1, "tag": "shared"}),
            ("/jobs/delete", {"all": 1, "queue": SECRET}),
            ("/jobs/delete", {"id": self.failed}),
            ("/queues/pause", {"name": SECRET}),
            ("/queues/resume", {"name": f"{SECRET}-held"}),
            ("/schedules/pause", {"name": SECRET}),
            ("/schedules/resume", {"name": f"{SECRET}-held"}),
            ("/schedules/trigger", {"name": SECRET}),
        ]

    def state(self):
        return (
            [(job.id, job.state) for job in self.client.list()],
            [(queue.name, queue.paused) for queue in self.client.queues()],
            [(schedule.name, schedule.paused) for schedule in self.client.schedules()],
        )

    def statuses_of_vain_changes(self, web, headers=None):
        before = self.state()
        statuses = {web.post(url, data=form, headers=headers).status_code for url, form in self.changes}
        assert self.state() == before
        return statuses


@pytest.fixture
def payroll(sqlite_client, sqlite_database, end):
    return Payroll(sqlite_client, sqlite_database, end)


def signed_in(client):
    web = visitor(client)
    assert web.get(f"/?token={TOKEN}").status_code == 303
    return web


def test_with_the_token_each_of_those_requests_shows_or_changes_something(payroll):
    web = signed_in(payroll.client)
    for url in ("/", "/jobs", "/failures", "/schedules", "/queues", "/metrics", payroll.own_pages[0]):
        assert SECRET in web.get(url).text
    for at in (1, 2, 4, 6, 7, 8, 9, 10, 11):
        before = payroll.state()
        url, form = payroll.changes[at]
        assert web.post(url, data=form, headers=OWN_PAGE).status_code == 200
        assert payroll.state() != before, url


@pytest.mark.parametrize("credentials", [None, "Bearer wrong", "Bearer ", "Bearer é", f"Basic {TOKEN}"])
def test_without_the_token_nothing_is_shown_or_changed(payroll, credentials):
    web = visitor(payroll.client)
    headers = OWN_PAGE | ({"Authorization": credentials} if credentials else {})
    for url in [*payroll.pages, "/?token=wrong", "/?token=", "/nowhere"]:
        for accept in ({}, AS_BROWSER):
            response = web.get(url, headers=headers | accept)
            assert (response.status_code, "Set-Cookie" in response.headers) == (401, False)
            assert SECRET not in response.text
    assert payroll.statuses_of_vain_changes(web, headers) == {401}


def test_the_token_is_traded_for_a_cookie_that_is_no_good_under_another_token(sqlite_client):
    web = visitor(sqlite_client)
    response = web.get(f"/jobs?tag=a&token={TOKEN}")
    cookie = web.get_cookie("nexjob")
    assert response.location == "/jobs?tag=a"
    assert (cookie.http_only, cookie.same_site, TOKEN in cookie.value) == (True, "Lax", False)
    assert web.get("/jobs").status_code == 200

    restarted = visitor(sqlite_client, token="another")
    restarted.set_cookie("nexjob", cookie.value)
    assert restarted.get("/jobs").status_code == 401

    web.post("/sign-out", headers=OWN_PAGE)
    assert web.get("/jobs").status_code == 401


@pytest.mark.parametrize("then", ["//example.invalid", "/\\example.invalid", "/\t/example.invalid"])
def test_signing_in_never_leads_to_another_site(sqlite_client, then):
    response = visitor(sqlite_client).post("/sign-in", data={"token": TOKEN, "then": then}, headers=OWN_PAGE)
    assert response.location in ("/", "/example.invalid")


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site", "Origin": "http://example.invalid"},
        {"Sec-Fetch-Site": "same-site", "Origin": "http://localhost:8000"},
        {"Origin": "http://localhost:8000"},
        {"Origin": "null"},
        {},
    ],
)
def test_a_form_from_another_site_changes_nothing(payroll, headers):
    assert payroll.statuses_of_vain_changes(signed_in(payroll.client), headers) == {403}


def test_over_plain_http_the_origin_alone_vouches_for_a_form(payroll):
    own = {"Origin": "http://localhost"}
    assert (
        signed_in(payroll.client).post("/queues/pause", data={"name": SECRET}, headers=own).status_code == 200
    )


def test_a_read_only_dashboard_offers_and_accepts_no_action(payroll):
    web = operator(payroll.client, read_only=True)
    assert payroll.statuses_of_vain_changes(web) == {403}
    for url in payroll.pages:
        text = web.get(url, follow_redirects=True).text
        assert not any(label in text for label in (">Requeue<", ">Pause<", ">Delete<", ">Trigger<"))


def test_other_queues_are_neither_shown_nor_changed(client, database, end):
    payroll = Payroll(client, database, end)
    own = client.enqueue("mail:send", queue="mail", after=[payroll.later], when="always")
    web = operator(client, queues=["mail"])

    for url in [*payroll.pages, f"/jobs/{own}"]:
        response = web.get(url, follow_redirects=True)
        assert response.status_code == (404 if url in payroll.own_pages else 200)
        assert SECRET not in response.text, url
    assert listed(web, "/jobs") == [own]
    assert web.get(f"/jobs?queue={SECRET}").status_code == 404
    assert "Scheduled 0 due later Waiting 1" in words(web, "/")
    assert payroll.statuses_of_vain_changes(web) == {200, 404, 409}


def test_an_action_that_would_spread_to_another_queue_is_refused(client):
    parent = client.enqueue("mail:send", queue="mail")
    child = client.enqueue("payroll:run", queue=SECRET, after=[parent])
    assert operator(client, queues=["mail"]).post("/jobs/cancel", data={"id": parent}).status_code == 403
    assert [client.get(job).state for job in (parent, child)] == ["queued", "waiting"]


def test_only_addresses_and_allowed_names_are_answered(sqlite_client):
    web = operator(sqlite_client, allowed_hosts=["Jobs.example.invalid"])
    for host in ("localhost:5005", "127.0.0.1:5005", "[::1]:5005", "jobs.example.invalid"):
        assert web.get("/", headers={"Host": host}).status_code == 200
    refused = web.get("/", headers={"Host": "rebound.example.invalid"})
    assert (refused.status_code, "--allow-host" in refused.text) == (400, True)


def test_every_answer_carries_the_content_policy(payroll):
    for web in (operator(payroll.client), visitor(payroll.client)):
        for url in payroll.pages:
            headers = web.get(url).headers
            assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
            assert (headers["X-Content-Type-Options"], headers["Cache-Control"]) == ("nosniff", "no-store")


def test_a_dashboard_cannot_be_made_open_to_all(sqlite_client):
    for token in (None, "", " "):
        with pytest.raises(InputError, match="NEXJOB_DASHBOARD_TOKEN"):
            create_app(sqlite_client, token=token)


def test_mounted_under_a_prefix_it_goes_by_the_host_apps_hook(payroll):
    answers = {"admin": True, "guest": False, "vague": "no", None: redirect("/login")}
    app = create_app(payroll.client, authorize=lambda request: answers[request.headers.get("User")])
    web = WebClient(DispatcherMiddleware(NotFound(), {"/ops/nexjob": app}))

    assert web.get("/ops/nexjob").location == "/login"
    for user in ("guest", "vague"):
        assert web.get("/ops/nexjob/jobs?token=", headers={"User": user}).status_code == 403
    admin = {"User": "admin"}
    for url in [*PAGES, payroll.own_pages[0]]:
        text = web.get(f"/ops/nexjob{url}", headers=admin).text
        links = re.findall(r'(?:href|src|action|data-output)="([^"#]+)"', text)
        assert {link[:12] for link in links} == {"/ops/nexjob/"}
    assert web.post("/ops/nexjob/queues/pause", data={"name": SECRET}, headers=admin).status_code == 403
