"""The tick's rules about lost replies and silent nodes, with no processes."""

from contextlib import closing

import psycopg
import pytest

from nexjob_cli import config
from nexjob_cli.model.attempt import Outcome, Report, Room
from nexjob_cli.model.errors import DatabaseError
from nexjob_cli.node.node import Node
from nexjob_cli.store.connect import connect
from tests.faults import held

ONE_SLOT = Room(1, 0)


def joined(db, token):
    node = Node(config.load(None), token)
    node.join(db)
    return node


def test_a_claim_that_was_never_heard_of_is_handed_back_even_if_a_caller_holds_it(postgres_project, proxy):
    project = postgres_project
    job = project.client.enqueue("work:quick", tags=["read by the claim"])
    with closing(connect(proxy.url)) as flaky, closing(connect(project.db)) as db:
        node = joined(db, "a")
        [first] = node.tick(db, Report(), ONE_SLOT).attempts
        # One commit records the first attempt and claims the second.
        report = Report([Outcome(first, "retry", retry_after=0)])
        proxy.lose_commit_reply(after="read by the claim")
        with pytest.raises(DatabaseError):
            node.tick(flaky, report, ONE_SLOT)
        with psycopg.connect(project.db) as caller:
            project.client.enqueue("work:quick", after=job, connection=caller)
            assert not node.tick(db, report, ONE_SLOT).attempts
        [second] = node.tick(db, Report(), ONE_SLOT).attempts
    assert (second.job, second.number) == (job, 2)
    assert held.outcomes(project, job) == ["failed", None]


@pytest.mark.parametrize(("steady_for", "state"), [(14, "running"), (15, "queued")])
def test_a_silent_node_is_judged_only_by_one_that_was_in_touch_for_its_lease(project, steady_for, state):
    job = project.client.enqueue("work:quick")
    with closing(connect(project.db)) as db:
        silent = joined(db, "silent")
        [attempt] = silent.tick(db, Report(), ONE_SLOT).attempts
        with db.write():
            db.execute("UPDATE node SET heartbeat_at = heartbeat_at - 60000000")
        joined(db, "judge").tick(db, Report(), None, lambda: steady_for)
        assert project.client.get(job).state == state
        late = silent.tick(db, Report([Outcome(attempt, "succeeded")]), None)
    assert late.disowned == (state == "queued")
    assert project.client.get(job).state == ("queued" if late.disowned else "succeeded")
