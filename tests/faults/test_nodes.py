"""Nodes that die, freeze or keep bad time. Random kills under load are in tests/chaos."""

from contextlib import closing, suppress
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP

import psutil
import pytest

from nexjob_cli import NewJob
from nexjob_cli.store.connect import connect
from tests.faults import held
from tests.support.waiting import wait_until


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def test_a_restart_on_the_same_host_waits_for_no_lease_and_no_poll(project):
    held.set_up(project, lease=3600, settings="poll_interval = 3600")
    daemon = project.daemon()
    again, once = held.hold(project), held.hold(project, retries=0)
    script = "echo 1 $$ >started-$NEXJOB_JOB_ID; exec sleep 100"
    command = project.client.enqueue(shell=script, cwd=str(project.folder))
    survivor = held.started(project, command)
    # With its launcher gone too, nothing is left to end the command but the next daemon.
    parents = [psutil.Process(daemon.pid), *psutil.Process(daemon.pid).children()]
    daemon.signal(SIGSTOP)
    signal_all(reversed(parents), SIGKILL)
    daemon.wait()
    assert held.is_alive(survivor)

    project.daemon()
    held.started(project, again, times=2)
    assert not held.is_alive(survivor)
    held.release(project, again)
    project.wait_for(again, "succeeded")
    assert held.outcomes(project, again) == ["interrupted", "succeeded"]
    for job in (once, command):
        assert "retries = 0" in project.wait_for(job, "failed").reason
        assert len(held.starts(project, job)) == 1


def test_a_long_job_stays_with_its_node_until_that_host_dies(postgres_project):
    project = postgres_project
    held.set_up(project)
    first = project.daemon(through=held.another_host())
    job = held.hold(project, "limited")
    project.daemon()
    held.wait_for_beats(project, leases=1.5)
    assert held.outcomes(project, job) == [None]

    first.kill()
    last_beat = project.client.nodes()[0].heartbeat_at
    held.started(project, job, times=2)
    interrupted, running = project.client.attempts(job)
    assert interrupted.outcome == "interrupted"
    assert (running.started_at - last_beat).total_seconds() >= held.LEASE


def test_a_thawed_nodes_late_results_change_nothing(postgres_project):
    project = postgres_project
    held.set_up(project)
    first = project.daemon(through=held.another_host())
    again, once = held.hold(project), held.hold(project, retries=0)
    frozen = first.tree()[1]
    frozen.suspend()
    held.release(project, again, once)
    wait_until(lambda: project.read(f"ended-{again}") and project.read(f"ended-{once}"))
    second = project.daemon()
    before = [project.wait_for(again, "succeeded"), project.wait_for(once, "failed")]
    assert before[0].result == 2
    second.stop()

    frozen.resume()
    first.wait_for_log("given up for dead")
    project.wait_for(project.client.enqueue("work:quick"), "succeeded")
    assert [project.client.get(again), project.client.get(once)] == before
    assert held.outcomes(project, again) == ["interrupted", "succeeded"]


def test_a_frozen_nodes_processes_are_gone_before_their_jobs_start_again_on_that_host(postgres_project):
    project = postgres_project
    held.set_up(project)
    first = project.daemon()
    job = held.hold(project, "limited")
    first.signal(SIGSTOP)
    project.daemon()
    held.started(project, job, times=2)
    assert not held.is_alive(held.starts(project, job)[0])
    first.signal(SIGCONT)
    first.wait_for_log("given up for dead")
    held.release(project, job)
    assert project.wait_for(job, "succeeded").result == 2


def test_a_node_that_vanishes_in_the_middle_of_a_copy_is_taken_over(postgres_project, proxy):
    project = postgres_project
    held.set_up(project)
    first = project.daemon(env={"NEXJOB_DB": proxy.url}, through=held.another_host())
    project.write("chatty.py", "def job(n): print(n, 'output that varies is stored with COPY')")
    proxy.stall_after("COPY nexjob.output")
    ids = project.client.enqueue_many(NewJob("chatty:job", {"n": n}) for n in range(500))
    wait_until(lambda: proxy.has_struck, what="a COPY")
    first.kill()
    project.daemon()
    assert set(project.client.wait_all(ids, 30).values()) == {"succeeded"}


def wrong_clock(offset):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
    if library is None:
        pytest.skip("WRONG CLOCKS ARE NOT TESTED: apt-get install libfaketime")
    return {"LD_PRELOAD": str(library), "FAKETIME": offset, "FAKETIME_DONT_FAKE_MONOTONIC": "1"}


def test_nodes_with_wrong_clocks_keep_their_jobs_and_start_nothing_early(postgres_project):
    project = postgres_project
    held.set_up(project, settings='[jobs.tick]\ncommand = "true"\nevery = "1s"\n[queues.slow]')
    project.daemon("--queue", "slow", env=wrong_clock("-5m"), through=held.another_host())
    project.daemon("--queue", "default", env=wrong_clock("+5m"))
    jobs = [held.hold(project, queue="slow"), held.hold(project)]
    later = project.client.enqueue("work:quick", delay="2m")
    held.wait_for_beats(project, leases=1.5)
    held.release(project, *jobs)
    for job in jobs:
        done = project.wait_for(job, "succeeded")
        assert done.attempt == 1
        assert abs((project.client.now() - done.finished_at).total_seconds()) < 60
    assert project.client.get(later).state == "scheduled"
    ticks = project.client.list(name="tick")
    assert ticks
    assert max(tick.scheduled_for for tick in ticks) <= project.client.now()


def test_a_writer_that_holds_sqlite_for_longer_than_the_lease_costs_no_node_its_jobs(sqlite_project):
    project = sqlite_project
    held.set_up(project, settings="poll_interval = 0.1\n[queues.other]")
    for queue in ("default", "other"):
        project.daemon("--queue", queue)
    jobs = [held.hold(project, retries=0, queue=queue) for queue in ("default", "other")]
    held.wait_for_beats(project, leases=1)
    with closing(connect(project.db)) as db, db.write():
        wait_until(lambda: not any(node.alive for node in project.client.nodes()), what="the leases to end")
    held.wait_for_beats(project, leases=0.3)
    held.release(project, *jobs)
    for job in jobs:
        project.wait_for(job, "succeeded")
