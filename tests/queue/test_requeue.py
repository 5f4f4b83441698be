import json
from collections import Counter

import pytest

from nexjob_cli import NewJob

PIPELINE = """
    [jobs]
    fetch = { entrypoint = "m:fetch", cron = "0 13 * * *" }
    orders = { entrypoint = "m:orders", depends_on = ["fetch"] }
    users = { entrypoint = "m:users", depends_on = ["fetch"] }
    stock = { entrypoint = "m:stock", depends_on = ["fetch"] }
    join = { entrypoint = "m:join", depends_on = ["orders", "users", "stock"] }
    report = { entrypoint = "m:report", depends_on = ["join"] }
"""


def names(client, ids):
    return [client.get(job).name for job in ids]


@pytest.fixture
def broken(cluster):
    """A node, and by name the steps of a scheduled pipeline in which two have failed."""
    cluster.configure(PIPELINE)
    node = cluster.node()
    cluster.advance("1h")
    node.drain(failing=["orders", "users"])
    return node, {job.name: job for job in cluster.client.list()}


def test_a_copy_keeps_what_was_asked_for_and_links_back(cluster, client):
    node = cluster.node(queues=["q"])
    options = {"tags": ["t"], "queue": "q", "priority": 3, "group": "g", "context": {"a": "b"}, "retries": 2}
    first = client.enqueue("m:f", {"n": 1}, key="k", unique_for="1d", deadline="1h", **options)
    assert client.requeue(first) is None
    node.drain(failing=[first])
    cluster.advance("2h")

    second = client.requeue(first)

    copy = client.get(second)
    assert {name: getattr(copy, name) for name in options} == options
    assert (copy.state, copy.requeued_from, copy.input, copy.attempt) == ("queued", first, {"n": 1}, 0)
    assert (copy.deadline - client.now()).total_seconds() == 3600
    assert (cluster.state(first), client.enqueue("m:f", key="k")) == ("failed", second)
    node.drain(failing=[second])
    third = client.requeue(second)
    node.tick()
    assert json.loads(node.running[third].details)["origin"] == first


def test_one_requeue_resumes_a_pipeline_in_which_two_steps_failed(cluster, broken):
    (node, steps), client = broken, cluster.client
    assert Counter(job.state for job in steps.values()) == {"succeeded": 2, "failed": 2, "cancelled": 2}
    cluster.advance("3h")

    changes = client.requeue_many(batch=steps["fetch"].batch)

    assert changes.descendants == [steps["join"].id, steps["report"].id]
    ran = node.drain()
    assert sorted(names(client, ran[:2])) + names(client, ran[2:]) == ["orders", "users", "join", "report"]
    assert client.get(ran[2]).parents == [steps["stock"].id, *ran[:2]]
    assert {(job.batch, job.schedule, job.scheduled_for.isoformat()) for job in client.list()} == {
        (steps["fetch"].batch, "fetch", "2030-01-07T13:00:00+00:00")
    }
    assert client.requeue_many(batch=steps["fetch"].batch).changed == []
    cluster.assert_counts_are_exact()


@pytest.mark.parametrize("order", [("orders", "users"), ("users", "orders")])
def test_requeued_one_by_one_the_later_steps_are_copied_once(cluster, broken, order):
    (node, steps), client = broken, cluster.client
    client.requeue(steps[order[0]].id)
    assert names(client, node.drain()) == [order[0]]
    client.requeue(steps[order[1]].id)
    assert names(client, node.drain()) == [order[1], "join", "report"]
    assert len(client.ids(name="report")) == 2


@pytest.mark.parametrize("again", ["the original", "the copy"])
def test_a_step_that_fails_again_still_brings_back_the_rest(cluster, broken, again):
    (node, steps), client = broken, cluster.client
    copy = client.requeue_many(state="failed").copies[steps["users"].id]
    node.drain(failing=["users"])

    client.requeue(copy if again == "the copy" else steps["users"].id)

    assert names(client, node.drain()) == ["users", "join", "report"]
    assert client.requeue_many(state=["failed", "cancelled"]).changed == []


def test_only_descendants_cancelled_because_of_it_come_back(cluster, client):
    node = cluster.node()
    good, bad = client.enqueue("m:f"), client.enqueue("m:f")
    needed, unwanted = (client.enqueue("m:f", after=[good, bad]) for _ in range(2))
    client.enqueue("m:f", after=unwanted)
    client.enqueue("m:f", after=bad, when="always")
    client.cancel(unwanted)
    node.drain(failing=[bad])

    rerun = client.requeue_many(ids=[good])
    resumed = client.requeue_many(ids=[bad])

    assert (rerun.descendants, resumed.descendants) == ([], [needed])
    assert client.get(resumed.copies[needed]).parents == [rerun.copies[good], resumed.copies[bad]]


def test_a_chain_is_resumed_whole_while_its_cancellation_is_still_under_way(cluster, client):
    node = cluster.node()
    ids = client.enqueue_many(NewJob("m:f", ref=str(n), after=str(n - 1) if n else None) for n in range(110))
    node.tick()
    node.finish(ids[0], "aborted")
    assert client.requeue_many(ids=ids[:1]).descendants == ids[1:]


def test_a_filter_never_takes_a_job_twice_even_once_its_copy_is_deleted(cluster, client):
    node = cluster.node()
    failed, succeeded = client.enqueue("m:f"), client.enqueue("m:f")
    node.drain(failing=[failed])
    copies = client.requeue_many(name="m:f").copies
    assert list(copies) == [failed]
    node.drain()
    assert client.requeue_many(state="failed").changed == []
    assert client.remove(copies[failed])
    assert client.requeue_many(name="m:f").changed == []
    assert client.requeue_many(state="succeeded").changed == [succeeded]


def test_a_job_whose_key_is_held_is_not_run_twice(cluster, client):
    node = cluster.node()
    failed = client.enqueue("m:f", key="k")
    client.enqueue("m:child", after=failed)
    node.drain(failing=[failed])
    holder = client.enqueue("m:f", key="k")
    assert client.requeue(failed) == holder
    assert names(client, node.drain()) == ["m:f", "m:child"]
