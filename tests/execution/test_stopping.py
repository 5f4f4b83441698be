import os
import signal
import sys

import pytest

from tests.execution.rig import is_alive
from tests.support.waiting import wait_until

STUBBORN = "trap 'echo term' TERM; echo ready; while :; do sleep 0.01; done"
SLEEPERS = """
    import asyncio, time

    def plain(ctx):
        try:
            print("ready")
            time.sleep(100)
        except Exception:
            print("swallowed")
        finally:
            print("cleaned up", ctx.cancelled)

    async def waiting(ctx):
        try:
            print("ready")
            await asyncio.sleep(100)
        finally:
            await asyncio.sleep(0)
            print("cleaned up", ctx.cancelled)

    async def blocking(ctx):
        plain(ctx)

    def returning(ctx):
        try:
            plain(ctx)
        finally:
            return "half done"

    def quick():
        return 1
"""


def test_a_timeout_leaves_no_process_and_no_zombie(rig):
    escapes = [
        "sleep 100 & echo $!",
        "timeout 100 sleep 100 & echo $!",  # a group of its own
        "setsid env -i sleep 100 & echo $!",  # a session of its own, and no mark
        "(setsid sleep 100 & echo $!)",  # a session of its own, and no parent
    ]
    outcome = rig.run(rig.task(command="; ".join([*escapes, "wait"]), timeout=0.4))
    assert (outcome.kind, outcome.error) == ("timed_out", "timed out after 0.4s")
    pids = [int(pid) for pid in rig.output(outcome.attempt).split()]
    assert len(pids) == 4
    assert not any(map(is_alive, pids))
    wait_until(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in pids))


def test_a_stop_spares_other_jobs_and_their_leftovers(rig):
    leftover = int(rig.shell("setsid sleep 100 & echo $!"))
    victim, other = (rig.start(rig.task(command="echo $$; exec sleep 100")) for _ in range(2))
    rig.first_line(victim)
    rig.executor.stop([victim.job, 999], "cancelled", "by hand")
    assert rig.finish(victim).exit_code == -signal.SIGTERM
    assert is_alive(leftover)
    assert is_alive(int(rig.first_line(other)))


def test_kill_follows_term_and_a_shorter_grace_brings_it_forward(rig):
    attempt = rig.start(rig.task(command=STUBBORN, kill_after=100))
    rig.first_line(attempt)
    rig.executor.stop([attempt.job], "interrupted", "shutting down")
    rig.until(lambda: b"term" in rig.output(attempt))
    assert rig.executor.held == 1
    rig.executor.stop([attempt.job], "interrupted", "at once", grace=0)
    outcome = rig.finish(attempt)
    assert (outcome.kind, outcome.error, outcome.exit_code) == ("interrupted", "shutting down", -9)


def test_the_outcome_waits_for_a_child_that_ignores_term(rig):
    command = "sh -c 'trap \"\" TERM; echo $$; exec sleep 100' & wait"
    attempt = rig.start(rig.task(command=command, kill_after=0.1))
    child = int(rig.first_line(attempt))
    rig.executor.stop([attempt.job], "cancelled", "by hand")
    rig.finish(attempt)
    assert not is_alive(child)


def test_a_command_that_exits_zero_on_term_is_still_cancelled(rig):
    attempt = rig.start(rig.task(command="trap 'exit 0' TERM; echo ready; sleep 100 & wait"))
    rig.first_line(attempt)
    rig.executor.stop([attempt.job], "cancelled", "by hand")
    assert rig.finish(attempt).kind == "cancelled"


def test_a_command_that_succeeded_before_the_signal_stays_succeeded(rig):
    attempt = rig.start(rig.task(command="echo $$; until [ -e go ]; do sleep 0.01; done"))
    pid = int(rig.first_line(attempt))
    (rig.root / "go").touch()
    wait_until(lambda: not is_alive(pid))
    rig.executor.stop([attempt.job], "cancelled", "too late")
    assert rig.finish(attempt).kind == "succeeded"


@pytest.mark.parametrize(
    ("function", "isolate"),
    [("plain", False), ("plain", True), ("waiting", False), ("blocking", False), ("returning", False)],
)
def test_a_cancelled_python_job_runs_its_finally_blocks(rig, function, isolate):
    rig.write(SLEEPERS)
    attempt = rig.start(rig.task(f"jobs:{function}", isolate=isolate, kill_after=100))
    rig.first_line(attempt)
    rig.executor.stop([attempt.job], "cancelled", "by hand")
    outcome = rig.finish(attempt)
    assert (outcome.kind, outcome.error, outcome.result) == ("cancelled", "by hand", None)
    assert rig.output(attempt).startswith(b"ready\ncleaned up True\n")
    assert rig.result(rig.task("jobs:quick", isolate=isolate)) == 1


def test_a_python_job_that_times_out_takes_its_subprocesses_along(rig):
    rig.write("""
        import subprocess, time
        def job(wait):
            if wait:
                subprocess.run("setsid sleep 100 & echo $!", shell=True)
                time.sleep(100)
    """)
    rig.result(rig.task("jobs:job"), False)
    outcome = rig.run(rig.task("jobs:job", timeout=0.3), True)
    assert outcome.kind == "timed_out"
    assert not is_alive(int(rig.first_line(outcome.attempt)))


def test_an_import_that_hangs_times_out(rig):
    outcome = rig.call("import time; time.sleep(100)", timeout=0.2)
    assert (outcome.kind, outcome.started_at) == ("timed_out", 0)


def test_max_memory_counts_the_whole_tree(rig):
    hog = f"{sys.executable} -c 'import time; kept = b\"x\" * (40 << 20); time.sleep(100)'"
    outcome = rig.run(rig.task(command=f"{hog} & {hog} & wait", max_memory=70 << 20))
    assert outcome.kind == "failed"
    assert "over its max_memory of 70 MiB" in outcome.error


def test_max_memory_fails_only_the_python_job_that_passes_it(rig):
    rig.write("import time\ndef job(mib, seconds): kept = b'x' * (mib << 20); time.sleep(seconds)")
    task = rig.task("jobs:job", max_memory=60 << 20)
    assert "max_memory" in rig.run(task, {"mib": 80, "seconds": 100}).error
    assert rig.run(task, {"mib": 10, "seconds": 0.25}).kind == "succeeded"


def test_closing_interrupts_what_runs_and_leaves_nothing_open(make_rig):
    descriptors = set(os.listdir("/proc/self/fd"))
    rig = make_rig()
    rig.write(SLEEPERS)
    attempts = [rig.start(rig.task(command=STUBBORN)), rig.start(rig.task("jobs:plain"))]
    for attempt in attempts:
        rig.first_line(attempt)
    rig.result(rig.task("jobs:quick"))
    rig.run(rig.task(command=("no-such-program",)))
    assert rig.processes()
    rig.close()
    assert [rig.finish(attempt).kind for attempt in attempts] == ["interrupted"] * 2
    assert not rig.processes()
    assert set(os.listdir("/proc/self/fd")) <= descriptors
