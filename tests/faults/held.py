"""Jobs that run until the test lets them go, and ways to watch them."""

import subprocess
from contextlib import suppress

import psutil
import pytest

from tests.support.waiting import wait_until

LEASE = 2
WORK = """
import os, select

def hold(ctx):
    with open(f"started-{ctx.id}", "a") as file:
        print(ctx.attempt, os.getpid(), file=file)
    while not os.path.exists(f"release-{ctx.id}"):
        select.select([], [], [], 0.02)  # time.sleep fails under libfaketime
    with open(f"ended-{ctx.id}", "a") as file:
        print(ctx.attempt, file=file)
    return ctx.attempt

def quick(ctx):
    with open("ran", "a") as file:
        print(ctx.id, file=file)
"""
JOBS = """
[jobs.limited]
entrypoint = "limited:hold"
max_concurrent = 1
"""


def set_up(project, lease=LEASE, settings=""):
    project.write("work.py", WORK)
    project.write("limited.py", WORK)
    project.write("jobs.toml", f"lease = {lease}\n{settings}\n{JOBS}")


def starts(project, job):
    """The pid of each attempt that has begun, as that attempt sees it."""
    return [int(line.split()[1]) for line in project.read(f"started-{job}").splitlines()]


def started(project, job, times=1):
    wait_until(lambda: len(starts(project, job)) >= times, 30, f"start {times} of job {job}")
    return starts(project, job)[-1]


def hold(project, target="work:hold", **options):
    job = project.client.enqueue(target, **options)
    started(project, job)
    return job


def release(project, *jobs):
    for job in jobs:
        project.write(f"release-{job}", "")


def ran(project):
    return sorted(map(int, project.read("ran").split()))


def outcomes(project, job):
    return [attempt.outcome for attempt in project.client.attempts(job)]


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def pid_on_its_host(pid):
    with suppress(OSError), open(f"/proc/{pid}/status") as status:
        return next(int(line.split()[-1]) for line in status if line.startswith("NSpid:"))


def wait_for_beats(project, leases):
    """Until that many leases have passed by the heartbeat of every node."""
    since = project.client.now()
    wait_until(
        lambda: all(
            (n.heartbeat_at - since).total_seconds() > leases * LEASE for n in project.client.nodes()
        ),
        what="heartbeats",
        interval=0.1,
    )


def in_namespaces(*options):
    """A prefix for a command. A user namespace lets anyone, root or not, make the others."""
    command = ("unshare", "--map-root-user", *options)
    if refusal := subprocess.run([*command, "true"], capture_output=True, text=True).stderr:
        pytest.skip(f"THIS FAULT IS NOT TESTED: it needs user namespaces. {refusal}")
    return command


def another_host():
    """Its processes and ours cannot see each other, and all of them die with it."""
    return in_namespaces("--pid", "--mount-proc", "--kill-child")
