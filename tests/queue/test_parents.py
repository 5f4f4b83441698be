"""Continuations: `after` and `when`."""

import json

import pytest

from nexjob_cli import NewJob
from nexjob_cli.model.errors import InputError

# By how the parent ended: what becomes of a child with when = success, failure and always.
FATES = {
    "succeeded": ["queued", "skipped", "queued"],
    "failed": ["cancelled", "queued", "queued"],
    "expired": ["cancelled", "queued", "queued"],
    "cancelled": ["cancelled", "skipped", "queued"],
    "skipped": ["cancelled", "skipped", "queued"],
}


def test_a_childs_fate_is_the_same_whether_it_came_before_or_after_its_parent_ended(cluster, client):
    def children_of(parent):
        whens = ("success", "failure", "always")
        return [client.enqueue("m:f", after=parent, when=when, queue="unserved") for when in whens]

    node = cluster.node()
    parents = {"succeeded": client.enqueue("m:f"), "failed": client.enqueue("m:f")}
    parents["expired"] = client.enqueue("m:f", queue="unserved", deadline="1m")
    parents["cancelled"] = client.enqueue("m:f")
    parents["skipped"] = client.enqueue("m:f", after=parents["succeeded"], when="failure")
    early = {ending: children_of(parent) for ending, parent in parents.items()}
    assert client.counts()["waiting"] == 16

    client.cancel(parents["cancelled"])
    cluster.advance("1m")
    node.drain(failing=[parents["failed"]])

    assert cluster.states(*parents.values()) == list(parents)
    assert {ending: cluster.states(*ids) for ending, ids in early.items()} == FATES
    assert {ending: cluster.states(*children_of(parent)) for ending, parent in parents.items()} == FATES
    assert cluster.reason(early["failed"][0]) == f"parent {parents['failed']} failed"
    cluster.assert_counts_are_exact()


def test_one_failure_cancels_at_once_but_other_children_wait_for_every_parent(cluster, client):
    node = cluster.node()
    parents = client.enqueue_many([NewJob("m:f")] * 2)
    children = [client.enqueue("m:f", after=parents, when=when) for when in ("success", "failure", "always")]
    node.tick()
    node.finish(parents[0], "aborted")
    assert cluster.states(*children) == ["cancelled", "waiting", "waiting"]
    node.finish(parents[1])
    assert cluster.states(*children) == ["cancelled", "queued", "queued"]


def test_a_child_waits_through_its_parents_retries_and_then_its_own_delay(cluster, client):
    node = cluster.node()
    parent = client.enqueue("m:f")
    child = client.enqueue("m:f", after=[parent, parent], delay="1h")
    node.tick()
    node.finish(parent, "failed")
    assert cluster.state(child) == "waiting"
    cluster.advance("1m")
    assert (node.drain(), cluster.state(child)) == ([parent], "scheduled")
    cluster.advance("59m")
    assert node.drain() == [child]


def test_a_child_is_handed_its_parents_results_by_name(cluster, client):
    node = cluster.node()
    parents = client.enqueue_many([NewJob("m:a"), NewJob("m:b"), NewJob("m:b")])
    child = client.enqueue("m:f", after=parents)
    for job in node.tick():
        node.end(job, result={"from": job})
    assert node.tick() == [child]
    assert json.loads(node.running[child].carried)["parent_results"] == {
        "m:a": {"from": parents[0]},
        "m:b": {"from": parents[1]},
        f"m:b#{parents[2]}": {"from": parents[2]},
    }


def test_an_unknown_parent_is_refused_even_if_it_would_be_the_jobs_own_id(client):
    last = client.enqueue("m:f")
    for parent in (last + 1, 999):
        with pytest.raises(InputError, match=f"there is no job {parent}"):
            client.enqueue("m:f", after=parent)
    assert client.ids(queue="default") == [last]
