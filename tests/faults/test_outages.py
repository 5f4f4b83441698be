"""A Postgres that stops, hangs, turns read-only or loses a reply, and one behind PgBouncer."""

import psycopg
import pytest

from nexjob_cli import Client, DatabaseError, NewJob
from tests.faults import held
from tests.support.pgbouncer import PGBOUNCER, pgbouncer
from tests.support.waiting import wait_until


@pytest.fixture
def project(postgres_server, postgres_project):
    held.set_up(postgres_project)
    return postgres_project


def test_an_outage_stops_only_the_jobs_that_hold_a_slot(project, postgres_server):
    # A longer lease, since each node must be back within one of the other.
    held.set_up(project, lease=3, settings="[queues.other]")
    daemons = [project.daemon("--queue", queue) for queue in ("default", "other")]
    outlasting = [held.hold(project, retries=0), held.hold(project, retries=0, queue="other")]
    ending, limited = held.hold(project, retries=0), held.hold(project, "limited")
    backlog = project.client.enqueue_many([NewJob("work:quick")] * 3000)

    postgres_server.stop("immediate")
    held.release(project, ending)
    wait_until(lambda: not held.is_alive(held.starts(project, limited)[0]), what="the slot to be given up")
    postgres_server.start()
    daemons[0].wait_for_log("answers again")
    postgres_server.restart("fast")

    assert set(project.client.wait_all([ending, *backlog], 60).values()) == {"succeeded"}
    assert held.ran(project) == backlog
    held.wait_for_beats(project, leases=1.6)
    held.release(project, limited, *outlasting)
    for job in outlasting:
        assert project.wait_for(job, "succeeded").attempt == 1
    project.wait_for(limited, "succeeded")
    assert held.outcomes(project, limited)[0] == "interrupted"
    assert [daemon.stop() for daemon in daemons] == [0, 0]


def test_a_cut_off_node_has_stopped_its_limited_job_when_another_starts_it(project, proxy):
    first = project.daemon(env={"NEXJOB_DB": proxy.url}, through=held.another_host())
    limited, free = held.hold(project, "limited"), held.hold(project)
    on_first = [process.pid for process in first.tree()]
    project.daemon()

    def still_running(job):
        return held.starts(project, job)[0] in map(held.pid_on_its_host, filter(held.is_alive, on_first))

    assert still_running(limited)
    proxy.stall()
    held.started(project, limited, times=2)
    assert not still_running(limited)
    held.started(project, free, times=2)
    assert still_running(free)

    proxy.resume()
    first.wait_for_log("given up for dead")
    assert not still_running(free)
    held.release(project, limited, free)
    assert [project.wait_for(job, "succeeded").result for job in (limited, free)] == [2, 2]


STUBBORN = """
[jobs.stubborn]
command = "trap 'touch told' TERM; echo 1 $$ >started-$NEXJOB_JOB_ID; while :; do sleep 0.1; done"
kill_after = 2
"""


def test_timeouts_cancellation_and_term_work_while_the_database_hangs(project, proxy):
    held.set_up(project, settings=f"shutdown_timeout = 0.5\n{STUBBORN}")
    daemon = project.daemon(env={"NEXJOB_DB": proxy.url})
    cancelled, timed = held.hold(project, "stubborn"), held.hold(project, timeout=2, retries=0)
    last = held.hold(project, retries=0)
    project.client.cancel(cancelled)
    wait_until((project.folder / "told").exists)
    proxy.stall()
    pids = [held.started(project, job) for job in (cancelled, timed)]
    wait_until(lambda: not any(map(held.is_alive, pids)), what="the jobs to be stopped")
    daemon.wait_for_log("running jobs go on")

    proxy.cut()
    proxy.resume()
    project.wait_for(cancelled, "cancelled")
    project.wait_for(timed, "failed")
    assert held.outcomes(project, timed) == ["timed_out"]
    assert project.client.get(last).state == "running"

    proxy.stall()
    assert daemon.stop() == 1
    assert "could not be recorded" in daemon.log
    assert not held.is_alive(held.started(project, last))


def test_a_node_that_was_given_up_for_dead_waits_for_the_database(project, postgres_server):
    daemon = project.daemon()
    with psycopg.connect(project.db, autocommit=True) as connection:
        connection.execute(
            "ALTER TABLE nexjob.node ADD CONSTRAINT closed CHECK (id = 1); DELETE FROM nexjob.node"
        )
        daemon.wait_for_log("(?s)given up for dead.*this is retried")
        connection.execute("ALTER TABLE nexjob.node DROP CONSTRAINT closed")
    project.wait_for(project.client.enqueue("work:quick"), "succeeded")


def test_a_server_that_turns_read_only_is_waited_for(project, postgres_server):
    daemon = project.daemon()
    job = held.hold(project, retries=0)
    with psycopg.connect(postgres_server.url, autocommit=True) as admin:
        try:
            admin.execute("ALTER SYSTEM SET default_transaction_read_only = on")
            admin.execute("SELECT pg_reload_conf()")
            wait_until(lambda: admin.execute("SHOW transaction_read_only").fetchone() == ("on",))
            with pytest.raises(DatabaseError, match="read-only"), Client(project.db) as client:
                client.enqueue("work:quick")
            held.release(project, job)
            daemon.wait_for_log("read-only")
        finally:
            admin.execute("ALTER SYSTEM RESET default_transaction_read_only")
            admin.execute("SELECT pg_reload_conf()")
    assert project.wait_for(job, "succeeded").attempt == 1


def test_a_commit_whose_reply_is_lost_takes_effect_once(project, proxy):
    project.write("parent.py", "def job(ctx): print('hello'); ctx.enqueue('work:quick'); return 'the result'")
    project.daemon(env={"NEXJOB_DB": proxy.url})

    proxy.lose_commit_reply(after="read by the claim")
    claimed = project.client.enqueue("work:quick", retries=0, tags=["read by the claim"])
    assert project.wait_for(claimed, "succeeded").attempt == 1
    assert proxy.has_struck

    proxy.lose_commit_reply(after="the result")
    recorded = project.client.enqueue("parent:job", retries=0)
    project.wait_for(recorded, "succeeded")
    follow_up = project.wait_for(recorded + 1, "succeeded").id
    assert proxy.has_struck
    assert project.client.output(recorded) == b"hello\n"
    assert held.ran(project) == [claimed, follow_up]

    with Client(proxy.url) as client, pytest.raises(DatabaseError, match="may have been stored"):
        proxy.lose_commit_reply(after="the input")
        client.enqueue("work:quick", "the input", queue="unserved")
    assert len(project.client.list()) == 4


def test_a_callers_open_transaction_holds_up_only_what_it_touches(project):
    daemon = project.daemon()
    parent = held.hold(project, retries=0)
    with psycopg.connect(project.db) as connection:
        child = project.client.enqueue("work:quick", after=parent, key="k", connection=connection)
        held.release(project, parent)
        wait_until(lambda: project.read(f"ended-{parent}"))
        held.wait_for_beats(project, leases=1)
        project.wait_for(project.client.enqueue("work:quick"), "succeeded")
        assert project.client.get(child) is None
    project.wait_for(child, "succeeded")
    assert held.outcomes(project, parent) == ["succeeded"]
    assert daemon.stop() == 0


@pytest.mark.skipif(not PGBOUNCER, reason="PGBOUNCER IS NOT TESTED: apt-get install pgbouncer")
def test_everything_works_through_pgbouncer_in_transaction_mode(project, postgres_server):
    held.set_up(project, settings='poll_interval = 0.2\n[jobs.tick]\ncommand = "echo hi"\nevery = "1s"')
    with pgbouncer(postgres_server, project.db) as url:
        project.db = project.env["NEXJOB_DB"] = url
        daemons = [project.daemon(), project.daemon()]
        cancelled = held.hold(project, "limited", key="k")
        assert project.client.enqueue("limited", key="k") == cancelled
        ids = project.client.enqueue_many([NewJob("work:quick", after=cancelled, when="always")] * 500)
        project.client.cancel(cancelled)
        assert set(project.client.wait_all(ids, 30).values()) == {"succeeded"}
        assert held.ran(project) == ids
        ticks = wait_until(lambda: project.client.ids(name="tick", state="succeeded"))
        assert project.client.output(ticks[0]) == b"hi\n"
        assert [daemon.stop() for daemon in daemons] == [0, 0]
        assert not any("retried" in daemon.log for daemon in daemons)
