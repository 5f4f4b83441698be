import re

import pytest

from nexjob_cli import NewJob
from tests.dashboard.web import AS_BROWSER, PAGES, listed, operator, words


def test_an_empty_dashboard_says_how_to_begin_and_creates_nothing(sqlite_client, tmp_path):
    web = operator(sqlite_client)
    hints = ["nexjob daemon", "nexjob enqueue", "No failures", "import-crontab", "No queues", "nexjob daemon"]
    for url, hint in zip(PAGES, hints, strict=True):
        assert hint in words(web, url)
    assert not list(tmp_path.iterdir())


def test_jobs_are_filtered_and_paged_by_the_url(client):
    old = client.enqueue("mail:send", queue="mail", tags=["a", "b"], delay="1h")
    batch = client.enqueue_many([NewJob("shop:charge", tags=["a"])] * 60)
    web = operator(client)

    for query in ("tag=a&tag=b", "state=scheduled", "queue=mail", "name=mail:send&tag=&since=1h"):
        assert listed(web, f"/jobs?{query}") == [old]
    first = f"/jobs?batch={batch[0]}"
    older = re.search(r'rel="next" href="([^"]*)"', web.get(first).text)[1].replace("&amp;", "&")
    assert listed(web, first) + listed(web, older) == batch[::-1]
    assert "next" not in web.get(older).text.partition('id="paging"')[2]
    found = [web.get(f"/find?q={text}").location for text in (old, "b", "mail:send")]
    assert found == [f"/jobs/{old}", "/jobs?tag=b", "/jobs?name=mail:send"]


@pytest.mark.parametrize(
    ("url", "status", "advice"),
    [
        ("/jobs?state=faild", 400, "failed"),
        ("/jobs?since=soon", 400, "not a duration"),
        ("/jobs?batch=x", 400, "whole number"),
        ("/jobs?before=99999999999999999999", 400, "whole number"),
        ("/jobs?tag=%00", 400, "tag"),
        ("/jobs/99999999999999999999999", 404, "no job"),
        ("/jobs/1/output?offset=0&attempt=-1", 400, "whole number"),
    ],
)
def test_a_bad_link_gets_an_explanation(sqlite_client, url, status, advice):
    sqlite_client.enqueue("shop:charge")
    response = operator(sqlite_client).get(url, headers=AS_BROWSER)
    assert response.status_code == status
    assert advice in response.text


def test_a_job_shows_its_input_and_why_it_is_not_running(client):
    job = client.enqueue("shop:charge", {"note": "half \ud83d", "long": "x" * 100_000}, queue="gpu")
    web = operator(client)
    page = words(web, f"/jobs/{job}")
    assert "No daemon serves the queue 'gpu'" in page
    assert r"half \ud83d" in page
    assert len(page) < 30_000
    assert web.get(f"/jobs/{job}/input.json").json == client.get(job).input


def test_failures_are_grouped_by_name_and_by_error_apart_from_its_numbers(client, database, end):
    def fail(name, error):
        return end(database, client.enqueue(name), error)

    declined = [fail("shop:charge", f"Declined: order {order} of cus_{order}f") for order in (7, 81, 900)]
    others = [
        fail("shop:refund", "Declined: order 7 of cus_7f"),
        fail("shop:charge", "exited with code 1"),
        fail("shop:charge", "exited with code 137"),
    ]
    client.requeue(declined[0])

    groups = [group.ids for group in client.failures().groups]
    assert groups == [declined[:0:-1], *([job] for job in reversed(others))]
    assert "Declined: order 900" in words(operator(client), "/failures")
    assert "0 succeeded 6 failed (100%)" in words(operator(client), "/")


def test_a_failure_is_requeued_once_unless_that_is_asked_for_again(client, database, end):
    first, second = (end(database, client.enqueue("shop:charge"), "declined") for _ in range(2))
    web = operator(client)

    assert web.post("/jobs/requeue", data={"id": first}).json["changed"] == 1
    stale = web.post("/jobs/requeue", data={"id": first})
    assert (stale.status_code, "already requeued" in stale.json["message"]) == (409, True)
    assert web.post("/jobs/requeue", data={"all": 1, "state": "failed"}).json["changed"] == 1
    assert web.post("/jobs/requeue", data={"id": first, "again": 1}).json["changed"] == 1
    assert [job.requeued_from for job in client.list(state="queued")] == [first, second, first]


def test_a_bulk_action_needs_a_selection_or_a_filter(sqlite_client):
    sqlite_client.enqueue_many([NewJob("shop:charge", tags=[tag]) for tag in "aab"])
    web = operator(sqlite_client, queues=["default"])
    for form in ({}, {"all": 1}, {"all": 1, "tag": ""}, {"tag": "a"}):
        assert web.post("/jobs/cancel", data=form).status_code == 400
    assert web.post("/jobs/cancel", data={"all": 1, "tag": "a"}).json["message"] == "Cancelled 2 jobs."
    assert sqlite_client.counts()["queued"] == 1


def test_a_batch_is_drawn_whole_from_any_of_its_jobs(client):
    links = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}
    a, b, c, d = client.enqueue_many(NewJob(f"steps:{ref}", ref=ref, after=up) for ref, up in links.items())
    graph = client.graph(b)
    assert {step.id: step.parents for step in graph.steps} == {a: [], b: [a], c: [a], d: [b, c]}
    assert graph.complete
    assert f"steps:d waiting · {d}" in words(operator(client), f"/jobs/{a}")


def test_only_a_part_of_a_huge_fan_in_is_read(client, database, end):
    parents = client.enqueue_many([NewJob("steps:part")] * 500)
    join = client.enqueue("steps:join", after=parents)
    end(database, parents[0])

    ((job, _),) = client.glance(ids=[join])
    assert (len(job.parents), job.reason) == (20, "499 of its parents are unfinished")
    for start in (join, parents[-1]):
        graph = client.graph(start)
        assert {start, join} <= {step.id for step in graph.steps}
        assert (len(graph.steps) <= 40, graph.complete) == (True, False)


def test_the_oldest_wait_is_found_behind_other_groups_and_priorities(client):
    oldest = client.enqueue("shop:charge", group="z", priority=1)
    client.enqueue_many([NewJob("shop:charge", group=group) for group in "ab" * 30])
    assert client.queues(["default"])[0].oldest_due_at == client.get(oldest).run_at
