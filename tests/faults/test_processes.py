"""Jobs that misbehave, all under one real daemon."""

import json
import sys
from contextlib import closing

import psutil
import pytest

from nexjob_cli import NewJob
from tests.faults import held
from tests.support.project import Project
from tests.support.waiting import wait_until

MISBEHAVING = """
import ctypes, sys

def segfault():
    ctypes.string_at(0)

def leave():
    sys.exit(3)

def ask():
    return input()
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("processes")
    with closing(Project(root, str(root / "nexjob.db"))) as project:
        held.set_up(project, lease=15, settings="workers = 2")
        project.write("misbehaving.py", MISBEHAVING)
        yield project


@pytest.fixture(scope="module", autouse=True)
def daemon(project):
    return project.daemon()


def test_a_timeout_leaves_no_process_and_no_zombie(project, daemon):
    script = "sleep 100 & echo $! >pids; timeout 100 sh -c 'echo $$ $PPID >>pids; exec sleep 100'"
    job = project.client.enqueue(shell=script, cwd=str(project.folder), timeout=1)
    project.wait_for(job, "failed")
    pids = [int(pid) for pid in project.read("pids").split()]
    assert held.outcomes(project, job) == ["timed_out"]
    assert len(pids) == 3
    assert not any(map(held.is_alive, pids))
    wait_until(lambda: not any(map(psutil.pid_exists, pids)), what="the zombies to be reaped")


def test_a_huge_line_of_any_bytes_keeps_its_head_and_tail_in_flat_memory(project, daemon):
    def peak():
        with open(f"/proc/{daemon.pid}/status") as status:
            return int(status.read().partition("VmHWM:")[2].split()[0]) * 1024

    before = peak()
    job = project.client.enqueue(shell=r"printf 'head\377'; head -c 50000000 /dev/zero; printf '\376tail'")
    project.wait_for(job, "succeeded")
    output = project.client.output(job)
    assert output.startswith(b"head\xff\0")
    assert output.endswith(b"\0\xfetail")
    assert len(output) < 1.1 * 2**20
    assert peak() - before < 20 * 2**20


def test_exec_passes_arguments_unchanged(project):
    words = ['it\'s "quoted"', "two  words", "$HOME", "", "--tag"]
    echo = "import json, sys; print(json.dumps(sys.argv[1:]))"
    job = project.enqueue("--exec", "--", sys.executable, "-c", echo, *words)
    project.wait_for(job, "succeeded")
    assert json.loads(project.client.output(job)) == words


@pytest.mark.parametrize(("name", "error"), [("segfault", "SIGSEGV"), ("leave", "3"), ("ask", "EOFError")])
def test_only_the_attempt_that_misbehaves_fails(project, name, error):
    quick = [NewJob("work:quick")] * 50
    ids = project.client.enqueue_many([*quick, NewJob(f"misbehaving:{name}", retries=0), *quick])
    states = project.client.wait_all(ids, 30)
    assert [job for job, state in states.items() if state != "succeeded"] == [ids[50]]
    assert error in project.client.get(ids[50]).error


def test_neither_short_jobs_nor_commands_wait_for_a_long_job(project):
    quick = [NewJob("work:quick")] * 2500
    ids = project.client.enqueue_many([*quick, NewJob("work:hold"), *quick])
    long = ids.pop(2500)
    assert set(project.client.wait_all(ids, 60).values()) == {"succeeded"}
    assert project.json("show", long)["state"] == "running"
    project.run("cancel", long)
    project.wait_for(long, "cancelled")


def test_an_edited_module_is_used_without_a_restart(project):
    def answer():
        return project.wait_for(project.client.enqueue("edited:answer"), "succeeded").result

    project.write("edited.py", "def answer(): return 1")
    assert answer() == 1
    project.write("edited.py", "def answer(): return 2")
    wait_until(lambda: answer() == 2, what="the new code", interval=0.2)
