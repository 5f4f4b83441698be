"""What a connection does ahead of time, or remembers, changes no result."""

import contextlib
import os

import pytest

from nexjob_cli import Client, DatabaseError
from nexjob_cli.store.connect import connect
from nexjob_cli.store.database import HEAVY


def test_a_failure_in_work_that_was_sent_ahead_undoes_the_transaction(cluster):
    db = cluster.connect()
    with pytest.raises(DatabaseError), db.write():
        db.execute("INSERT INTO paused_queue (name) VALUES (?)", "undone")
        db.insert("tag", ("name", "job"), [("twice", job % HEAVY) for job in range(HEAVY + 1)])
    left = cluster.connect().rows("SELECT name FROM paused_queue UNION ALL SELECT name FROM tag")
    assert left == []


def test_a_connection_that_gave_up_with_work_under_way_can_be_used_again(cluster):
    db = cluster.connect()
    for _ in range(2):
        with pytest.raises(KeyError), db.write():
            db.insert("tag", ("name", "job"), [("undone", job) for job in range(HEAVY)])
            db.execute("DELETE FROM edge WHERE parent = ?", 1)
            raise KeyError
    assert db.rows("SELECT name FROM tag") == []


def test_a_daemon_that_starts_after_a_client_is_woken_by_it(tmp_path):
    path = str(tmp_path / "nexjob.db")
    with Client(db=path) as client, contextlib.closing(connect(path)) as db:
        os.utime(f"{path}-sync", (0, 0))  # long unchanged, so the client keeps its listing
        client.enqueue("m:f")
        db.node_token = "late"
        with contextlib.closing(db.listen()) as listener:
            assert not listener.woken()
            client.enqueue("m:f")
            assert listener.woken()
