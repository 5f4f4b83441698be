import asyncio
import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from nexjob_cli import AsyncClient, Client, NewJob
from nexjob_cli.testing import JobTestHarness, UnrunnableJobWarning
from tests.support.project import NEXJOB

START = datetime(2030, 3, 1, 12, tzinfo=UTC)


def echo(input=None):
    return input


def fail():
    print("trying")
    raise ValueError("no card")


def resume(ctx):
    if not ctx.checkpoint:
        ctx.save_checkpoint("half")
        ctx.retry(after="1h")
    ctx.enqueue(echo, ctx.checkpoint)


def forever(ctx):
    ctx.enqueue(forever)


async def which_loop():
    return id(asyncio.get_running_loop())


def harness_for(text=""):
    return JobTestHarness(f'timezone = "UTC"\n{text}'.replace("HERE", __name__), start=START)


def seconds(times):
    return [(time - START).total_seconds() for time in times]


def test_drain_runs_what_is_due_in_order_and_leaves_the_rest():
    with JobTestHarness() as harness:
        later = harness.client.enqueue(echo, "later", delay="1h")
        parent = harness.client.enqueue(echo, "parent")
        harness.client.enqueue(echo, "child", after=[parent])
        harness.client.enqueue(echo, "urgent", priority=1)
        assert [job.result for job in harness.drain()] == ["urgent", "parent", "child"]
        assert harness.advance("59m59s") == []
        assert [job.id for job in harness.jobs(state="scheduled")] == [later]
        assert [job.result for job in harness.advance(timedelta(seconds=1))] == ["later"]


def test_retries_follow_the_backoff_and_failures_are_shown(capsys):
    with harness_for("[defaults]\nbackoff = { initial = 10, jitter = 0 }") as harness:
        job = harness.client.enqueue(fail, retries=3)
        (failed,) = harness.advance("1d")
        assert (failed.state, failed.error) == ("failed", "ValueError: no card")
        assert seconds(each.started_at for each in harness.client.attempts(job)) == [0, 10, 30, 70]
        assert harness.now == harness.client.now() == START + timedelta(days=1)
    assert "attempt 4, failed: ValueError: no card\ntrying\nTraceback" in capsys.readouterr().err


def test_checkpoints_retry_and_follow_ups_work_as_in_a_daemon():
    with harness_for() as harness:
        harness.client.enqueue(resume)
        _, follow_up = harness.advance("2h")
        assert (follow_up.result, seconds([follow_up.started_at])) == ("half", [3600])


def test_a_window_holds_jobs_back_and_a_deadline_passes_meanwhile():
    with harness_for('[queues.night]\nwindow = { start = "22:00", end = "06:00" }') as harness:
        harness.client.enqueue(echo, queue="night", deadline="1h")
        harness.client.enqueue(echo, queue="night")
        assert harness.drain() == []
        assert "opens at 22:00" in harness.jobs()[1].reason
        harness.advance("1d")
        assert [job.state for job in harness.jobs()] == ["expired", "succeeded"]
        assert seconds(job.finished_at for job in harness.jobs()) == [3600, 10 * 3600]


def test_a_rate_spreads_the_starts():
    text = '[resources.api]\nrate = "2/m"\n[jobs.call]\nentrypoint = "HERE:echo"\nresources = ["api"]'
    with harness_for(text) as harness:
        harness.client.enqueue_many([NewJob("call")] * 5)
        starts = seconds(job.started_at for job in harness.advance("1h"))
        assert [round(start) for start in starts] == [0, 0, 60, 60, 120]


def test_a_month_of_schedules_runs_each_occurrence_on_time():
    text = '[jobs.nightly]\nentrypoint = "HERE:echo"\ncron = "30 2 * * *"\ntimezone = "Europe/Berlin"'
    with harness_for(text) as harness:
        harness.client.upsert_schedule("often", "os:getpid", every="6h")
        harness.advance("30d")
        nightly = harness.jobs(name="nightly")
        assert [job.scheduled_for.astimezone(UTC).day for job in nightly] == list(range(2, 32))
        assert len(harness.jobs()) == 30 + 120
        assert all(job.started_at == job.scheduled_for for job in harness.jobs())


def test_alerts_and_pings_are_collected_and_never_sent(tmp_path, monkeypatch):
    sendmail = tmp_path / "sendmail"
    sendmail.write_text(f"#!/bin/sh\ntouch {tmp_path}/sent")
    sendmail.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with harness_for('[defaults]\nnotify = ["ops", "${UNSET_SECRET}"]\nping = "${UNSET_URL}"') as harness:
        harness.client.enqueue(fail, retries=0)
        assert harness.advance("1h") == harness.jobs() == harness.jobs(state="failed")
        kinds = sorted(alert.get("event") or alert["ping"] for alert in harness.alerts)
        assert kinds == ["fail", "failure", "failure", "start"]
    assert not (tmp_path / "sent").exists()


def test_a_job_that_nothing_can_run_warns_and_does_not_slow_the_clock(monkeypatch):
    with harness_for() as harness:
        harness.client.enqueue(f"{__name__}:absent")
        with pytest.warns(UnrunnableJobWarning, match="no node can load .*absent"):
            assert harness.advance("3650d") == []
        harness.client.enqueue(echo, queue="typo")
        with pytest.warns(UnrunnableJobWarning, match="no daemon serves the queue 'typo'"):
            harness.drain()
        monkeypatch.setattr(sys.modules[__name__], "absent", echo, raising=False)
        assert [(job.state, job.attempt) for job in harness.drain()] == [("succeeded", 1)]


def test_an_endless_loop_is_stopped():
    with harness_for() as harness, pytest.raises(RuntimeError, match="endless loop"):
        harness.client.enqueue(forever)
        harness.drain(limit=20)


def test_async_jobs_share_a_loop_even_under_an_async_test():
    async def test():
        with JobTestHarness() as harness:
            await AsyncClient().enqueue_many([NewJob(which_loop)] * 2)
            first, second = harness.drain()
            assert first.result == second.result != id(asyncio.get_running_loop())

    asyncio.run(test())


def test_the_developers_own_settings_are_out_of_reach(tmp_path, monkeypatch):
    real = tmp_path / "real.db"
    (tmp_path / "jobs.toml").write_text('[jobs.real]\ncommand = "true"\nevery = "1m"')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXJOB_DB", str(real))
    older, before = Client(), dict(os.environ)
    with harness_for() as harness:
        newer = Client()
        older.enqueue(echo, "older", connection=object())
        newer.enqueue(echo, "newer", delay="1m")
        assert [job.result for job in harness.advance("5m")] == ["older", "newer"]
        assert Client(tmp_path / "named.db").list() == []
        store = Path(harness.client.database)
    assert not real.exists() and not store.parent.exists()
    with pytest.raises(RuntimeError, match="only inside"):
        harness.jobs()
    assert dict(os.environ) == before
    assert older.database == newer.database == str(real)


def test_a_file_is_used_without_its_database_and_commands_reach_the_store(tmp_path):
    (tmp_path / ".env").write_text(f"NEXJOB_DB={tmp_path}/real.db\nWORD=hello")
    (tmp_path / "jobs.toml").write_text(
        f'database = "real.db"\nenv_file = ".env"\n'
        f'[jobs.first]\ncommand = "{NEXJOB} enqueue second"\n[jobs.second]\ncommand = "echo $WORD"'
    )
    with JobTestHarness(tmp_path / "jobs.toml") as harness:
        harness.client.enqueue("first")
        _, second = harness.drain()
        assert harness.client.output(second.id) == b"hello\n"
    assert not (tmp_path / "real.db").exists()
