"""Size limits, and text that databases dislike."""

import itertools
import json
import sys
from unittest import mock

import pytest

from nexjob_cli import NewJob
from nexjob_cli.model import checks
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.job import Selection
from nexjob_cli.runner.values import result_json
from nexjob_cli.store import control
from nexjob_cli.store.requeue import requeue

AWKWARD = "a\0b\ud800c\udfff"
QUOTES = "'\"\\ %s ? {a,b} $1 \t\n é 😀 FROM job"


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def test_what_is_at_a_limit_is_stored_whole(cluster, client):
    tags = [f"{n:02}".ljust(256, "😀") for n in range(64)]
    wide = "".join(chr(0x1F300 + n * 7 % 1500) for n in range(400))
    for input in ("x" * (2**20 - 2), "é" * (2**19 - 1), nested(100)):
        assert client.get(client.enqueue("m:f", input)).input == input
    job = client.get(client.enqueue("m:f", tags=tags, key=wide, group=wide[:256]))
    assert (job.tags, job.key, job.group) == (tags, wide, wide[:256])
    assert len(cluster.node().drain()) == 4


def test_what_is_past_a_limit_is_refused_by_name(client):
    for options, message in [
        ({"input": "x" * (2**20 - 1)}, "1 MiB"),
        ({"input": nested(101)}, "nested .*100"),
        ({"input": nested(100_000)}, "nested .*100"),
        ({"input": {"a": [float("nan")]}}, "JSON"),
        ({"input": float("-inf")}, "JSON"),
        ({"tags": map(str, range(65))}, "limit is 64"),
        ({"tags": ["x" * 257]}, "limit is 256"),
        ({"key": "x" * 401}, "limit is 400"),
        ({"priority": 2**31}, "whole number"),
        ({"after": 2**63}, "whole number"),
    ]:
        with pytest.raises(InputError, match=message):
            client.enqueue("m:f", **options)
    assert client.list() == []


def test_an_endless_batch_is_refused(sqlite_project, monkeypatch):
    monkeypatch.setattr(checks, "MAX_BATCH", 12_000)  # reaching the real limit takes several seconds
    with pytest.raises(InputError, match="at most 12,000 jobs"):
        sqlite_project.client.enqueue_many(itertools.repeat(NewJob("m:f")))
    assert sqlite_project.client.list() == []


def test_nul_and_lone_surrogates_survive_in_values_and_never_stick_a_job(cluster):
    client = cluster.configure('defaults.on_failure = "m:page"')
    node = cluster.node()
    good, bad, missing = client.enqueue_many(NewJob(f"m:f{n}", {AWKWARD: AWKWARD}) for n in range(3))
    child = client.enqueue("m:f", after=good)
    node.tick()
    assert client.report_progress(good, 1, 50, AWKWARD)
    node.end(good, result=AWKWARD, follow_ups=[{"target": "m:next", "input": AWKWARD}])
    node.end(bad, "aborted", error=AWKWARD)
    node.end(missing, "foreign", error=AWKWARD)

    assert len(node.drain()) == 3

    assert (client.get(good).input, client.get(good).result) == ({AWKWARD: AWKWARD}, AWKWARD)
    assert client.get(bad).error == r"a\x00b\ud800c\udfff"
    assert client.list(name="m:page")[0].input["input"] == {AWKWARD: AWKWARD}
    assert client.list(name="m:next")[0].input == AWKWARD
    assert cluster.states(child, missing) == ["succeeded", "queued"]


def test_nul_and_lone_surrogates_are_refused_in_names(client):
    for text in ("a\0", "a\ud800"):
        for option in ("tags", "queue", "group", "key", "shell", "exec"):
            with pytest.raises(InputError, match="NUL or bytes"):
                client.enqueue(None if option in ("shell", "exec") else "m:f", **{option: text})
        for option in ("tags", "queue", "name", "app"):
            with pytest.raises(InputError, match="NUL or bytes"):
                client.list(**{option: text})


def test_quotes_and_placeholders_stay_text(cluster):
    client = cluster.configure("queues.default.max_per_group = 1")
    node = cluster.node(queues=[QUOTES, "default"])
    named = {"tags": [QUOTES, "NULL"], "group": QUOTES, "key": QUOTES, "queue": QUOTES}
    job = client.enqueue("m:f", QUOTES, **named)
    grouped = client.enqueue_many([NewJob("m:f", group=QUOTES, tags=[QUOTES])] * 30)
    assert {name: getattr(client.get(job), name) for name in named} == named
    assert client.enqueue("m:f", key=QUOTES) == job
    assert client.ids(queue=QUOTES, tags=[QUOTES, "NULL"]) == [job]
    assert node.tick() + node.tick() == [job, grouped[0]]
    node.finish(job)
    assert client.remove(job)
    assert client.ids(tags=QUOTES) == grouped


def test_jobs_that_were_due_ages_ago_have_waited_only_since_they_were_enqueued(cluster, client):
    client.enqueue_many([NewJob("m:f", at="0002-01-01T00:00Z")] * 200)
    assert len(cluster.node().drain(slots=200)) == 200
    assert client.activity()[0].waited == 0


def test_a_deadline_beyond_the_calendar_can_still_be_listed(client):
    client.enqueue("m:f", at="9998-12-01T00:00", deadline="100y")
    assert [job.deadline.year for job in client.list()] == [9999]


def test_a_number_too_long_for_other_processes_to_read_is_never_stored(client):
    limit = sys.get_int_max_str_digits()
    sys.set_int_max_str_digits(0)
    try:
        result = result_json(10**5000)
        with pytest.raises(InputError, match="4,300 digits"):
            client.enqueue("m:f", 10**5000)
        client.enqueue("m:f", [10**4299, "1" * 5000])
    finally:
        sys.set_int_max_str_digits(limit)
    assert json.loads(result).startswith("<repr, because")
    assert client.list()[0].input == [10**4299, "1" * 5000]


def test_a_long_chain_is_cancelled_and_requeued_in_a_few_statements(cluster, client, monkeypatch):
    ids = client.enqueue_many(NewJob("m:f", ref=str(n), after=str(n - 1) if n else None) for n in range(300))
    db = cluster.connect()
    monkeypatch.setattr(db, "rows", queries := mock.Mock(wraps=db.rows))
    with db.write():
        assert control.cancel_jobs(db, ids[:1], "enough").descendants == ids[1:]
        assert requeue(db, Selection(ids=(ids[0],))).descendants == ids[1:]
    assert queries.call_count < 150
    assert client.get(ids[-1]).reason == f"parent {ids[-2]} was cancelled"
    cluster.assert_counts_are_exact()


@pytest.mark.parametrize("awkward", ["\x1f", "\x1e", "a\x1fb", "NULL", "\\N", "{a,b}"])
def test_no_text_is_taken_for_a_separator_or_a_null_in_bulk(client, awkward):
    groups = ["plain", awkward, None, "é"]
    ids = client.enqueue_many([NewJob("m:f", group=group, tags=group) for group in groups])
    assert [client.get(job).group for job in ids] == groups
    assert client.ids(tags=awkward) == ids[1:2]
