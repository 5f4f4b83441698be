import pytest

from nexjob_cli import NewJob
from nexjob_cli.model.errors import InputError


def test_each_filter_selects_exactly_and_filters_combine(cluster, client):
    old = client.enqueue("m:f", tags=["tenant:a", "x"])
    failed = client.enqueue("m:g", tags=["tenant:ab"])
    cluster.node().drain(failing=[failed])
    cluster.advance("2h")
    mail, later = client.enqueue_many(
        [NewJob("m:f", queue="mail", tags=["tenant:a"]), NewJob("m:g", delay="1h", tags=["100%_"])]
    )
    command = client.enqueue(shell="echo 'it is' %s")
    billed = cluster.configure('app = "billing"').enqueue("m:f")

    for filters, expected in [
        ({"tags": "tenant:a"}, [old, mail]),
        ({"tags": ["tenant:a", "x"]}, [old]),
        ({"tags": "TENANT:A"}, []),
        ({"tags": "100%_"}, [later]),
        ({"tags": "%"}, []),
        ({"state": "queued"}, [mail, command, billed]),
        ({"state": ["failed", "scheduled"]}, [failed, later]),
        ({"state": "succeeded,canceled"}, [old]),
        ({"queue": ["mail", "billing.default"]}, [mail, billed]),
        ({"name": "m:g"}, [failed, later]),
        ({"name": "echo 'it is' %s"}, [command]),
        ({"batch": mail}, [mail, later]),
        ({"since": "1h"}, [mail, later, command, billed]),
        ({"since": "13:00"}, [mail, later, command, billed]),
        ({"since": "2030-01-07T14:00:01"}, []),
        ({"app": "billing"}, [billed]),
        ({"app": "", "name": "m:f", "state": "queued", "tags": "tenant:a", "since": "1h"}, [mail]),
    ]:
        assert client.ids(**filters) == expected, filters
        assert [job.id for job in client.list(**filters)] == expected[::-1], filters


def test_a_job_whose_time_has_come_is_queued_even_with_no_daemon(cluster, client):
    job = client.enqueue("m:f", delay="1h")
    cluster.advance("1h")
    assert (client.ids(state="queued"), client.ids(state="scheduled")) == ([job], [])
    cluster.assert_counts_are_exact()


def test_listings_and_actions_go_on_past_a_page(client):
    ids = client.enqueue_many([NewJob("m:f", tags=["t"])] * 5003)
    assert [job.id for job in client.list(limit=502, before=ids[-1])] == ids[-2:-504:-1]
    assert client.cancel_many(tags="t").changed == ids
    assert client.remove_many(state="cancelled").changed == ids


def test_a_mistaken_filter_is_refused(client):
    with pytest.raises(InputError, match="state must be one of"):
        client.list(state="done")
    with pytest.raises(TypeError, match="tags"):
        client.cancel_many(tag="a")
