import asyncio
import itertools
import os
import signal
import sys

import pytest

from nexjob_cli.execution.foreground import run_foreground
from nexjob_cli.execution.inline import probe_inline, run_inline
from nexjob_cli.model.attempt import Attempt
from tests.execution.rig import make_task

RATE = 1


def charge(amount, ctx):
    print("charging")
    ctx.progress(50, "half")
    ctx.save_checkpoint(amount)
    os.environ["LEAKED"] = "yes"
    return [amount * RATE, os.getcwd(), os.environ["GIVEN"], ctx.idempotency_key]


async def refuse():
    raise ValueError("no card")


def inline(task, input=None):
    return run_inline(Attempt(7, 1, task, input), key_prefix="db", now=itertools.count(100).__next__)


def test_a_python_job_runs_in_this_process_by_the_callers_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules[__name__], "RATE", 3)
    before = os.getcwd(), sys.path[:]
    report = inline(make_task(tmp_path, f"{__name__}:charge", env=(("GIVEN", "x"),), rated=True), "2")
    (outcome,) = report.outcomes
    assert outcome.result == f'[6,"{tmp_path}","x","db-7"]'
    assert (outcome.started_at, outcome.finished_at, report.starts[0][1]) == (100, 101, 100)
    assert (report.chunks[0].data, report.checkpoints[0].value) == (b"charging\n", "2")
    assert report.progress[0][1:] == (50, "half")
    assert (os.getcwd(), sys.path) == before
    assert not os.environ.keys() & {"GIVEN", "LEAKED"}


def test_an_async_job_runs_even_from_an_async_test(tmp_path):
    async def test():
        return inline(make_task(tmp_path, f"{__name__}:refuse"))

    report = asyncio.run(test())
    assert (report.outcomes[0].kind, report.outcomes[0].error) == ("failed", "ValueError: no card")
    assert b"Traceback" in report.chunks[0].data


def test_a_command_runs_in_a_real_process_by_the_callers_clock(tmp_path):
    report = inline(make_task(tmp_path, command="cat; exit 4"), "[1]")
    (outcome,) = report.outcomes
    assert (outcome.exit_code, outcome.started_at, outcome.finished_at) == (4, 100, 101)
    assert report.chunks[0].data == b"[1]"


def test_a_probe_says_what_is_missing(tmp_path):
    assert probe_inline(make_task(tmp_path, f"{__name__}:refuse")) is None
    assert "no 'absent'" in probe_inline(make_task(tmp_path, f"{__name__}:absent"))


def test_the_foreground_streams_everything_and_acknowledges_checkpoints(tmp_path):
    (tmp_path / "jobs.py").write_text(
        "def job(n, ctx): ctx.save_checkpoint(1); print('x' * n); return ctx.id"
    )
    written = []
    task = make_task(tmp_path, "jobs:job", output_limit=10)
    assert run_foreground(task, "3000000", reach={}, write=written.append).result == "0"
    assert b"".join(written) == b"x" * 3_000_000 + b"\n"


@pytest.mark.parametrize(("trap", "code"), [("", -signal.SIGTERM), ("trap 'echo no' TERM", -signal.SIGKILL)])
def test_ctrl_c_cancels_a_foreground_job_and_a_second_one_kills_it(tmp_path, trap, code):
    task = make_task(tmp_path, command=f"{trap}\necho ready; while :; do sleep 0.01; done", kill_after=100)
    outcome = run_foreground(task, None, reach={}, write=lambda _: signal.raise_signal(signal.SIGINT))
    assert (outcome.kind, outcome.exit_code) == ("cancelled", code)
