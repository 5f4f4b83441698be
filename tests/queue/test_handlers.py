"""Jobs that other jobs bring about: `on_failure` handlers and `ctx.enqueue`."""

from collections import Counter
from unittest import mock

import pytest

from nexjob_cli import NewJob

HANDLED = """
    defaults.on_failure = "page"
    jobs.page = { entrypoint = "m:page" }
"""


def test_a_handler_is_stored_with_the_last_failure_and_gets_the_jobs_json(cluster):
    client = cluster.configure(HANDLED)
    node = cluster.node()
    job = client.enqueue("m:f", "x" * (2**20 - 2), retries=1, context={"tenant": "a"})
    node.tick()
    node.finish(job, "retry", retry_after=0)
    assert client.list(name="page") == []
    node.tick()
    node.finish(job, "timed_out", error="too slow")

    (handler,) = client.list(name="page")
    assert handler.input == client.get(job).to_json()
    assert (handler.input["state"], handler.input["error"]) == ("failed", "too slow")
    assert (handler.state, handler.context) == ("queued", {"tenant": "a"})


def test_handlers_get_no_handler_even_when_requeued(cluster):
    client = cluster.configure(HANDLED)
    node = cluster.node()
    client.enqueue("m:f")
    _, handler = node.drain(failing=["m:f", "page"])
    copy = client.requeue(handler)
    assert node.drain(failing=["page"]) == [copy]


def test_only_a_failure_is_handled(cluster):
    client = cluster.configure(HANDLED)
    client.enqueue("m:f", after=client.enqueue("m:f"), when="failure")
    client.cancel(client.enqueue("m:f"))
    client.enqueue("m:f", deadline="1s", queue="unserved")
    cluster.advance("1s")
    cluster.node().drain()
    assert [job.state for job in client.list()] == ["expired", "cancelled", "skipped", "succeeded"]


def test_a_node_of_another_app_handles_the_failure_of_a_dead_nodes_job(cluster):
    client = cluster.configure(f'app = "billing"\n{HANDLED}')
    doomed = cluster.node()
    job = client.enqueue("m:f", retries=0)
    doomed.tick()
    doomed.die()
    with doomed.db.write():
        doomed.db.execute("UPDATE node SET heartbeat_at = 0")

    cluster.node(file=False)

    (handler,) = client.list(name="page")
    assert (handler.queue, handler.input["id"], cluster.state(job)) == ("billing.default", job, "failed")


def test_follow_ups_are_stored_with_a_success_and_inherit_its_context(cluster, client):
    node = cluster.node()
    job = client.enqueue("m:f", context={"tenant": "a", "step": "1"})
    records = [
        {"target": "m:first", "ref": "first", "context": {"step": "2"}},
        {"target": "m:second", "after": ["first", job]},
    ]
    node.tick()
    node.finish(job, "retry", retry_after=0, follow_ups=records)
    assert len(client.list()) == 1
    node.tick()
    node.finish(job, follow_ups=records)

    second, first, _ = client.list()
    assert (first.context, second.parents) == ({"tenant": "a", "step": "2"}, [job, first.id])
    assert node.drain() == [first.id, second.id]


@pytest.mark.parametrize("bad", [{"target": "undeclared"}, {"target": "m:f", "after": [999]}])
def test_a_refused_follow_up_fails_its_job_alone_and_stores_none(cluster, client, bad):
    node = cluster.node()
    job, other = client.enqueue("m:f"), client.enqueue("m:f")
    node.tick()
    node.end(job, follow_ups=[{"target": "m:lost", "key": "k"}, bad])
    node.finish(other, follow_ups=[{"target": "m:kept"}])
    assert cluster.states(job, other) == ["failed", "succeeded"]
    assert "ctx.enqueue was refused" in client.get(job).error
    assert [each.name for each in client.list(state="queued")] == ["m:kept"]
    cluster.assert_counts_are_exact()


@pytest.mark.parametrize(("unique_for", "jobs"), [(None, 2), ("1h", 1)])
def test_a_job_can_hand_its_key_on_to_its_follow_up(cluster, client, unique_for, jobs):
    node = cluster.node()
    job = client.enqueue("m:poll", key="k", unique_for=unique_for)
    node.tick()
    node.finish(job, follow_ups=[{"target": "m:poll", "key": "k", "delay": 60}])
    assert len(client.list()) == jobs
    assert client.enqueue("m:poll", key="k") == client.list()[0].id


def test_jobs_that_end_together_each_pass_their_own_key_on(cluster, client):
    node = cluster.node()
    first, second = client.enqueue("m:poll", key="a"), client.enqueue("m:poll", key="b")
    node.tick(slots=2)
    node.end(first, follow_ups=[{"target": "m:next_a", "key": "a"}, {"target": "m:nudge_b", "key": "b"}])
    node.finish(second, follow_ups=[{"target": "m:next_b", "key": "b"}])
    assert [each.name for each in client.list(state="queued")] == ["m:next_b", "m:next_a"]


def test_a_follow_up_is_no_duplicate_of_one_that_was_cancelled_at_birth(cluster, client):
    node = cluster.node()
    failed, first, second = client.enqueue_many([NewJob("m:f")] * 3)
    node.tick(slots=3)
    node.finish(failed, "aborted")
    node.end(first, follow_ups=[{"target": "m:doomed", "key": "k", "after": [failed]}])
    node.finish(second, follow_ups=[{"target": "m:wanted", "key": "k"}])
    assert [each.name for each in client.list(state="queued")] == ["m:wanted"]


def test_follow_ups_with_keys_are_stored_together_unless_one_is_refused(cluster, client, monkeypatch):
    node = cluster.node()
    ids = client.enqueue_many(NewJob("m:f", key=f"own {n}") for n in range(53))
    node.tick(slots=53)
    for job in ids[:50]:
        node.end(job, follow_ups=[{"target": "m:next", "key": str(job)}])
    monkeypatch.setattr(node.db, "rows", queries := mock.Mock(wraps=node.db.rows))
    node.tick(slots=0)
    assert queries.call_count < 100
    for job in ids[50:]:
        node.end(job, follow_ups=[{"target": "m:next", "key": str(job), "after": [999] * (job == ids[51])}])
    node.tick(slots=0)
    assert cluster.states(*ids[50:]) == ["succeeded", "failed", "succeeded"]
    assert [each.key for each in client.list(name="m:next")] == [str(j) for j in ids[::-1] if j != ids[51]]
    cluster.assert_counts_are_exact()


@pytest.mark.parametrize(
    ("notify_on", "events"),
    [('["failure", "recovery"]', {"recovery": 2}), ('"success"', {"success": 40})],
)
def test_successes_that_are_recorded_together_raise_just_the_alerts_that_each_would(
    cluster, monkeypatch, notify_on, events
):
    client = cluster.configure(f'defaults = {{ notify = "ops", notify_on = {notify_on} }}')
    node = cluster.node()
    for name in ("m:a", "m:b"):
        job = client.enqueue(name)
        node.tick(slots=1)
        node.finish(job, "aborted")
    ids = client.enqueue_many([NewJob("m:a"), NewJob("m:b")] * 20)
    node.tick(slots=40)
    for job in ids:
        node.end(job)
    monkeypatch.setattr(node.db, "rows", queries := mock.Mock(wraps=node.db.rows))
    node.tick(slots=0)
    assert Counter(job.input["event"] for job in client.list() if job.id > ids[-1]) == events
    assert queries.call_count < 40 + 10 * sum(events.values())


@pytest.mark.parametrize("target", ["backup", "m:f"])
def test_an_alert_goes_where_the_file_now_says(cluster, target):
    text = 'defaults.notify = "{}"\njobs.backup.command = "true"'
    job = cluster.configure(text.format("old@example.com")).enqueue(target)
    cluster.configure(text.format("new@example.com"))
    node = cluster.node()
    node.tick()
    node.end(job, "aborted")
    (alert,) = node.tick()
    assert "new@example.com" in dict(node.running[alert].task.launch.env).values()
