import json

import pytest

EVALUATE = """
    from datetime import datetime, timedelta

    def job(code, ctx):
        return eval(code, globals() | locals())
"""


@pytest.fixture
def task(rig):
    rig.write(EVALUATE)
    return rig.task("jobs:job", retries=4)


def test_the_context_describes_the_attempt(rig, task):
    details = {"tags": ["a"], "context": {"tenant": "acme"}, "scheduled_for": "2030-01-01T02:30:00+01:00"}
    code = """(ctx.id, ctx.name, ctx.attempt, ctx.retries, ctx.queue, ctx.cancelled, ctx.tags, ctx.context,
        ctx.scheduled_for.hour, ctx.parent_results, ctx.checkpoint)"""
    result = rig.result(task, code, details=details, carried={"parent_results": {"dump": 5}, "checkpoint": 9})
    assert result == [1, "the-job", 1, 4, "default", False, ["a"], {"tenant": "acme"}, 2, {"dump": 5}, 9]


def test_the_idempotency_key_follows_a_requeued_job(rig, task):
    assert rig.result(task, "ctx.idempotency_key") == "db-1"
    assert rig.result(task, "ctx.idempotency_key", details={"origin": 1}) == "db-1"


def test_retry_and_abort_end_the_attempt(rig, task):
    for code, expected in [
        ("ctx.retry(1.5)", ("retry", 1.5)),
        ("ctx.retry('2m')", ("retry", 120)),
        ("ctx.retry(timedelta(hours=1))", ("retry", 3600)),
        ("ctx.retry('soon')", ("failed", None)),
        ("ctx.abort('no such card')", ("aborted", None)),
    ]:
        outcome = rig.run(task, code)
        assert (outcome.kind, outcome.retry_after) == expected
    assert outcome.error == "no such card"


def test_untaken_progress_keeps_only_the_latest(rig, task):
    attempt = rig.start(task, "[ctx.progress(n / 50, f'row {n}') for n in range(5001)]")
    rig.until(lambda: not rig.executor.held, take=False)
    rig.take()
    assert rig.seen.progress == [(attempt, 100, "row 5000")]


@pytest.mark.parametrize("isolate", [False, True])
def test_a_checkpoint_blocks_the_job_until_it_is_saved(rig, task, isolate):
    rig.saves_checkpoints = False
    code = "(ctx.save_checkpoint('x' * 500_000), len(ctx.checkpoint))[1]"
    attempt = rig.start(rig.task("jobs:job", isolate=isolate), code)
    (checkpoint,) = rig.until(lambda: rig.seen.checkpoints)
    assert json.loads(checkpoint.value) == "x" * 500_000
    rig.shell("true")
    assert attempt not in rig.outcomes
    rig.executor.checkpoint_saved(checkpoint)
    assert rig.finish(attempt).result == "500000"


def test_attempts_sent_during_a_checkpoint_still_run(make_rig, task):
    rig = make_rig(workers=1)
    rig.warm_up(task, "1")
    first, second = rig.start(task, "ctx.save_checkpoint(1)"), rig.start(task, "2")
    assert rig.finish(first).kind == "succeeded"
    assert (rig.finish(second).kind, rig.finish(second).result) in [("succeeded", "2"), ("released", None)]


def test_enqueued_jobs_come_with_the_success_as_batch_records(rig, task):
    code = """ctx.enqueue("mail", at=datetime(2030, 1, 2), priority=0,
        after=[3, ctx.enqueue(job, {"n": 1}, tags=["a"], delay=timedelta(minutes=1))])"""
    assert json.loads(rig.run(task, code).follow_ups) == [
        {"ref": "ref-1", "target": "jobs:job", "input": {"n": 1}, "tags": ["a"], "delay": 60},
        {"ref": "ref-2", "target": "mail", "after": [3, "ref-1"], "at": "2030-01-02T00:00:00", "priority": 0},
    ]
    assert rig.run(task, "ctx.enqueue('mail') and 1 / 0").follow_ups is None


def test_what_cannot_be_stored_is_refused_at_the_call(rig, task):
    for code, words in [
        ("ctx.enqueue('a', 'x' * 2**20)", "limit of 1 MiB"),
        ("ctx.enqueue('a', tags=map(str, range(65)))", "limit of 64"),
        ("ctx.enqueue('a', tags=['x' * 257])", "limit of 256"),
        ("ctx.enqueue('a', after=['typo'])", "not 'typo'"),
        ("ctx.save_checkpoint('x' * 2**20)", "limit of 1 MiB"),
        ("ctx.progress(float('nan'))", "not NaN"),
    ]:
        assert words in rig.run(task, code).error
