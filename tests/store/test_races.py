"""Two Postgres transactions at once, in a forced order. SQLite's writers take turns, and cannot race."""

import contextlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import psycopg
import pytest

from nexjob_cli import NewJob
from tests.support.waiting import wait_until

WAITERS = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


@pytest.fixture
def database(postgres_database):
    return postgres_database


@pytest.fixture
def transaction(database):
    """A caller's own connection."""
    with psycopg.connect(database) as connection:
        yield connection


@pytest.fixture
def overlap(database):
    def overlap(node, rival, **room):
        """Run a tick up to its commit, let `rival` run until it ends or has to wait, and then commit."""
        commit, started = node.db._commit, []

        def late_commit(**options):
            node.db.rows("SELECT 1")  # statements with no result may still be unsent
            started.append(future := threads.submit(rival))
            wait_until(lambda: future.done() or watcher.execute(WAITERS).rowcount, interval=0.005)
            commit(**options)

        with (
            ThreadPoolExecutor(1) as threads,
            psycopg.connect(database, autocommit=True) as watcher,
            mock.patch.object(node.db, "_commit", late_commit),
        ):
            return node.tick(**room), started[0].result()

    return overlap


def test_a_tick_that_reads_priorities_ahead_leaves_the_next_ones_to_another_node(cluster, client, overlap):
    first, second = cluster.node(), cluster.node()
    ids = client.enqueue_many(NewJob("m:f", priority=-n) for n in range(300))
    overlap(first, lambda: second.tick(slots=2), slots=0, ahead=66)
    assert (list(first.running), list(second.running)) == (ids[:66], ids[66:68])


@pytest.mark.parametrize(("ending", "fate"), [("succeeded", "queued"), ("aborted", "cancelled")])
def test_a_child_enqueued_while_its_parent_is_finishing(cluster, client, overlap, ending, fate):
    node = cluster.node()
    parent = client.enqueue("m:f")
    node.tick()
    node.end(parent, ending)
    _, child = overlap(node, lambda: client.enqueue("m:f", after=parent), slots=0)
    assert cluster.state(child) == fate


@pytest.mark.parametrize("commits", [True, False])
def test_a_parent_that_finishes_while_an_open_transaction_gives_it_a_child(
    cluster, client, transaction, commits
):
    node = cluster.node()
    parent, other = client.enqueue_many([NewJob("m:f")] * 2)
    child = client.enqueue("m:f", after=parent, connection=transaction)
    assert node.tick() == [parent, other]
    node.end(parent)
    node.end(other)
    later = client.enqueue("m:f")
    assert (node.tick(), cluster.states(parent, other)) == ([later], ["running", "succeeded"])

    transaction.commit() if commits else transaction.rollback()

    assert node.tick() == [child] * commits
    assert cluster.state(parent) == "succeeded"
    cluster.assert_counts_are_exact()


def test_a_held_parent_expires_or_is_cancelled_only_once_its_new_child_can_be_seen(
    cluster, client, transaction
):
    node = cluster.node()
    failing = client.enqueue("m:f")
    parents = [client.enqueue("m:f", after=failing), client.enqueue("m:f", deadline="1s", queue="unserved")]
    children = [client.enqueue("m:f", after=parent, connection=transaction) for parent in parents]
    cluster.advance("1s")
    node.drain(failing=[failing])
    assert cluster.state(failing) == "failed"

    transaction.commit()
    node.tick()

    assert cluster.states(*parents, *children) == ["cancelled", "expired", "cancelled", "cancelled"]


@pytest.mark.parametrize(
    ("endings", "when", "fate"),
    [
        (("succeeded", "succeeded"), "success", "queued"),
        (("succeeded", "aborted"), "success", "cancelled"),
        (("aborted", "aborted"), "success", "cancelled"),
        (("aborted", "succeeded"), "failure", "queued"),
    ],
)
def test_two_parents_finishing_on_two_nodes(cluster, client, overlap, endings, when, fate):
    nodes = cluster.node(), cluster.node()
    parents = client.enqueue_many([NewJob("m:f")] * 2)
    child = client.enqueue("m:f", after=parents, when=when)
    for node, ending in zip(nodes, endings, strict=True):
        node.end(*node.tick(slots=1), ending)
    overlap(nodes[0], lambda: nodes[1].tick(slots=0), slots=0)
    assert cluster.state(child) == fate
    cluster.assert_counts_are_exact()


def test_a_tick_does_not_wait_for_a_descendant_that_another_holds(cluster, client, transaction):
    node = cluster.node()
    ids = client.enqueue_many(
        [NewJob("m:f", ref="a"), NewJob("m:f", ref="b", after="a"), NewJob("m:f", after="b")]
    )
    node.tick()
    transaction.execute("SELECT 1 FROM nexjob.live WHERE job = %s FOR NO KEY UPDATE", ids[2:])
    node.finish(ids[0], "aborted")
    assert cluster.states(*ids) == ["failed", "waiting", "waiting"]
    assert node.orders.next_in < 1

    transaction.rollback()
    node.tick()

    assert cluster.states(*ids) == ["failed", "cancelled", "cancelled"]


def test_two_nodes_claiming_at_once_share_no_job_and_exceed_no_limit(cluster, overlap):
    client = cluster.configure('jobs.few = { entrypoint = "m:few", max_concurrent = 2, priority = 1 }')
    first, second = cluster.node(), cluster.node()
    few, free = client.enqueue_many([NewJob("few")] * 5), client.enqueue_many([NewJob("m:f")] * 4)
    ours, theirs = overlap(first, second.tick, slots=1)
    assert (ours, theirs, second.tick()) == (few[:1], free, few[1:2])


def test_a_cancel_that_meets_a_claim_stops_the_job(cluster, client, overlap):
    node = cluster.node()
    job = client.enqueue("m:f")
    claimed, changes = overlap(node, lambda: client.cancel_many(state="queued"))
    assert claimed == changes.stopping == [job]
    node.tick()
    assert list(node.orders.stop) == [job]


@pytest.mark.parametrize("commits", [True, False])
def test_a_key_that_an_open_transaction_holds_defers_a_follow_up_and_nothing_else(
    cluster, client, transaction, commits
):
    node = cluster.node()
    job, other = client.enqueue_many([NewJob("m:f")] * 2)
    node.tick()
    client.enqueue("m:theirs", key="k", connection=transaction)
    node.end(job, follow_ups=[{"target": "m:ours", "key": "k"}])
    node.finish(other)
    assert cluster.states(job, other) == ["running", "succeeded"]

    transaction.commit() if commits else transaction.rollback()

    assert [client.get(each).name for each in node.tick()] == ["m:theirs" if commits else "m:ours"]
    assert cluster.state(job) == "succeeded"
    cluster.assert_counts_are_exact()


def test_a_key_that_an_open_transaction_holds_delays_a_schedule_and_nothing_else(
    cluster, client, transaction
):
    node = cluster.node()
    client.upsert_schedule("poll", "m:ours", every="1m", key="k")
    client.enqueue("m:theirs", key="k", connection=transaction)
    other = client.enqueue("m:f")
    cluster.advance("1m")
    assert node.tick() == [other]

    transaction.rollback()

    assert [client.get(each).name for each in node.tick()] == ["m:ours"]


def test_a_key_whose_first_taker_rolls_back_goes_to_exactly_one_of_the_rest(cluster, client, transaction):
    lost = client.enqueue("m:f", key="k", connection=transaction)
    with ThreadPoolExecutor(3) as threads, psycopg.connect(cluster.database, autocommit=True) as watcher:
        rivals = [threads.submit(client.enqueue, "m:f", key="k") for _ in range(3)]
        wait_until(lambda: watcher.execute(WAITERS).rowcount == 3)
        transaction.rollback()
    assert {rival.result() for rival in rivals} == {job.id for job in client.list()} != {lost}
    assert len(client.list()) == 1


def test_requeues_at_once_copy_each_job_once(cluster, client):
    parents = client.enqueue_many([NewJob("m:f")] * 4)
    client.enqueue("m:child", after=parents)
    cluster.node().drain(failing=parents)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(client.requeue, parents))
    assert len(client.ids(name="m:child", state="waiting")) == 1


def test_nodes_and_a_canceller_working_on_one_graph_strand_nothing(cluster, client):
    choices = random.Random(1)
    ids = client.enqueue_many(
        NewJob(
            "m:f",
            ref=str(n),
            after=[str(each) for each in choices.sample(range(n), 3)] if n >= 60 else None,
            when=choices.choice(["success", "always", "always"]),
        )
        for n in range(300)
    )
    nodes, done = [cluster.node(workers=4) for _ in range(3)], threading.Event()

    def work(node):
        while not done.is_set():
            node.drain(failing=ids[::17])

    with ThreadPoolExecutor(3) as threads, contextlib.ExitStack() as stack:
        stack.callback(done.set)
        workers = [threads.submit(work, node) for node in nodes]
        for _ in range(15):
            client.cancel_many(ids=choices.sample(ids, 6))
        wait_until(lambda: any(each.done() for each in workers) or all(job.is_final for job in client.list()))
    assert [each.result() for each in workers] == [None] * 3
    cluster.assert_counts_are_exact()
