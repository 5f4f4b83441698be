from nexjob_cli import NewJob


def test_a_job_expires_at_its_deadline_whatever_holds_it_back(cluster):
    client = cluster.configure('queues.night.window = { start = "22:00", end = "06:00" }')
    node = cluster.node(queues=["default", "night"])
    retrying = client.enqueue("m:f", deadline="1m")
    node.tick()
    node.finish(retrying, "retry", retry_after=3600)
    client.pause_queue("default")
    parent = client.enqueue("m:f")
    held = client.enqueue_many(
        [
            NewJob("m:f", deadline="1m"),
            NewJob("m:f", deadline="1m", queue="night"),
            NewJob("m:f", deadline="1m", queue="unserved"),
            NewJob("m:f", deadline="1m", after=parent),
            NewJob("m:f", deadline="12:01", delay="1h"),
        ]
    )
    cluster.advance("59s")
    assert (node.tick(), client.counts()["expired"]) == ([], 0)
    assert node.orders.next_in <= 1

    cluster.advance("1s")
    assert node.tick() == []

    assert client.ids(state="expired") == [retrying, *held]
    assert cluster.reason(retrying) == "its deadline passed before its next attempt"
    assert cluster.reason(held[0]) == "its deadline passed before it started"
    cluster.assert_counts_are_exact()


def test_a_running_attempt_may_finish_but_none_starts_after_the_deadline(cluster, client):
    node = cluster.node()
    ids = client.enqueue_many([NewJob("m:f", deadline="1m")] * 3)
    node.tick()
    cluster.advance("2m")
    node.tick()
    assert (cluster.states(*ids), node.orders.stop) == (["running"] * 3, {})
    node.end(ids[0])
    node.end(ids[1], "interrupted")
    node.end(ids[2], "retry", retry_after=0)
    assert node.tick() + node.tick() == []
    assert cluster.states(*ids) == ["succeeded", "expired", "expired"]


def test_a_duration_counts_from_when_the_job_is_due(cluster):
    client = cluster.configure('jobs.sync = { command = "true", deadline = "5m" }')
    job = client.get(client.enqueue("sync", delay="1h"))
    assert (job.deadline - job.run_at).total_seconds() == 300


def test_a_job_born_too_late_expires_at_once_with_its_descendants(cluster, client):
    ids = client.enqueue_many([NewJob("m:f", deadline="2029-01-01", ref="a"), NewJob("m:f", after="a")])
    assert cluster.states(*ids) == ["expired", "cancelled"]


def test_a_job_with_a_deadline_is_never_claimed_ahead_of_a_free_worker(cluster, client):
    client.enqueue("m:f", deadline="1m")
    assert cluster.node().tick(slots=0, ahead=10) == []
