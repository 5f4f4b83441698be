"""Upgrades. A later nexjob is played by this one with one more migration on its list."""

import sys
from contextlib import closing

import pytest

from nexjob_cli import Client, DatabaseError
from nexjob_cli.store.connect import connect_as_it_is
from nexjob_cli.store.schema import MIGRATIONS, TABLES
from tests.faults import held

NOW, NEXT = len(MIGRATIONS), len(MIGRATIONS) + 1
LATER = """
import multiprocessing, runpy, sys
from nexjob_cli.store.schema import MIGRATIONS, Migration
MIGRATIONS.append(Migration({statements!r}, additive={additive}))
"""
AS_COMMAND = "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
AS_CROWD = """
import nexjob_cli.store.postgres
from nexjob_cli import Client
everyone = multiprocessing.Barrier(12)

def enqueue(_):
    everyone.wait()
    return Client().enqueue("work:quick")

with multiprocessing.get_context("fork").Pool(12) as pool:
    pool.map(enqueue, range(12), chunksize=1)
"""


def later(*, additive, statements="ALTER TABLE job ADD COLUMN extra text", then=AS_COMMAND):
    return sys.executable, "-c", LATER.format(statements=statements, additive=additive) + then


def run_later(project, *args, **migration):
    process = project.start(*args, through=later(**migration))
    return process.wait(60), process.log


def rows(project, sql):
    with closing(connect_as_it_is(project.db, create=False)) as db:
        return db.rows(sql)


def versions(project):
    return rows(project, "SELECT version, oldest FROM meta")[0]


def contents(project):
    with closing(connect_as_it_is(project.db, create=False)) as db, db.read():
        return {table: sorted(map(repr, db.rows(f"SELECT * FROM {table}"))) for table in TABLES}


def test_an_additive_migration_runs_once_by_itself_and_older_daemons_keep_working(project):
    project.write("work.py", held.WORK)
    daemon = project.daemon()
    job, (_, oldest) = held.hold(project, retries=0), versions(project)
    crowd = project.spawn(*later(additive=True, then=AS_CROWD))
    assert crowd.wait(60) == 0, crowd.log
    assert versions(project) == (NEXT, oldest)
    held.release(project, job)
    assert list(project.client.wait_all(project.client.ids(), 30).values()) == ["succeeded"] * 13
    assert daemon.stop() == 0


def test_a_breaking_migration_waits_for_the_command_and_for_daemons_to_stop(project):
    daemon = project.daemon()
    code, complaint = run_later(project, "enqueue", "work:quick", additive=False)
    assert code == 1
    assert "nexjob db migrate" in complaint
    code, complaint = run_later(project, "db", "migrate", additive=False)
    assert code == 1
    assert f":{daemon.pid}" in complaint
    assert versions(project)[0] == NOW

    daemon.stop()
    code, remark = run_later(project, "db", "migrate", additive=False)
    assert code == 0
    assert f"from format {NOW} to {NEXT}" in remark
    assert versions(project) == (NEXT, NEXT)


def test_a_migration_that_fails_changes_nothing(project):
    project.client.enqueue("work:quick")
    before = contents(project)
    statements = "ALTER TABLE job ADD COLUMN extra text; SELECT nothing FROM job"
    assert run_later(project, "db", "migrate", additive=False, statements=statements)[0] == 1
    assert contents(project) == before


def test_a_database_from_a_newer_program_is_refused_untouched_even_by_a_running_daemon(project):
    held.set_up(project)
    daemon = project.daemon()
    job = held.hold(project)
    with closing(connect_as_it_is(project.db, create=False)) as db, db.write():
        db.lock("node 1")  # between two ticks
        db.execute("UPDATE meta SET version = ?, oldest = ?", NEXT, NEXT)
    before = contents(project)
    held.release(project, job)
    assert daemon.wait() == 1
    assert "upgrade nexjob" in daemon.log
    assert project.read(f"ended-{job}")
    with pytest.raises(DatabaseError, match="newer nexjob"), Client(project.db) as client:
        client.enqueue("work:quick")
    assert project.run("db", "migrate", check=False).returncode == 1
    after = contents(project)
    del before["node"], after["node"]  # a heartbeat may have been under way
    assert after == before
