"""Priorities, age, and turns between queues and between groups."""

import random
from collections import Counter
from unittest import mock

import pytest

from nexjob_cli import NewJob

SCARCE = """
    resources.one.max_concurrent = 1
    jobs.scarce = { entrypoint = "m:scarce", resources = ["one"] }
    queues = { a = {}, b = {}, z = {} }
"""


def groups_of(client, ids):
    groups = {job.id: job.group for job in client.list(ids=ids)}
    return [groups[job] for job in ids]


@pytest.mark.parametrize("slots", [1, 7, 100])
def test_higher_priority_goes_first_and_then_the_oldest_whatever_the_job(cluster, client, slots):
    choose = random.Random(slots).choice
    jobs = [
        NewJob(
            choose(["m:a", "m:b", "m:c"]),
            priority=choose([-(2**31), 0, 0, 2**31 - 1]),
            retries=choose([0, 1]),
        )
        for _ in range(40)
    ]
    ids = client.enqueue_many(jobs)
    expected = sorted(ids, key=lambda job: (-jobs[ids.index(job)].priority, job))
    assert cluster.node().drain(slots=slots) == expected


@pytest.mark.parametrize(("slots", "ahead"), [(3, 0), (2, 37), (2, 1000)])
def test_many_priorities_keep_their_order_whether_each_has_few_jobs_or_many(cluster, client, slots, ahead):
    chance = random.Random(ahead)
    levels = [(level, chance.choice([1, 1, 1, 2, 3, 4, 5, 20])) for level in range(-30, 30)]
    priorities = [level for level, size in levels for _ in range(size)]
    chance.shuffle(priorities)
    ids = client.enqueue_many(
        NewJob("m:a" if level % 5 else chance.choice(["m:a", "m:b"]), priority=level, group=group)
        for level in priorities
        for group in [None if level % 11 else "g"]
    )
    expected = [job for _, job in sorted(zip([-level for level in priorities], ids, strict=True))]
    assert cluster.node().drain(slots=slots, ahead=ahead) == expected
    cluster.assert_counts_are_exact()


def test_jobs_that_each_have_their_own_priority_are_claimed_in_a_few_queries(cluster, client, monkeypatch):
    node = cluster.node()
    ids = client.enqueue_many(NewJob("m:f", priority=n) for n in range(500))
    monkeypatch.setattr(node.db, "rows", queries := mock.Mock(wraps=node.db.rows))
    assert node.tick(slots=0, ahead=400) == ids[::-1][:400]
    assert queries.call_count < 200


def test_a_job_that_needs_a_free_worker_is_not_overtaken_by_jobs_claimed_ahead(cluster, client):
    node = cluster.node()
    first, command, _ = client.enqueue_many([NewJob("m:f"), NewJob(shell="true"), NewJob("m:f")])
    assert node.tick(slots=0, ahead=10) == [first]
    assert node.tick(slots=1) == [command]


def test_higher_queues_are_served_first_and_equal_ones_take_turns(cluster):
    client = cluster.configure("queues = { a = {}, b = {}, urgent = { priority = 1 } }")
    ids = {
        q: client.enqueue_many([NewJob("m:f", queue=q, priority=-len(q))] * 3) for q in ("a", "b", "urgent")
    }
    in_turn = [job for pair in zip(ids["a"], ids["b"], strict=True) for job in pair]
    assert cluster.node().drain(slots=1) == ids["urgent"] + in_turn


@pytest.mark.parametrize("slots", [1, 4, 100])
def test_groups_take_turns_and_each_goes_oldest_first(cluster, client, slots):
    jobs = [NewJob(f"m:f{n % 2}", group=group) for group in (None, "a", "b b", "é") for n in range(6)]
    ids = client.enqueue_many(jobs)
    assert cluster.node().drain(slots=slots) == [job for turn in range(6) for job in ids[turn::6]]


def test_a_tenants_backlog_delays_another_tenants_first_job_by_one_turn_at_most(cluster, client):
    node = cluster.node()
    client.enqueue_many([NewJob("m:f", group="big")] * 4000)
    for tenant in ("a tenant that sorts before", "one that sorts after", None):
        node.tick(slots=3, ahead=20)
        job = client.enqueue("m:f", group=tenant)
        assert job in node.tick(slots=1) + node.tick(slots=1)


def test_jobs_of_a_higher_priority_do_not_upset_the_turns_below(cluster, client):
    node = cluster.node()
    client.enqueue_many([NewJob("m:f", group=group) for group in "abc" for _ in range(6)])
    started = []
    for _ in range(6):
        urgent = client.enqueue("m:f", priority=1)
        assert node.tick(slots=1) == [urgent]
        started += node.tick(slots=1)
    assert groups_of(client, started) == list("abcabc")


@pytest.mark.parametrize("slots", [1, 5])
@pytest.mark.parametrize("rivals", ["group", "queue"])
def test_rivals_for_a_resource_take_turns_while_other_jobs_flow(cluster, rivals, slots):
    client = cluster.configure(SCARCE)
    node = cluster.node()
    scarce = client.enqueue_many([NewJob("scarce", **{rivals: name}) for name in "ab" for _ in range(10)])
    client.enqueue_many([NewJob("m:free", **{rivals: "z"})] * 200)
    started = []
    while len(started) < 6:
        claimed = node.tick(slots) + node.tick(slots)
        started += [job for job in claimed if job in scarce]
        for job in claimed:
            node.end(job)
    assert Counter(getattr(client.get(job), rivals) for job in started[:6]) == {"a": 3, "b": 3}


def test_an_old_job_that_comes_back_during_a_fast_drain_is_not_passed_over(cluster, client):
    old = client.enqueue("m:f", delay="1h")
    newer = client.enqueue_many([NewJob("m:f")] * 700)
    node = cluster.node()
    assert node.tick(slots=0, ahead=300) == newer[:300]
    client.run_now(old)
    cluster.advance("1s")
    assert node.tick(slots=0, ahead=300) == [old, *newer[300:599]]
