"""cancel, run-now, rm and queue pauses."""

import pytest

from nexjob_cli import NewJob
from nexjob_cli.model.errors import InputError
from tests.support.waiting import wait_until


def test_cancel_ends_a_job_in_every_idle_state(cluster, client):
    node = cluster.node()
    retrying = client.enqueue("m:f")
    node.tick()
    node.finish(retrying, "failed")
    queued, scheduled = client.enqueue("m:f"), client.enqueue("m:f", delay="1h")
    waiting = client.enqueue("m:f", after=scheduled)
    ids = [waiting, retrying, queued, scheduled]
    assert cluster.states(*ids) == ["waiting", "retrying", "queued", "scheduled"]

    assert all(client.cancel(job) for job in ids)

    assert {(job.state, job.reason) for job in client.list()} == {("cancelled", "cancelled on request")}
    assert not client.cancel(queued)
    cluster.advance("2h")
    assert node.tick() == []
    cluster.assert_counts_are_exact()


def test_cancel_reaches_the_node_that_runs_the_job_and_then_its_descendants(cluster, client):
    holder, other = cluster.node(), cluster.node()
    job = client.enqueue("m:f")
    child = client.enqueue("m:f", after=job)
    grandchild = client.enqueue("m:f", after=child)
    cleanup = client.enqueue("m:f", after=job, when="always")
    holder.tick()

    assert client.cancel_many(ids=[job]).stopping == [job]
    assert client.cancel_many(ids=[job]).refused == {job: "it is already being stopped"}
    assert (other.tick(), holder.tick()) == ([], [])
    assert (other.orders.stop, holder.orders.stop) == ({}, {job: "cancelled on request"})

    holder.finish(job, "cancelled")
    assert cluster.states(job, child, grandchild, cleanup) == ["cancelled"] * 3 + ["queued"]
    assert cluster.reason(grandchild) == f"parent {child} was cancelled"


def test_cancel_stops_a_real_process_and_requeue_resumes_its_chain(project):
    project.daemon()
    client = project.client
    once = "test -e began || { trap 'echo > stopped; exit' TERM; echo > began; sleep 100 & wait; }"
    job = client.enqueue(shell=once, cwd=str(project.folder))
    child = client.enqueue(shell="true", after=job)
    wait_until(lambda: project.read("began"))

    client.cancel(job)

    assert client.wait_all([job, child], timeout=20) == {job: "cancelled", child: "cancelled"}
    assert project.read("stopped")
    copies = client.requeue_many(ids=[job]).copies
    assert client.wait(copies[child], timeout=20).state == "succeeded"


def test_a_job_that_was_told_to_stop_never_runs_again_but_keeps_a_success(cluster, client):
    node = cluster.node()
    kinds = ["failed", "timed_out", "interrupted", "released", "succeeded"]
    ids = client.enqueue_many([NewJob("m:f")] * len(kinds))
    node.tick()
    client.cancel_many(state="running")
    for job, kind in zip(ids, kinds, strict=True):
        node.end(job, kind)
    assert node.tick() == []
    assert cluster.states(*ids) == ["cancelled"] * 4 + ["succeeded"]


def test_cancel_follows_a_long_chain_with_no_daemon(cluster, client):
    ids = client.enqueue_many(NewJob("m:f", ref=str(n), after=str(n - 1) if n else None) for n in range(120))
    assert client.cancel_many(ids=ids[:1]).descendants == ids[1:]
    assert client.counts()["cancelled"] == 120


def test_run_now_ends_a_delay_or_a_backoff_and_nothing_else(cluster, client):
    node = cluster.node()
    retrying = client.enqueue("m:f")
    node.tick()
    node.finish(retrying, "failed")
    scheduled = client.enqueue("m:f", delay="1h")
    waiting = client.enqueue("m:f", after=scheduled, delay="1d")
    assert node.tick() == []

    assert client.run_now_many(ids=[retrying, scheduled, waiting]).changed == [retrying, scheduled, waiting]

    assert cluster.states(retrying, scheduled, waiting) == ["queued", "queued", "waiting"]
    assert client.run_now_many(ids=[scheduled]).refused == {
        scheduled: "it is queued, with no delay or backoff to end"
    }
    assert node.drain() == [retrying, scheduled, waiting]
    assert not client.run_now(scheduled)


def test_rm_takes_only_final_jobs_that_nothing_waits_on(cluster, client):
    done, needed = client.enqueue("m:f", tags=["t"]), client.enqueue("m:f")
    cluster.node().drain()
    unfinished = client.enqueue("m:f", after=needed, delay="1h")

    changes = client.remove_many(ids=[done, needed, unfinished, 999])

    assert changes.changed == [done]
    assert changes.refused == {
        needed: f"job {unfinished} still waits on it",
        unfinished: "it is scheduled, and only a finished job can be removed: cancel it first",
        999: "there is no such job",
    }
    assert (client.get(done), client.ids(tags="t"), client.attempts(done)) == (None, [], [])
    client.cancel(unfinished)
    assert client.remove_many(queue="default").changed == [needed, unfinished]
    assert client.enqueue("m:f") > unfinished
    cluster.assert_counts_are_exact()


def test_a_dry_run_says_what_the_action_would_do_and_changes_nothing(cluster, client):
    failed = client.enqueue("m:f")
    client.enqueue("m:f", after=failed)
    cluster.node().drain(failing=[failed])
    client.enqueue("m:f", after=client.enqueue("m:f", delay="1h"))

    for action in (client.run_now_many, client.requeue_many, client.cancel_many, client.remove_many):
        before = client.list(), client.counts()
        foreseen = action(queue="default", dry_run=True)
        assert (client.list(), client.counts()) == before
        done = action(queue="default")
        assert foreseen.changed == done.changed != []
        assert foreseen.descendants == done.descendants


def test_an_action_needs_ids_or_a_filter(cluster, client):
    job = client.enqueue("m:f")
    for filters in ({}, {"tags": []}, {"state": None}):
        with pytest.raises(InputError, match="say which jobs"):
            client.cancel_many(**filters)
    assert client.cancel_many(ids=[]).changed == []
    assert "filters" in client.cancel_many(ids=[job], queue="other").refused[job]
    assert cluster.state(job) == "queued"


def test_a_pause_holds_for_every_node_and_only_for_its_queue(cluster, client):
    first = cluster.node(queues=["a", "b"])
    running = client.enqueue("m:f", queue="a")
    first.tick()
    assert (client.pause_queue("a"), client.pause_queue("a")) == (True, False)
    held, free = client.enqueue("m:f", queue="a"), client.enqueue("m:f", queue="b")
    first.end(running)

    later = cluster.node(queues=["a", "b"])
    assert (first.tick(), later.tick()) == ([free], [])
    assert cluster.state(running) == "succeeded"

    assert (client.resume_queue("a"), client.resume_queue("a")) == (True, False)
    assert later.tick() == [held]
