"""Atomic batches, and the batches that declared dependencies make."""

import pytest

from nexjob_cli import NewJob
from nexjob_cli.model.errors import InputError

GRAPH = """
    [jobs]
    dump = { command = "true" }
    keys = { command = "true", queue = "default", priority = 1 }
    pack = { command = "true", depends_on = ["dump"] }
    upload = { command = "true", depends_on = ["pack", "keys"] }
    alarm = { command = "true", depends_on = ["upload"], when = "failure" }
"""


def test_refs_may_point_forwards_and_ids_come_back_in_input_order(cluster, client):
    outside = client.enqueue("m:f")
    last, middle, first = client.enqueue_many(
        [
            NewJob("m:f", "last", after=["middle", "first"]),
            NewJob("m:f", "middle", ref="middle", after=["first", outside]),
            NewJob("m:f", "first", ref="first"),
        ]
    )
    jobs = [client.get(job) for job in (first, middle, last)]
    assert [job.input for job in jobs] == ["first", "middle", "last"]
    assert [job.parents for job in jobs] == [[], [outside, first], [first, middle]]
    assert client.ids(batch=jobs[0].batch) == [first, middle, last]
    assert cluster.node().drain() == [outside, first, middle, last]


def test_refs_and_keys_reach_across_a_batch_too_large_to_hold_at_once(cluster, client):
    filler = [NewJob("m:f", queue="unserved")] * 5100
    head = [NewJob("m:f", after="tail"), NewJob("m:f", ref="head", key="k")]
    tail = [NewJob("m:f", ref="twin", key="k"), NewJob("m:f", ref="tail", after=["head", "twin"])]

    ids = client.enqueue_many(head + filler + tail)

    assert ids[-2] == ids[1]
    assert len(client.ids(batch=client.get(ids[0]).batch)) == len(ids) - 1
    assert cluster.node().drain() == [ids[1], ids[-1], ids[0]]


def test_large_inputs_may_all_wait_for_a_ref_further_on(client):
    *waiting, last = client.enqueue_many(
        [NewJob("m:f", "x" * 900_000, after="z")] * 12 + [NewJob("m:f", ref="z")]
    )
    assert sorted(client.children(last)) == waiting


def test_one_bad_record_stores_nothing(client):
    good = NewJob("m:f", ref="a", key="k", tags=["t"])
    for bad, message in [
        ([NewJob("m:f", after="b")], "record 2: no job here has the ref 'b'"),
        ([NewJob("m:f", ref="a")], "record 2: the ref 'a' is used twice"),
        ([NewJob("m:f", ref="b", after="b")], "wait for each other: b"),
        ([NewJob("m:f", ref="b", after="c"), NewJob("m:f", ref="c", after="b")], "each other: b, c"),
        ([NewJob("nope")], "record 2: unknown job"),
        ([*[NewJob("m:f")] * 5100, NewJob("m:f", after=10**9)], "there is no job 1000000000"),
    ]:
        with pytest.raises(InputError, match=message):
            client.enqueue_many([good, *bad])
    assert (client.list(), sum(client.counts().values()), client.enqueue_many([])) == ([], 0, [])


def test_starting_a_declared_job_starts_its_workflow(cluster):
    client = cluster.configure(GRAPH)
    node = cluster.node()
    for options, steps in [
        ({}, ["keys", "dump", "pack", "upload"]),
        ({"downstream": True}, ["pack", "upload"]),
        ({"only": True}, ["pack"]),
    ]:
        named = client.get(client.enqueue("pack", {"day": 1}, **options))
        ran = [client.get(job) for job in node.drain()]
        assert [job.name for job in ran] == steps
        assert named.name == "pack"
        assert [(job.batch, job.input) for job in ran] == [(named.batch, {"day": 1})] * len(steps)
    assert [job.state for job in client.list(name="alarm")] == ["skipped"] * 2
    with pytest.raises(InputError, match="not both"):
        client.enqueue("pack", only=True, downstream=True)


def test_a_duplicate_key_adds_no_step_of_the_workflow(cluster):
    client = cluster.configure(GRAPH)
    first = client.enqueue("pack", key="k")
    assert client.enqueue_many([NewJob("pack", key="k")] * 2) == [first, first]
    assert len(client.list()) == 5


def test_a_workflow_can_wait_for_a_job_outside_it(cluster):
    client = cluster.configure(GRAPH)
    node = cluster.node()
    outside = client.enqueue("m:f")
    client.enqueue("upload", after=outside)
    assert node.tick() == [outside]
    node.end(outside)
    assert len(node.drain()) == 4


def test_a_batch_is_told_from_the_jobs_around_it_and_leaves_nothing_behind(cluster, client):
    mine = client.enqueue_many([NewJob("m:mine")] * 3)
    between = client.enqueue_many([NewJob("m:other", queue="unserved")] * 2)
    cluster.node().drain(failing=mine[:1])
    mine.append(client.requeue(mine[0]))
    db = cluster.connect()
    with db.write():  # as when two callers draw their ids at the same moment
        db.execute("UPDATE batch_span SET high = ? WHERE low = ?", between[-1], mine[0])

    assert client.ids(batch=mine[0]) == mine
    assert [job.id for job in client.list(batch=mine[0], limit=2)] == mine[:1:-1]
    assert [job.id for job in client.list(batch=mine[0], limit=2, before=mine[2])] == mine[1::-1]
    assert sorted(step.id for step in client.graph(mine[1]).steps) == mine
    assert client.why_unserved(mine[0]) == []

    client.cancel(mine[-1])
    client.remove_many(batch=mine[0])
    assert db.rows("SELECT batch FROM batch_span") == [(between[0],)]
