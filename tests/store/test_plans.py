"""No hot statement reads a whole big table, though the database has never gathered statistics.

The work is counted by the database itself, so these tests do not depend on how the SQL is written.
"""

import contextlib
from unittest import mock

import psycopg
import pytest

from nexjob_cli import NewJob
from nexjob_cli.store.database import Database
from nexjob_cli.store.sqlite import Sqlite
from tests.queue.cluster import Cluster

HEAP = 3000  # jobs of each kind that lie in the way
FILE = """
    resources.one.max_concurrent = 1
    resources.quota.rate = "3000/9d"
    jobs.metered = { entrypoint = "m:metered", resources = ["quota"], priority = 9 }
    queues = { paused = {}, tenants = { max_per_group = 1 } }
    jobs.scarce = { entrypoint = "m:scarce", resources = ["one"], priority = 9 }
    jobs.watched = { entrypoint = "m:watched", on_failure = "m:page", priority = 5 }
"""
ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'nexjob'::regnamespace
"""
# A bare scan takes SQLite 3 steps a row, and any useful one more than this.
STEPS_A_ROW = 5


@contextlib.contextmanager
def reading_less_than_a_heap(what):
    """Count the rows that every transaction reads, on any connection."""
    rows = []

    def metered(transaction):
        @contextlib.contextmanager
        def wrapper(db):
            with transaction(db), (_steps if isinstance(db, Sqlite) else _tuples)(db, rows):
                yield

        return wrapper

    with mock.patch.multiple(Database, read=metered(Database.read), write=metered(Database.write)):
        yield
    assert 0 < sum(rows) < HEAP, what


@contextlib.contextmanager
def _steps(db, rows):
    db._connection.set_progress_handler(lambda: rows.append(10 / STEPS_A_ROW), 10)
    yield
    db._connection.set_progress_handler(None, 0)


@contextlib.contextmanager
def _tuples(db, rows):
    before = db.value(ROWS_READ)
    yield
    rows.append(db.value(ROWS_READ) - before)


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def crowded(request, tmp_path_factory):
    """A few old jobs to look for, under heaps of newer ones in every common state."""
    folder = tmp_path_factory.mktemp("plans")
    with contextlib.ExitStack() as stack:
        database = str(folder / "nexjob.db")
        if request.param == "postgres":
            server = request.getfixturevalue("postgres_server")
            database = server.create_database()
            stack.callback(server.drop_database, database)
        cluster = stack.enter_context(contextlib.closing(Cluster(folder, database)))
        _fill(cluster)
        yield cluster


def _fill(cluster):
    client = cluster.configure(FILE)
    node = cluster.node()
    _forbid_statistics(cluster)
    rare = NewJob("m:rare", tags=["common", "rare"])
    ids = client.enqueue_many([rare, rare, rare._replace(queue="rare"), rare._replace(delay="9d")])
    node.drain(failing=ids[:1])
    heap = NewJob("m:f", tags=["common"])
    client.cancel_many(ids=client.enqueue_many([heap] * HEAP))
    client.enqueue_many([heap] * HEAP)
    client.enqueue_many([heap._replace(target="metered")] * (HEAP + 1))  # and so its quota stays used up
    node.drain(slots=1000)
    client.pause_queue("paused")
    for job in (
        heap._replace(queue="paused"),
        heap._replace(queue="tenants", group="big"),
        heap._replace(target="scarce"),
        heap._replace(after=ids[3], deadline="9d"),
        heap,
    ):
        client.enqueue_many([job] * HEAP)
    cluster.advance("1h")
    client.enqueue("m:f", priority=-1)
    for _ in range(3):  # lets the start-up chores end, and the limits fill
        node.tick(slots=3)
    client.list(limit=1)  # Postgres reads the index entries of old row versions once, and then marks them


def _forbid_statistics(cluster):
    if cluster.database.startswith("postgres"):
        with psycopg.connect(cluster.database) as connection:
            for (table,) in connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'nexjob'"):
                connection.execute(f"ALTER TABLE nexjob.{table} SET (autovacuum_enabled = off)")


def test_the_meter_sees_a_scan(crowded):
    db = crowded.nodes[0].db
    with pytest.raises(AssertionError, match="a scan"), reading_less_than_a_heap("a scan"), db.read():
        db.rows("SELECT id FROM job WHERE input = 'absent'")


def test_claiming_passes_blocked_work_by(crowded):
    (node,) = crowded.nodes
    with reading_less_than_a_heap("claim"):
        assert len(node.tick(slots=2, ahead=8)) == 10
    with reading_less_than_a_heap("a tick with no room"):
        node.tick(slots=0)


@pytest.mark.parametrize("ending", ["succeeded", "failed", "aborted", "interrupted"])
def test_settling(crowded, ending):
    (node,), client = crowded.nodes, crowded.client
    job = client.enqueue("watched", key=ending)
    client.enqueue("m:f", after=job)
    assert job in node.tick(slots=4)
    node.end(job, ending, follow_ups=[{"target": "m:f", "key": "next"}])
    node.end(next(each for each, attempt in node.running.items() if attempt.task.name == "scarce"), ending)
    with reading_less_than_a_heap("settle"):
        node.tick(slots=2)


@pytest.mark.parametrize(
    "filters",
    [
        {},
        {"before": 100},
        *({"state": state} for state in ("scheduled", "waiting", "queued", "running")),
        *({"state": state} for state in ("succeeded", "failed", "cancelled")),
        {"state": "queued", "before": 4 * HEAP},
        {"tags": "rare"},
        {"tags": "common"},
        {"tags": ["rare", "common"]},
        {"tags": ["common", "rare"]},
        {"queue": "rare"},
        {"queue": "paused"},
        {"name": "m:rare"},
        {"app": ""},
        {"batch": 1},
        {"since": "1m"},
        {"name": "m:rare", "state": "succeeded"},
        {"queue": "rare", "state": "queued"},
        {"tags": "rare", "state": "succeeded"},
        {"batch": 1, "state": "succeeded"},
    ],
    ids=str,
)
def test_listing(crowded, filters):
    with reading_less_than_a_heap("ls"):
        assert crowded.client.list(limit=5, **filters)


def test_showing_and_counting(crowded):
    client = crowded.client
    for job in (1, 3, *(heaps * HEAP + 10 for heaps in range(7))):
        with reading_less_than_a_heap(f"show {job}"):
            assert client.get(job)
            client.attempts(job)
            client.children(job)
    with reading_less_than_a_heap("counts"):
        client.counts()


def test_enqueueing_and_controlling_one_job(crowded):
    client = crowded.client
    with reading_less_than_a_heap("enqueue"):
        job = client.enqueue("m:f", key="k", tags=["common"], after=2, delay="1h")
        child = client.enqueue("m:f", after=job, key="c", tags=["common"])
    for action, id in [
        (client.run_now, job),
        (client.cancel, job),
        (client.requeue, job),
        (client.remove, child),
    ]:
        with reading_less_than_a_heap(action.__name__):
            assert action(id)
