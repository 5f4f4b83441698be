"""Each reason names what really holds the job back: doing as it says lets the job start."""

import pytest

from nexjob_cli import NewJob

FREE = "nothing holds it back: it starts in its turn"


def test_no_daemon_serves_the_queue(cluster, client):
    plain, odd = client.enqueue("m:f"), client.enqueue("m:f", queue="big reports")
    assert cluster.reason(plain) == "no daemon serves the queue 'default': start one with `nexjob daemon`"
    node = cluster.node()
    assert (cluster.reason(plain), node.tick()) == (FREE, [plain])
    assert cluster.reason(plain) is None
    assert cluster.reason(odd).endswith("start one with `nexjob daemon --queue 'big reports'`")
    assert cluster.node(queues=["big reports"]).tick() == [odd]


def test_the_daemon_to_start_is_the_right_one_when_the_file_has_an_app(cluster):
    client = cluster.configure('app = "billing"')
    own = client.enqueue("m:f")
    assert cluster.reason(own).endswith("`nexjob daemon` and the jobs file of app 'billing'")
    node = cluster.node()
    stray = cluster.new_client().enqueue("m:f")
    assert node.tick() == [own]
    assert cluster.reason(stray).endswith("`nexjob daemon --queue default`")
    assert cluster.node(queues=["default"]).tick() == [stray]


def test_a_daemon_that_is_dead_or_shutting_down_serves_nothing(cluster, client):
    dead, draining = cluster.node(), cluster.node()
    job = client.enqueue("m:f")
    dead.die()
    assert cluster.reason(job) == FREE
    draining.node.tick(draining.db, draining.report, None)
    assert "no daemon serves" in cluster.reason(job)


def test_a_running_job_that_is_being_stopped_or_whose_daemon_is_gone(cluster, client):
    node = cluster.node()
    stopped, orphan = client.enqueue_many([NewJob("m:f")] * 2)
    node.tick()
    client.cancel(stopped)
    assert cluster.reason(stopped) == "it is being stopped: cancelled on request"
    node.die()
    assert "is gone: any `nexjob daemon` on this database recovers it" in cluster.reason(orphan)


def test_a_paused_queue(cluster, client):
    node = cluster.node()
    client.pause_queue("default")
    job, later = client.enqueue("m:f"), client.enqueue("m:f", delay="1h")
    paused = "queue 'default' is paused: run `nexjob queue resume default`"
    assert (cluster.reason(job), node.tick()) == (paused, [])
    assert (
        cluster.reason(later) == f"it is due at 13:00 UTC: `nexjob run-now {later}` ends the wait; {paused}"
    )
    client.resume_queue("default")
    assert node.tick() == [job]


def test_a_closed_window(cluster):
    client = cluster.configure(
        """
        queues.default.window = { start = "22:00", end = "06:00" }
        jobs.sync.command = "true"
        jobs.sync.window = { start = "09:00", end = "10:00", timezone = "Asia/Tokyo", days = ["wed"] }
        """
    )
    node = cluster.node()
    job = client.enqueue("sync")
    assert cluster.reason(job).startswith("the window of queue 'default' opens at 22:00 UTC: wait, or change")
    cluster.advance("10h")
    assert node.tick() == []
    assert cluster.reason(job).startswith("its window opens at 09:00 JST on Wed 2030-01-09: wait, or change")
    cluster.advance("26h")
    assert node.tick() == [job]


def test_a_delay_a_backoff_and_a_deadline(cluster, client):
    node = cluster.node()
    job, doomed = client.enqueue("m:f"), client.enqueue("m:f", deadline="1m")
    for each in node.tick():
        node.finish(each, "retry", retry_after=90)
    due = "attempt 1 failed, and the next is due at 12:01:30 UTC"
    assert cluster.reason(job) == f"{due}: `nexjob run-now {job}` ends the wait"
    assert (
        cluster.reason(doomed) == f"{due}, past its deadline: it expires unless you `nexjob run-now {doomed}`"
    )
    cluster.advance("1m")
    assert "deadline has passed, so it will not start" in cluster.reason(doomed)
    client.run_now(job)
    assert (node.tick(), cluster.state(doomed)) == ([job], "expired")


def test_unfinished_parents(cluster, client):
    node = cluster.node()
    parents = client.enqueue_many([NewJob("m:f")] * 7)
    child = client.enqueue("m:f", after=parents)
    assert cluster.reason(child) == "parents 1, 2, 3, 4, 5 and 2 more are unfinished: see `nexjob show 1`"
    for job in node.tick()[:-1]:
        node.finish(job)
    assert cluster.reason(child) == "parent 7 is unfinished: see `nexjob show 7`"
    node.end(7)
    assert node.tick() == [child]


@pytest.mark.parametrize(
    ("limit", "cause", "remedy"),
    [
        ("resources.r.max_concurrent = {}", "resource 'r' is full (1 of 1", "raise its `max_concurrent`"),
        ('resources.r.rate = "{}/h"', "resource 'r' has reached its rate of 1 per 1h", "raise its `rate`"),
        ("jobs.work.max_concurrent = {}", "work is at its max_concurrent of 1", "raise that limit"),
        ("queues.default.max_per_group = {}", "group 'g' is at its max_per_group of 1", "raise that limit"),
        ("queues.default.workers = {}", "queue 'default' is using all of its workers", "more `workers`"),
        ("workers = {}", "the only worker is busy", "more `workers`"),
    ],
)
def test_a_limit(cluster, limit, cause, remedy):
    uses = 'jobs.work.resources = ["r"]' if limit.startswith("resources") else ""
    file = f'jobs.work.entrypoint = "m:f"\n{uses}\n{limit}'
    client = cluster.configure(file.format(1))
    node = cluster.node()
    first, second = client.enqueue_many([NewJob("work", group="g")] * 2)
    assert cluster.reason(second) == FREE
    assert node.tick() + node.tick() == [first]
    for asker in (client, cluster.new_client()):
        assert cause in asker.get(second).reason
        assert remedy in asker.get(second).reason
    cluster.configure(file.format(2))
    node.reload()
    assert (cluster.reason(second), node.tick()) == (FREE, [second])


def test_a_limit_is_named_even_if_the_first_node_on_the_queue_cannot_run_the_job(cluster):
    client = cluster.configure('jobs.work = { command = "true", max_concurrent = 1 }')
    bystander, node = cluster.node(file=False), cluster.node()
    _, second = client.enqueue_many([NewJob("work")] * 2)
    assert (len(bystander.tick()), len(node.tick())) == (0, 1)
    assert "max_concurrent of 1" in cluster.reason(second)


def test_a_job_that_no_node_can_load(cluster, client):
    node = cluster.node()
    job = client.enqueue("mymod:jbo")
    node.tick()
    node.finish(job, "foreign", error="mymod has no jbo")
    assert cluster.reason(job) == (
        "no node can load mymod:jbo (mymod has no jbo): deploy it, or cancel the job if the name is wrong"
    )
    other = cluster.node()
    assert (cluster.reason(job), other.tick()) == (FREE, [job])


@pytest.mark.parametrize(
    ("old_file", "cause", "remedy"),
    [
        ("", "no node declares the job 'work'", "start a daemon whose jobs file has it"),
        ('jobs.work.entrypoint = "m:f"', "no node knows version 2", "deploy code with that `version`"),
    ],
)
def test_a_job_from_a_newer_jobs_file(cluster, old_file, cause, remedy):
    cluster.configure(old_file)
    node = cluster.node()
    job = cluster.configure('jobs.work = { entrypoint = "m:f", version = 2 }').enqueue("work")
    assert node.tick() == []
    assert cause in cluster.reason(job)
    assert remedy in cluster.reason(job)
    node.reload()
    assert (cluster.reason(job), node.tick()) == (FREE, [job])


def test_only_declared(cluster):
    client = cluster.configure("only_declared = true")
    node = cluster.node()
    job = client.enqueue("m:f")
    assert node.tick() == []
    assert (
        cluster.reason(job)
        == "only_declared is set, so no node runs ad hoc jobs: declare it in the jobs file"
    )
    cluster.configure('only_declared = true\njobs.work.entrypoint = "m:f"')
    node.reload()
    assert node.tick() == [job]


def test_a_cancellation_that_has_not_yet_reached_the_end_of_a_long_chain(cluster, client):
    node = cluster.node()
    ids = client.enqueue_many(NewJob("m:f", ref=str(n), after=str(n - 1) if n else None) for n in range(102))
    node.tick()
    node.finish(ids[0], "aborted")
    assert cluster.reason(ids[-1]) == "its parents have ended, and it moves on with the next tick of a daemon"
    assert (node.orders.next_in, node.tick(), cluster.state(ids[-1])) == (0, [], "cancelled")


def test_an_alert_needs_its_jobs_file_but_no_worker(cluster):
    client = cluster.configure('workers = 1\njobs.work = { command = "false", notify = ["root"] }')
    node = cluster.node()
    job, _ = client.enqueue("work"), client.enqueue("m:f")
    node.tick(slots=2)
    client.pause_queue("nexjob.alerts")
    node.finish(job, "failed")
    client.resume_queue("nexjob.alerts")
    (alert,) = client.ids(state="queued")
    assert cluster.reason(alert) == FREE
    node.die()
    assert "where this alert goes: start `nexjob daemon` with it" in cluster.reason(alert)
    assert alert in cluster.node().running
