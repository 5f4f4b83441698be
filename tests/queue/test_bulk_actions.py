"""Actions on many jobs go a part at a time. That must bound their memory, and change no result."""

import tracemalloc

import pytest

from nexjob_cli import NewJob
from nexjob_cli.store.database import in_parts


def limit_parts(monkeypatch, size):
    monkeypatch.setattr(in_parts, "__defaults__", (size,))


def chain(length, **options):
    return [NewJob("m:f", ref=str(n), after=str(n - 1) if n else None, **options) for n in range(length)]


def test_a_chain_that_is_cancelled_whole_releases_none_of_its_steps(cluster, client, monkeypatch):
    ids = client.enqueue_many(chain(7, when="always", tags="chosen"))
    doomed = [client.enqueue("m:f", after=job) for job in ids[:5]]
    survivor = client.enqueue("m:f", after=ids, when="always")
    limit_parts(monkeypatch, 2)

    changes = client.cancel_many(tags="chosen")

    assert (changes.changed, changes.descendants) == (ids, doomed)
    assert {client.get(job).reason for job in ids} == {"cancelled on request"}
    assert [client.get(job).reason for job in doomed] == [f"parent {job} was cancelled" for job in ids[:5]]
    assert cluster.node().drain() == [survivor]
    cluster.assert_counts_are_exact()


def test_a_requeued_chain_keeps_its_order_and_is_copied_once(cluster, client, monkeypatch):
    ids = client.enqueue_many(chain(7))
    client.cancel(ids[0])
    limit_parts(monkeypatch, 2)

    copies = client.requeue_many(state="cancelled").copies

    assert [client.get(copies[job]).parents for job in ids[1:]] == [[copies[job]] for job in ids[:-1]]
    assert client.requeue_many(state="cancelled").changed == []
    assert cluster.node().drain() == [copies[job] for job in ids]


def test_steps_whose_deadlines_pass_together_all_expire(cluster, client, monkeypatch):
    ids = client.enqueue_many(chain(7, deadline="1m"))
    limit_parts(monkeypatch, 2)
    cluster.advance("2m")

    assert cluster.node().tick() == []
    assert cluster.states(*ids) == ["expired"] * 7


@pytest.mark.parametrize(("action", "bytes_a_job"), [("run_now", 250), ("cancel", 300), ("requeue", 800)])
def test_an_action_keeps_little_more_than_ids(sqlite_project, monkeypatch, action, bytes_a_job):
    client, count = sqlite_project.client, 10_000
    client.enqueue_many(NewJob("m:f", delay="1h") for _ in range(count))
    if action == "requeue":
        client.cancel_many(name="m:f")
    limit_parts(monkeypatch, 200)
    tracemalloc.start()
    try:
        changes = getattr(client, f"{action}_many")(state=["scheduled", "cancelled"])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(changes.changed) == count
    assert peak / count < bytes_a_job
