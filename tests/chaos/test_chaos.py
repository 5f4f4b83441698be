"""A short chaos run on each database, and proof that its checker and the soak's judge can fail."""

from tests.chaos.run import run_chaos
from tests.chaos.soak import TOLERANCES, levels_off


def test_sqlite_keeps_every_promise(sqlite_project):
    result = run_chaos(sqlite_project, None, seed=1, faults=8, jobs=8000)
    assert not result.violations
    assert result.totals["attempts interrupted"]


def test_postgres_keeps_every_promise(postgres_project, postgres_server):
    result = run_chaos(postgres_project, postgres_server, seed=1, faults=8, jobs=8000)
    assert not result.violations
    assert result.totals["attempts interrupted"]


def test_the_checker_notices_broken_recovery(sqlite_project):
    result = run_chaos(
        sqlite_project, None, seed=1, faults=1, jobs=1000, kinds=["database"], sabotage="recovery"
    )
    assert "at-most-once job ran twice" in result.violations


def test_the_checker_notices_broken_fencing(postgres_project, postgres_server):
    result = run_chaos(
        postgres_project,
        postgres_server,
        seed=1,
        faults=2,
        jobs=2000,
        kinds=["long-freeze"],
        sabotage="fencing",
        stuck_after=3,
    )
    # A second final state breaks a primary key, so a late result may show as a daemon that cannot record.
    assert result.violations.keys() & {"a late result was taken", "daemon failed"}


def test_the_soak_tells_a_leak_from_a_warm_up():
    warm_up = [min(40 + minute, 45) for minute in range(20)]
    leak = [40 + minute / 2 for minute in range(20)]
    assert levels_off(warm_up, *TOLERANCES["daemon MiB"])
    assert not levels_off(leak, *TOLERANCES["daemon MiB"])
