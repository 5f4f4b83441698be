import contextlib

import pytest

from nexjob_cli import Client
from nexjob_cli.model.decide import Verdict
from nexjob_cli.store.connect import connect
from nexjob_cli.store.transitions import Change, LastAttempt, advance, apply, standings


@pytest.fixture
def client(database):
    with Client(database) as client:
        yield client


@pytest.fixture
def sqlite_client(sqlite_database):
    with Client(sqlite_database) as client:
        yield client


@pytest.fixture
def end():
    """Records an attempt that ends a job, as a node would. It fails if it has an error."""

    def end(database, job, error=None, seconds=2):
        state = "failed" if error else "succeeded"
        with contextlib.closing(connect(database)) as db, db.write():
            (before,) = standings(db, [job])
            last = LastAttempt(db.now(), db.now() - seconds * 10**6, state, "host:1", None, error)
            verdict = Verdict(before._replace(state=state, attempts=1), None)
            advance(db, apply(db, [Change(before, verdict, last)]))
        return job

    return end
