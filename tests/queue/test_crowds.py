"""Hundreds of names or groups that are all free to start."""

import random
from collections import Counter

import pytest

from nexjob_cli import NewJob
from nexjob_cli.node import crowd
from nexjob_cli.store import claims

NAMES = crowd.FEWEST + 30


def jobs_of_many_names(count, **options):
    return [NewJob(f"m:f{n % NAMES}", **options) for n in range(count)]


@pytest.mark.parametrize("slots", [2, 50])
def test_they_start_in_order_though_their_lanes_are_read_once(cluster, client, monkeypatch, slots):
    chance = random.Random(slots)
    jobs = [job._replace(priority=chance.choice([0, 0, 0, 5])) for job in jobs_of_many_names(2 * NAMES)]
    jobs += [NewJob("m:f0")] * 20
    chance.shuffle(jobs)
    node = cluster.node()
    priorities = dict(zip(client.enqueue_many(jobs), (job.priority or 0 for job in jobs), strict=True))
    found, heads = [], claims.heads
    monkeypatch.setattr(claims, "heads", lambda db: found.append(heads(db)) or found[-1])

    assert node.drain(slots=slots) == sorted(priorities, key=lambda job: (-priorities[job], job))
    assert [len(each) for each in found] == [NAMES, 0]


def test_urgent_work_goes_next_whether_it_is_new_or_was_freed_by_the_node(cluster, client):
    node = cluster.node()
    ids = client.enqueue_many(jobs_of_many_names(NAMES))
    child = client.enqueue("m:child", priority=9, after=ids[0])
    assert node.tick(slots=1) == ids[:1]
    new = client.enqueue("m:urgent", priority=9)
    assert node.tick(slots=1) == [new]
    node.end(ids[0])
    assert node.tick(slots=1) == [child]


def test_an_old_job_that_someone_else_frees_is_seen_by_the_time_the_node_names(cluster, client):
    node = cluster.node()
    old = client.enqueue("m:old", priority=9, delay="1h")
    client.enqueue_many(jobs_of_many_names(NAMES))
    node.tick(slots=1)
    client.run_now(old)
    started = node.tick(slots=1)
    assert 0 < node.orders.due_at - cluster.now < 100_000
    cluster.now = node.orders.due_at
    assert old in started + node.tick(slots=1)


def test_a_group_that_comes_to_the_front_of_its_lane_gets_its_turn(cluster, client):
    node = cluster.node()
    client.enqueue_many(jobs_of_many_names(NAMES))
    client.enqueue_many([NewJob("m:mixed", priority=1)] * 2 + [NewJob("m:mixed")])
    grouped = client.enqueue("m:mixed", group="tenant")
    assert grouped in node.drain(slots=1)[:4]


def test_a_pause_and_another_nodes_claims_count_at_once(cluster, client):
    first, second = cluster.node(), cluster.node()
    ids = client.enqueue_many(jobs_of_many_names(NAMES))
    assert first.tick(slots=1) + second.tick(slots=60) + first.tick(slots=2) == ids[:63]
    client.pause_queue("default")
    assert first.tick(slots=2) == []


def test_names_that_wait_for_a_resource_hide_no_others(cluster):
    declared = [f'jobs.scarce{n} = {{ entrypoint = "m:s{n}", resources = ["one"] }}' for n in range(NAMES)]
    client = cluster.configure("\n".join(["resources.one.max_concurrent = 1", *declared]))
    node = cluster.node()
    scarce = client.enqueue_many([NewJob(f"scarce{n}") for n in range(NAMES)])
    free = client.enqueue_many(jobs_of_many_names(4))
    assert [job for _ in range(6) for job in node.tick(slots=1)] == [scarce[0], *free]


def test_each_of_very_many_groups_has_a_turn_before_any_has_a_second(cluster, client):
    groups = [f"tenant{n}" for n in range(500)]
    jobs = [NewJob("m:f", group=group) for group in groups for _ in range(9)]
    group_of = dict(zip(client.enqueue_many(jobs), (job.group for job in jobs), strict=True))
    node = cluster.node()
    started = node.tick(slots=0, ahead=1000) + node.tick(slots=0, ahead=1000)
    assert Counter(group_of[job] for job in started) == dict.fromkeys(groups, 4)
