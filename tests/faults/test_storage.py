"""Many writers, stalled readers, full disks and awkward text."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import psycopg

from nexjob_cli import InputError, NewJob
from tests.faults import held
from tests.support.project import NEXJOB
from tests.support.waiting import wait_until

# Forked after the imports, so that they really do arrive together.
CROWD = """
import multiprocessing, sys
from nexjob_cli import Client
import nexjob_cli.store.postgres

count, key = int(sys.argv[1]), sys.argv[2] or None
everyone = multiprocessing.Barrier(count)

def enqueue(_):
    everyone.wait()
    return Client().enqueue("work:quick", key=key)

with multiprocessing.get_context("fork").Pool(count) as pool:
    print(*pool.map(enqueue, range(count), chunksize=1))
"""


def crowd(project, count, key=""):
    return project.spawn(sys.executable, "-c", CROWD, count, key)


def ids_given_to(crowd):
    assert crowd.wait(90) == 0, crowd.log
    return [int(word) for word in crowd.stdout.split()]


def test_32_processes_set_up_one_database_at_once(project):
    ids = ids_given_to(crowd(project, 32))
    assert len(ids) == 32
    assert sorted(ids) == project.client.ids()


def test_one_key_from_many_processes_makes_one_job(sqlite_project):
    ids = ids_given_to(crowd(sqlite_project, 8, "key"))
    assert [*set(ids)] == sqlite_project.client.ids()


def test_a_key_whose_first_taker_rolls_back_makes_one_job(postgres_project):
    project = postgres_project
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
    with psycopg.connect(project.db) as first, psycopg.connect(project.db, autocommit=True) as watcher:
        undone = project.client.enqueue("work:quick", key="key", connection=first)
        others = crowd(project, 8, "key")
        wait_until(lambda: watcher.execute(waiting).fetchone() == (8,), what="all to wait for the key")
        first.rollback()
    assert [*set(ids_given_to(others))] == project.client.ids() != [undone]


def test_a_listing_into_a_stalled_pipe_does_not_hold_the_log_back(sqlite_project):
    project = sqlite_project
    project.client.enqueue_many([NewJob("work:quick")] * 5000)
    with subprocess.Popen([NEXJOB, "ls", "--all"], env=project.env, stdout=subprocess.PIPE) as listing:
        listing.stdout.readline()
        wait_until(lambda: "pipe_write" in Path(f"/proc/{listing.pid}/wchan").read_text(), what="a stall")
        for _ in range(60):
            project.client.enqueue("work:quick", "x" * 500_000)
        assert os.path.getsize(f"{project.db}-wal") < 10 * 2**20
        assert listing.poll() is None
        listing.kill()


def test_a_full_disk_refuses_new_jobs_and_loses_none(sqlite_project, tmp_path):
    project, disk = sqlite_project, tmp_path / "disk"
    disk.mkdir()
    held.set_up(project)
    database = project.env["NEXJOB_DB"] = f"{disk}/nexjob.db"
    mount = f'mount -t tmpfs -o size=4m small {disk} && exec "$@"'
    daemon = project.daemon(through=(*held.in_namespaces("--mount"), "sh", "-c", mount, "sh"))
    inside = ("nsenter", f"--target={daemon.pid}", "--user", "--mount", "--preserve-credentials", "--wd")

    def run(*command):
        process = project.spawn(*inside, *command)
        return process.wait(60), process.stdout, process.log

    job = int(run(NEXJOB, "enqueue", "work:hold", "--retries", "0")[1])
    held.started(project, job)
    filler = Path(f"/proc/{daemon.pid}/root{disk}/filler")
    with contextlib.suppress(OSError):
        filler.write_bytes(bytes(4 * 2**20))
    held.release(project, job)
    daemon.wait_for_log("full.*this is retried")
    code, printed, complaint = run(NEXJOB, "enqueue", "work:quick")
    assert (code, printed) == (1, "")
    assert "full" in complaint
    assert "Traceback" not in complaint

    filler.unlink()
    assert run(NEXJOB, "enqueue", "work:quick", "--wait", "--after", job)[0] == 0
    assert len(held.starts(project, job)) == len(held.ran(project)) == 1
    check = f"import sqlite3; print(*sqlite3.connect({database!r}).execute('PRAGMA integrity_check'))"
    assert run(sys.executable, "-c", check)[1] == "('ok',)\n"


AWKWARD = """
def echo(ctx, input):
    ctx.progress(1, input)
    ctx.save_checkpoint(input)
    return input

def complain(input):
    raise ValueError(input)

def abort(ctx, input):
    ctx.abort(input)

def pass_on(ctx, input):
    ctx.enqueue("work:quick", tags=[input])
"""


def test_nul_and_lone_surrogates_are_kept_or_refused_and_never_stick(project):
    held.set_up(project)
    project.write("awkward.py", AWKWARD)
    daemon, client = project.daemon(), project.client
    for text in ("a\0b", "a\ud800b"):
        with contextlib.suppress(InputError):
            echo = project.wait_for(client.enqueue("awkward:echo", text), "succeeded")
            assert echo.input == echo.result == text
            for name in ("complain", "abort"):
                assert project.wait_for(client.enqueue(f"awkward:{name}", text, retries=0), "failed").error
            project.wait_for(client.enqueue("awkward:pass_on", text, retries=0))
        with contextlib.suppress(InputError):
            assert project.wait_for(client.enqueue("work:quick", tags=[text])).tags == [text]
    assert client.counts()["failed"] >= 2
    assert daemon.stop() == 0
    assert "retried" not in daemon.log
