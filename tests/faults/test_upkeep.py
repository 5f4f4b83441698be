"""`db backup` and `db export`."""

import json
import os
import shutil
import sqlite3
import subprocess
import tracemalloc
from contextlib import closing
from pathlib import Path

import pytest

from nexjob_cli import Client, InputError, NewJob, NexjobError, NotFoundError
from nexjob_cli.client import upkeep
from nexjob_cli.model.address import split_password
from tests.faults import held


def query(path, sql):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def restore(request, project, backup):
    if not project.db.startswith("postgres"):
        assert query(backup, "PRAGMA integrity_check") == [("ok",)]
        assert query(backup, "PRAGMA journal_mode") == [("wal",)]
        return str(backup)
    server = request.getfixturevalue("postgres_server")
    url = server.create_database()
    request.addfinalizer(lambda: server.drop_database(url))
    subprocess.run(["pg_restore", "--no-owner", f"--dbname={url}", backup], check=True)
    return url


def test_a_backup_taken_under_load_can_be_restored_beside_the_original(project, request):
    held.set_up(project, lease=15)
    project.daemon()
    running = held.hold(project, retries=0)
    ids = project.client.enqueue_many([NewJob("work:quick")] * 3000)
    project.run("db", "backup", "copy")
    assert (project.folder / "copy").stat().st_mode & 0o777 == 0o600

    restored = restore(request, project, project.folder / "copy")
    project.burst("--db", restored)
    with Client(restored) as copy:
        assert copy.ids(state="succeeded") == ids
        assert copy.counts()["succeeded"] == len(ids)
        assert "restored" in copy.get(running).error
        assert copy.enqueue("work:quick") > ids[-1]
    held.release(project, running)
    project.wait_for(running, "succeeded")


def test_pg_dump_is_not_given_the_password_as_an_argument(postgres_project):
    project = postgres_project
    project.client.enqueue("work:quick")
    spy = project.write(
        "bin/pg_dump", f'#!/bin/sh\necho "$@" >arguments\nexec {shutil.which("pg_dump")} "$@"'
    )
    spy.chmod(0o755)
    done = project.run("db", "backup", "copy", env={"PATH": f"{spy.parent}:{os.environ['PATH']}"})
    public, password = split_password(project.db)
    assert public in project.read("arguments")
    assert f":{password}@" not in project.read("arguments") + done.stderr


@pytest.mark.parametrize("write", [upkeep.back_up, upkeep.export_history])
def test_nothing_is_replaced_unasked_or_left_half_written(sqlite_project, write):
    project, file = sqlite_project, sqlite_project.folder / "precious"
    with pytest.raises(NotFoundError):
        write(project.db, str(file))
    assert not os.path.exists(project.db)

    project.client.enqueue("work:quick")
    file.write_text("precious")
    with pytest.raises(InputError, match="--force"):
        write(project.db, str(file))
    for unfit in (project.db, f"{project.db}-wal", str(project.folder)):
        with pytest.raises(InputError):
            write(project.db, unfit, overwrite=True)
    with pytest.raises(NexjobError, match="cannot write"):
        write(project.db, str(project.folder / "missing/copy"))
    assert file.read_text() == "precious"

    write(project.db, str(file), overwrite=True)
    assert query(file, "PRAGMA integrity_check") == [("ok",)]
    assert os.listdir(project.folder) == ["precious"]


def test_an_export_has_the_history_in_the_documented_tables(project):
    held.set_up(project, settings="[defaults]\nbackoff = { initial = 0.001 }")
    client = project.client
    parent = client.enqueue(shell="echo héllo", input={"odd": "\0"}, tags=["a", "b"], group="g")
    child = client.enqueue(shell=r"printf '\377'; exit 3", after=parent, retries=1)
    waiting = client.enqueue("work:quick", delay="1h")
    project.daemon()
    project.wait_for(child, "failed")
    assert "3 jobs" in project.run("db", "export", "history.db").stderr

    file = project.folder / "history.db"
    assert file.stat().st_mode & 0o777 == 0o600
    states = [(parent, "succeeded"), (child, "failed"), (waiting, "scheduled")]
    assert query(file, "SELECT id, state FROM jobs ORDER BY id") == states
    [(input, group, took)] = query(
        file, 'SELECT input, "group", julianday(finished_at) - julianday(created_at) FROM jobs LIMIT 1'
    )
    assert (json.loads(input), group) == ({"odd": "\0"}, "g")
    assert took > 0
    attempts = [(parent, 1, "succeeded", 0), (child, 1, "failed", 3), (child, 2, "failed", 3)]
    assert query(file, "SELECT job, number, outcome, exit_code FROM attempts ORDER BY 1, 2") == attempts
    printed = [(parent, 1, "héllo\n"), (child, 1, b"\xff"), (child, 2, b"\xff")]
    assert query(file, "SELECT * FROM outputs ORDER BY 1, 2") == printed
    assert query(file, "SELECT * FROM tags") == [(parent, "a"), (parent, "b")]
    assert query(file, "SELECT * FROM parents") == [(child, parent)]

    manual = (Path(__file__).parents[2] / "docs/reliability.md").read_text().splitlines()
    for table, column in query(
        file, "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'"
    ):
        assert any(line.startswith(f"| `{table}` |") and f"`{column}`" in line for line in manual), column


def test_an_export_holds_little_in_memory(sqlite_project):
    project = sqlite_project
    project.client.enqueue_many([NewJob("work:quick", "x" * 10_000)] * 2050)
    tracemalloc.start()
    try:
        assert upkeep.export_history(project.db, str(project.folder / "history.db")) == 2050
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()
    assert query(project.folder / "history.db", "SELECT count(*) FROM jobs") == [(2050,)]
