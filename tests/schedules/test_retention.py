import pytest

from nexjob_cli import NewJob, config
from tests.schedules.rig import job

SHORT = '[retention]\nsucceeded = "1h"\nfailed = "3h"\n'


@pytest.fixture
def node(rig):
    return rig.start(SHORT + job(cron=None))


def run(rig, node, kind="succeeded", target=None, **options):
    job_id = rig.client.enqueue(target, **(options if target else {"shell": "true", **options}))
    node.tick()
    node.finish(kind, b"printed")
    return job_id


def left_after(rig, duration):
    """A daemon sweeps as it starts."""
    rig.advance(duration)
    rig.start().stop()
    assert sum(rig.client.counts().values()) == len(rig.client.ids())
    return rig.client.ids()


def test_each_outcome_is_kept_for_its_own_period(rig, node):
    good, bad = run(rig, node, tags=["a"]), run(rig, node, "failed")
    assert left_after(rig, "59m") == [good, bad]
    assert left_after(rig, "2m") == [bad]
    assert (rig.client.read_output(good, 1)[0], rig.client.ids(tags=["a"])) == (b"", [])
    assert left_after(rig, "2h") == []


def test_forever_keeps_them(rig, node):
    run(rig, node)
    bad = run(rig, node, "failed")
    node.reload('[retention]\nsucceeded = "1h"\nfailed = "forever"\n')
    assert left_after(rig, "20h") == [bad]


def test_a_declared_jobs_latest_run_and_latest_success_stay(rig, node):
    ids = [run(rig, node, kind, "job") for kind in ("succeeded", "succeeded", "failed", "failed")]
    assert left_after(rig, "4h") == [ids[1], ids[3]]


def test_an_unfinished_batch_parents_of_unfinished_jobs_and_keys_that_hold_stay(rig, node):
    batch = rig.client.enqueue_many([NewJob(shell="true"), NewJob(shell="true", delay="9d")])
    parent, keyed = run(rig, node), run(rig, node, key="held", unique_for="1d")
    child = rig.client.enqueue(shell="true", after=[parent], delay="9d")
    run(rig, node, key="lapsed", unique_for="1m")
    assert left_after(rig, "4h") == [*batch, parent, keyed, child]
    assert rig.client.enqueue(shell="true", key="held", unique_for="1d") == keyed


def test_a_requeued_job_is_never_requeued_again_because_its_copy_was_swept(rig, node):
    original = run(rig, node, "failed")
    copy = rig.client.requeue(original)
    node.tick()
    node.finish()
    assert left_after(rig, "2h") == [original, copy]
    assert rig.client.requeue_many(queue="default").changed == []
    assert left_after(rig, "2h") == []


def test_it_acts_only_on_the_daemons_own_app(rig, node):
    theirs = rig.start(path=rig.write('app = "other"', "other.toml"))
    kept = run(rig, theirs, queue="other.default")
    run(rig, node)
    assert left_after(rig, "4h") == [kept]


def test_a_daemon_with_no_file_leaves_an_apps_history_to_its_file(rig):
    node = rig.start('[retention]\nsucceeded = "forever"')
    kept = run(rig, node)
    for _ in range(9):
        rig.advance("1d")
        rig.start_with(config.load(None)).stop()
    assert rig.client.ids() == [kept]


def test_a_clock_that_leaps_ahead_purges_nothing(rig):
    kept = run(rig, rig.start(job(cron=None)))
    assert left_after(rig, "3650d") == [kept]


def test_a_clock_that_was_once_far_behind_does_not_stop_retention(rig, node):
    run(rig, node)
    rig.advance("3650d", back=True)
    rig.start().stop()
    assert left_after(rig, "3650d2h") == []
