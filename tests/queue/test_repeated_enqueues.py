"""A client keeps what it has worked out, and nothing of one call leaks into the next."""

import json
from datetime import timedelta
from types import MappingProxyType

import pytest

from nexjob_cli import InputError, NewJob


@pytest.mark.parametrize(("option", "field"), [("delay", "run_at"), ("deadline", "deadline")])
def test_a_time_counts_from_each_call(cluster, client, option, field):
    first = client.enqueue("m:f", **{option: "1h"})
    cluster.advance("10m")
    second = client.enqueue("m:f", **{option: "1h"})
    assert getattr(client.get(second), field) - getattr(client.get(first), field) == timedelta(minutes=10)


def test_a_command_runs_where_its_own_call_was_made(cluster, client, tmp_path, monkeypatch):
    folders = [str(tmp_path), "/"]
    for folder in folders:
        monkeypatch.chdir(folder)
        client.enqueue(shell="true")
    node = cluster.node()
    assert [node.running[job].task.launch.cwd for job in node.tick(slots=2)] == folders


@pytest.mark.parametrize("given_as", [lambda same: same, MappingProxyType])
def test_options_that_change_in_place_are_read_afresh(client, given_as):
    tags, context = [], {}
    for n in "12":
        tags[:], context["n"] = [n], n
        job = client.get(client.enqueue("m:f", tags=tags, context=given_as(context)))
        assert (job.tags, job.context) == ([n], {"n": n})


def test_an_inherited_context_goes_only_to_the_jobs_enqueued_under_it(client, monkeypatch):
    for context in ({}, {"trace": "1"}, {}):
        monkeypatch.setenv("NEXJOB_CONTEXT", json.dumps(context))
        assert client.get(client.enqueue("m:f")).context == context


def test_a_mistake_is_refused_even_after_a_value_that_equals_it(client):
    client.enqueue("m:f", priority=1)
    with pytest.raises(InputError, match="priority"):
        client.enqueue("m:f", priority=True)


def test_an_id_is_never_given_out_again(client):
    ids = client.enqueue_many([NewJob("m:f")] * 3)
    client.cancel_many(ids=ids)
    for job in reversed(ids):
        client.remove(job)
    assert client.enqueue("m:f") > ids[-1]


def test_packed_ids_are_those_of_the_jobs_in_order(client):
    for jobs in (
        [NewJob("m:f", 0), NewJob("m:f", 1)],
        [NewJob("m:f", 0, after="b"), NewJob("m:f", 1, ref="b")],
    ):
        assert [client.get(job).input for job in client.enqueue_packed(iter(jobs))] == [0, 1]
