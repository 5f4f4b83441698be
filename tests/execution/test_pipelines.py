import os
from collections import Counter

import pytest

from nexjob_cli.execution import dispatcher, pool
from nexjob_cli.execution.pace import CORES, MAX_AHEAD, Pace
from tests.execution.rig import is_alive

JOBS = """
    import os, time

    def job(input="quick"):
        if input == "hang":
            print("hanging")
            time.sleep(100)
        elif input == "crash":
            os._exit(7)
        elif input == "meet":
            open(f"here-{os.getpid()}", "w").close()
            while sum(name.startswith("here-") for name in os.listdir()) < 4:
                time.sleep(0.005)
        elif input != "quick":
            print(input)
        return os.getpid()
"""


def warm(make_rig, workers):
    rig = make_rig(workers=workers)
    rig.write(JOBS)
    task = rig.task("jobs:job")
    rig.warm_up(task)
    return rig, task


def drain(rig, task, inputs, leave=0):
    """Submits all at once, and again whatever is released, as a node would. Outcomes by position."""
    attempts = [rig.attempt(task, input) for input in inputs]
    rig.executor.submit(attempts)

    def is_done():
        again = [a for a in attempts if a in rig.outcomes and rig.outcomes[a].kind == "released"]
        for attempt in again:
            del rig.outcomes[attempt]
        rig.executor.submit(again)
        return rig.executor.held == leave and not rig.executor.has_news

    rig.until(is_done)
    return [rig.outcomes.get(attempt) for attempt in attempts]


def test_nothing_is_wanted_ahead_until_jobs_prove_quick(make_rig):
    assert make_rig(workers=3).executor.room() == (3, 0)
    rig, _ = warm(make_rig, 3)
    assert 500 <= rig.executor.room().ahead <= MAX_AHEAD


@pytest.mark.parametrize(
    ("seconds", "depth", "width"), [(1e-5, 2000, CORES), (0.004, 12, 2000), (1, 0, 2000)]
)
def test_lines_hold_a_twentieth_of_a_second_and_only_quick_ones_keep_to_the_cores(seconds, depth, width):
    pace = Pace()
    pace.observe(1000, 1000 * seconds)
    assert (pace.depth, pace.width) == (depth, width)


def test_one_worker_runs_attempts_in_order_and_each_gets_its_own_output(make_rig):
    rig, task = warm(make_rig, 1)
    outcomes = drain(rig, task, range(300))
    assert [rig.output(outcome.attempt) for outcome in outcomes] == [b"%d\n" % n for n in range(300)]
    assert outcomes == sorted(outcomes, key=lambda outcome: outcome.started_at)


def test_no_short_job_waits_behind_a_long_one(make_rig):
    rig, task = warm(make_rig, 2)
    outcomes = drain(rig, task, ["quick"] * 100 + ["hang"] + ["quick"] * 4900, leave=1)
    assert Counter(outcome and outcome.kind for outcome in outcomes) == {"succeeded": 5000, None: 1}


def test_with_no_free_slot_what_waits_is_released_and_never_runs(make_rig):
    rig, task = warm(make_rig, 1)
    hanging, *behind = attempts = [rig.attempt(task, input) for input in ["hang", "a", "b"]]
    rig.executor.submit(attempts)
    assert [rig.finish(attempt).kind for attempt in behind] == ["released"] * 2
    assert rig.executor.room() == (0, 0)
    assert rig.first_line(hanging) == "hanging"


def test_jobs_that_turn_out_to_wait_spread_over_every_slot(make_rig):
    rig, task = warm(make_rig, 4)
    assert len({outcome.result for outcome in drain(rig, task, ["meet"] * 4)}) == 4


def test_a_workers_death_fails_only_the_attempt_that_it_was_running(make_rig):
    rig, task = warm(make_rig, 1)
    outcomes = drain(rig, task, ["quick"] * 50 + ["crash"] + ["quick"] * 50)
    crashed = outcomes.pop(50)
    assert (crashed.kind, crashed.exit_code) == ("failed", 7)
    assert crashed.error == "the job's process exited with code 7"
    assert {outcome.kind for outcome in outcomes} == {"succeeded"}


def test_stopping_an_attempt_in_line_releases_it_and_spares_the_running_one(make_rig):
    rig, task = warm(make_rig, 1)
    hanging, behind = rig.start(task, "hang"), rig.start(task)
    rig.executor.stop([behind.job], "cancelled", "by hand")
    assert rig.executor.held == 1
    assert rig.finish(behind).kind == "released"
    assert rig.first_line(hanging) == "hanging"


def test_at_shutdown_all_that_has_not_started_is_handed_back_at_once(rig):
    rig.write(JOBS)
    running = rig.start(rig.task("jobs:job"), "hang")
    rig.first_line(running)
    rig.executor.workers = 1
    waiting = [rig.start(rig.task("jobs:job")), rig.start(rig.task(command="true"))]
    rig.executor.release_waiting()
    assert rig.executor.held == 1
    assert [rig.finish(attempt).kind for attempt in waiting] == ["released"] * 2


def test_when_the_slots_are_taken_only_a_spare_task_starts(make_rig):
    rig = make_rig(workers=1)
    rig.start(rig.task(command="sleep 100"))
    assert rig.run(rig.task(command="touch ran")).kind == "released"
    assert not (rig.root / "ran").exists()
    assert rig.run(rig.task(command="true", spare=True)).kind == "succeeded"


def test_nothing_queues_behind_a_solo_attempt(make_rig):
    rig, task = warm(make_rig, 1)
    rig.start(rig.task("jobs:job", solo=True), "hang")
    assert rig.executor.room() == (0, 0)
    assert rig.run(task).kind == "released"


def test_idle_processes_retire_and_come_back_on_demand(rig, monkeypatch):
    for module in (pool, dispatcher):
        monkeypatch.setattr(module, "IDLE_SECONDS", 0.05)
        monkeypatch.setattr(module, "SURPLUS_IDLE_SECONDS", 0.05)
    rig.write(JOBS)
    task = rig.task("jobs:job")
    assert not rig.processes()
    worker = rig.result(task)
    rig.shell("true")
    rig.until(lambda: not rig.processes())
    assert not is_alive(worker)
    assert rig.result(task) != worker


def test_after_a_burst_one_worker_stays_warm(rig, monkeypatch):
    monkeypatch.setattr(pool, "SURPLUS_IDLE_SECONDS", 0.05)
    rig.write(JOBS)
    task = rig.task("jobs:job")
    workers = [int(outcome.result) for outcome in drain(rig, task, ["meet"] * 4)]
    rig.until(lambda: sum(map(is_alive, workers)) == 1)
    assert rig.result(task) in workers


def test_poll_also_serves_its_owners_descriptors(rig):
    reader, writer = os.pipe()
    heard = []
    rig.executor.watch(reader, lambda: heard.append(os.read(reader, 9)))
    os.write(writer, b"wake")
    rig.executor.poll(None)
    os.close(reader)
    os.close(writer)
    assert heard == [b"wake"]
