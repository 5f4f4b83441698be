"""Sets of ids become ranges where they can, and never gain or lose a job."""

from hypothesis import given
from hypothesis import strategies as st

from nexjob_cli import NewJob
from nexjob_cli.store import runs

STRETCHES = st.lists(st.tuples(st.integers(1, 400), st.integers(0, 100), st.sampled_from([1, 1, 2])))


@given(STRETCHES, st.randoms(use_true_random=False))
def test_the_runs_and_the_rest_are_exactly_the_ids(stretches, chance):
    ids = [job for start, length, step in stretches for job in range(start, start + length, step)]
    chance.shuffle(ids)
    spans, rest = runs.split(ids)
    covered = [job for first, last in spans for job in range(first, last + 1)]
    assert sorted(covered + rest) == sorted(set(ids))


def test_a_long_run_is_one_range():
    assert runs.split([*range(1, 1001), 1002, 1002]) == ([(1, 1000)], [1002])


def test_a_job_amid_a_run_of_outcomes_is_left_running(cluster, client):
    node = cluster.node()
    ids = client.enqueue_many([NewJob("m:f")] * 300)
    assert node.tick(slots=0, ahead=300) == ids
    slow = [ids[0], ids[100], ids[140], ids[-1]]
    for job in set(ids) - set(slow):
        node.end(job)
    node.tick(slots=0)
    assert client.ids(state="running") == slow
    cluster.assert_counts_are_exact()


def test_each_job_of_a_run_keeps_its_own_attempt_and_result(cluster, client):
    node = cluster.node()
    ids = client.enqueue_many([NewJob("m:f", n) for n in range(300)])
    assert node.tick(slots=1) == ids[:1]
    node.finish(ids[0], "failed")
    client.run_now(ids[0])
    node.tick(slots=0, ahead=300)
    for job, attempt in list(node.running.items()):
        node.end(job, result=None if job % 3 else int(attempt.input))
    node.tick(slots=0)
    expected = [(1 if n else 2, None if job % 3 else n) for n, job in enumerate(ids)]
    assert [(job.attempt, job.result) for job in client.list()][::-1] == expected
