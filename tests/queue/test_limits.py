"""Resources, rates, max_concurrent, max_per_group and queue workers."""

from nexjob_cli import NewJob
from tests.support.waiting import wait_until

STRIPE = """
    resources.stripe = { max_concurrent = 3 }
    resources.mail = { rate = "3/m" }
    [jobs]
    charge = { entrypoint = "m:charge", resources = ["stripe"] }
    refund = { entrypoint = "m:refund", resources = ["stripe"] }
    mail = { entrypoint = "m:mail", resources = ["mail"] }
    both = { entrypoint = "m:both", resources = ["mail", "stripe"] }
    alone = { entrypoint = "m:alone", max_concurrent = 1 }
"""


def test_a_resource_is_shared_by_its_jobs_on_all_nodes_and_delays_no_others(cluster):
    client = cluster.configure(STRIPE)
    first, second = cluster.node(workers=2), cluster.node()
    limited = client.enqueue_many([NewJob("charge"), NewJob("refund")] * 10)
    free = client.enqueue_many([NewJob("m:free")] * 3)

    assert first.tick() == limited[:2]
    assert second.tick(ahead=50) == [limited[2], *free]
    assert second.tick() == []
    first.finish(limited[0])
    assert second.tick() == [limited[3]]


def test_every_ending_gives_the_slot_back(cluster):
    client = cluster.configure(STRIPE)
    node = cluster.node()
    client.enqueue_many([NewJob("alone")] * 10)
    for kind in ("succeeded", "failed", "aborted", "timed_out", "cancelled", "interrupted", "released"):
        (job,) = node.tick()
        node.end(job, kind)
    assert len(node.tick()) == 1


def test_a_job_that_is_being_stopped_keeps_its_slot(cluster):
    client = cluster.configure(STRIPE)
    node = cluster.node()
    stopped, following = client.enqueue_many([NewJob("alone")] * 2)
    node.tick()
    client.cancel(stopped)
    assert node.tick() == []
    node.end(stopped, "cancelled")
    assert node.tick() == [following]


def test_a_limit_applies_to_jobs_enqueued_before_it_was_declared(cluster):
    cluster.new_client().enqueue_many([NewJob("m:charge")] * 5)
    cluster.configure(STRIPE)
    assert len(cluster.node().tick(ahead=50)) == 3


def test_a_rate_bounds_the_starts_in_any_sliding_period(cluster):
    client = cluster.configure(STRIPE)
    first, second = cluster.node(), cluster.node()
    client.enqueue("mail")
    assert len(first.drain()) == 1
    cluster.advance("40s")
    client.enqueue_many([NewJob("mail")] * 10)
    assert len(second.drain()) == 2
    for wait, starts in [("19s", 0), ("2s", 1), ("38s", 0), ("2s", 2), ("10m", 3)]:
        cluster.advance(wait)
        assert len(first.drain() + second.drain()) == starts


def test_a_rate_has_room_again_while_earlier_jobs_still_run(cluster):
    client = cluster.configure(STRIPE)
    node = cluster.node()
    client.enqueue_many([NewJob("mail")] * 10)
    assert (len(node.tick()), node.tick()) == (3, [])
    cluster.advance("59s")
    assert (node.tick(), node.orders.next_in <= 1.1) == ([], True)
    cluster.advance("2s")
    assert len(node.tick()) == 3


def test_a_start_that_never_happened_goes_back_to_its_rate_and_no_other_does(cluster):
    client = cluster.configure(STRIPE)
    node = cluster.node()
    client.enqueue_many([NewJob("mail")] * 10)

    def starts_used():
        return client.status().resources[0].rate_used

    unstarted, failed, _ = node.tick()
    node.report.starts.pop(0)
    node.end(failed, "aborted")
    node.finish(unstarted, "released")
    assert starts_used() == 2
    assert (node.tick(), node.tick(), starts_used()) == ([unstarted], [], 3)
    cluster.advance("2m")
    assert starts_used() == 0
    assert (len(node.tick(slots=9)), starts_used()) == (3, 3)


def test_a_job_takes_all_of_its_resources_or_none(cluster):
    client = cluster.configure(STRIPE)
    node = cluster.node()
    client.enqueue_many([NewJob("charge")] * 3 + [NewJob("both")] * 3)
    mails = client.enqueue_many([NewJob("mail")] * 3)
    assert node.tick()[3:] == mails


def test_max_per_group_holds_across_nodes_and_spares_jobs_with_no_group(cluster):
    client = cluster.configure("queues.default.max_per_group = 2")
    first, second = cluster.node(workers=1), cluster.node()
    a = client.enqueue_many([NewJob("m:f", group="a"), NewJob("m:g", group="a")] * 3)
    assert first.tick() == a[:1]
    b = client.enqueue_many([NewJob("m:f", group="b")] * 3)
    plain = client.enqueue_many([NewJob("m:f")] * 3)
    assert sorted(second.tick(ahead=50)) == [a[1], *b[:2], *plain]
    first.finish(a[0])
    assert second.tick() == [a[2]]


def test_queue_workers_are_counted_on_each_node(cluster):
    client = cluster.configure("queues.reports.workers = 2")
    first, second = cluster.node(), cluster.node()
    reports = client.enqueue_many([NewJob("m:f", queue="reports")] * 9)
    assert (first.tick(ahead=50), second.tick(), first.tick()) == (reports[:2], reports[2:4], [])
    other = client.enqueue("m:f")
    first.end(reports[0])
    assert sorted(first.tick()) == [reports[4], other]


def test_a_window_gates_starts_only(cluster):
    client = cluster.configure('queues.default.window = { start = "13:00", end = "14:00" }')
    node = cluster.node(workers=1)
    first, _ = client.enqueue_many([NewJob("m:f")] * 2)
    assert node.tick() == []
    cluster.advance("1h")
    assert node.tick() == [first]
    cluster.advance("1h")
    assert (node.tick(slots=5), node.orders.stop) == ([], {})


def test_three_daemons_use_all_of_a_resource_and_no_more_while_other_jobs_flow(project):
    project.write(
        "m.py",
        """
        import os, time

        def held():
            began = time.time()
            while not os.path.exists("go"):
                time.sleep(0.01)
            time.sleep(0.02)
            return began, time.time()

        def rated(): pass
        def free(): pass
        """,
    )
    project.write(
        "jobs.toml",
        """
        workers = 3
        resources = { slots = { max_concurrent = 4 }, calls = { rate = "7/h" } }
        jobs.held = { entrypoint = "m:held", resources = ["slots"] }
        jobs.rated = { entrypoint = "m:rated", resources = ["calls"] }
        """,
    )
    for daemon in [project.daemon(ready=False) for _ in range(3)]:
        daemon.wait_for_log(r"\bready\b", timeout=60)
    client = project.client
    held = client.enqueue_many([NewJob("held")] * 40)
    client.enqueue_many([NewJob("rated")] * 20)

    client.wait_all(client.enqueue_many([NewJob("m:free")] * 300), timeout=60)
    wait_until(lambda: len(client.ids(name="held", state="running")) == 4, what="the resource to fill")
    wait_until(lambda: len(client.ids(name="rated", state="succeeded")) == 7, what="the rate to be used")
    project.write("go", "")
    client.wait_all(held, timeout=60)

    spans = [job.result for job in client.list(name="held")]
    assert max(sum(began <= at < ended for began, ended in spans) for at, _ in spans) <= 4
    assert len(client.ids(name="rated", state="queued")) == 13
