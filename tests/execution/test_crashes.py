import os
import random
import signal
import subprocess
import sys
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from nexjob_cli.execution.leftovers import kill_leftovers
from tests.execution.rig import is_alive
from tests.support.waiting import wait_until

JOBS = """
    import os, subprocess, time

    def hang():
        print(os.getppid(), os.getpid(), subprocess.Popen(["setsid", "sleep", "100"]).pid)
        time.sleep(100)

    def pid():
        return os.getpid()

    def note(n):
        with open("ran", "a") as file:
            file.write(f"{n}\\n")
"""
HANG = "setsid sleep 100 & echo $PPID $$ $!; wait"
DAEMON = """
import pathlib, sys
from tests.execution.rig import Rig
rig = Rig(pathlib.Path(sys.argv[1]))
attempts = [rig.start(rig.task("jobs:hang")), rig.start(rig.task(command=sys.argv[2]))]
print(rig.token, *map(rig.first_line, attempts), flush=True)
rig.executor.poll(100)
sys.stdin.read()
"""


@pytest.fixture
def daemon(rig, pytestconfig):
    """Another process with two jobs running: it, its token, and the pids of each launcher, job and child."""
    rig.write(JOBS)
    command = [sys.executable, "-c", DAEMON, rig.root, HANG]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, text=True, **pipes) as process:
        token, *pids = process.stdout.readline().split()
        assert len(pids) == 6
        yield process, token, [int(pid) for pid in pids]
        process.kill()


def test_jobs_die_with_their_daemon(daemon):
    process, _, pids = daemon
    process.kill()
    wait_until(lambda: not any(map(is_alive, pids)))


def test_leftovers_are_found_when_the_daemon_is_frozen_and_a_launcher_is_dead(daemon, rig):
    process, token, pids = daemon
    bystander = int(rig.shell("sleep 100 & echo $!"))
    process.send_signal(signal.SIGSTOP)
    os.kill(pids[3], signal.SIGKILL)
    assert is_alive(pids[4])
    kill_leftovers(token)
    assert not any(map(is_alive, pids))
    assert is_alive(bystander)


def test_killing_leftovers_spares_the_caller():
    token = os.urandom(8).hex()
    script = f"from nexjob_cli.execution.leftovers import kill_leftovers; kill_leftovers({token!r})"
    env = os.environ | {"NEXJOB_NODE": token}
    subprocess.run([sys.executable, "-c", script], env=env, start_new_session=True, check=True)


@pytest.mark.parametrize("options", [{"entrypoint": "jobs:hang"}, {"command": HANG}])
def test_attempts_lost_with_their_launcher_are_interrupted(rig, options):
    rig.write(JOBS)
    attempt = rig.start(rig.task(**options))
    launcher, *pids = map(int, rig.first_line(attempt).split())
    os.kill(launcher, signal.SIGKILL)
    assert rig.finish(attempt).kind == "interrupted"
    assert not any(map(is_alive, pids))
    assert rig.result(rig.task("jobs:pid"))
    assert rig.shell("echo again") == "again\n"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_worker_fails_its_job_and_leaves_no_child(rig, number):
    rig.write(JOBS)
    attempt = rig.start(rig.task("jobs:hang"))
    _, worker, child = map(int, rig.first_line(attempt).split())
    os.kill(worker, number)
    outcome = rig.finish(attempt)
    assert (outcome.kind, outcome.exit_code) == ("failed", -number)
    assert not is_alive(child)


def test_an_idle_workers_unnoticed_death_costs_no_attempt(rig):
    rig.write(JOBS)
    task = rig.task("jobs:pid", solo=True)
    worker = rig.result(task)
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: not is_alive(worker))
    assert rig.result(task) != worker


def test_under_random_kills_and_cancels_nothing_runs_twice_and_nothing_released_has_run(rig):
    rig.write(JOBS)
    (rig.root / "ran").touch()
    chance = random.Random(1)
    quick = rig.task("jobs:note")
    solos = [rig.task("jobs:note", solo=True), rig.task("jobs:note", isolate=True)]
    solos.append(rig.task(command="echo $NEXJOB_INPUT >> ran"))
    attempts = []
    for _ in range(25):
        batch = [rig.attempt(task) for task in [chance.choice(solos), *[quick] * 300]]
        for attempt in batch:
            attempt.input = str(attempt.job)
        rig.executor.submit(batch)
        attempts += batch
        left = chance.randrange(300)
        rig.until(lambda left=left: rig.executor.held <= left)
        rig.executor.stop([attempt.job for attempt in chance.sample(batch, 20)], "cancelled", "by hand")
        with suppress(psutil.NoSuchProcess, IndexError):
            chance.choice(rig.processes()).kill()
    rig.until(lambda: not rig.executor.held)
    runs = Counter(map(int, (rig.root / "ran").read_text().split()))
    allowed = {"succeeded": [1], "released": [0]}
    assert runs
    for attempt in attempts:
        assert runs[attempt.job] in allowed.get(rig.outcomes[attempt].kind, [0, 1])
