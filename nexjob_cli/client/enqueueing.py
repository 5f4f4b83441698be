"""Checks every job of a call before it stores any."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain

from nexjob_cli.client.setting import Setting
from nexjob_cli.model.draft import Draft
from nexjob_cli.model.lane import Lane
from nexjob_cli.model.new_job import NewJob
from nexjob_cli.model.plan import Plan
from nexjob_cli.model.policy import Policy
from nexjob_cli.store.database import Database
from nexjob_cli.store.enqueue import enqueue
from nexjob_cli.store.lanes import lane_ids, policy_ids


def enqueue_all(setting: Setting, jobs: Iterable[NewJob], connection: object, *, numbered: bool) -> list[int]:
    plan = Plan(jobs, setting.catalog(), setting.occasion())
    with ExitStack() as cleanup:
        spool = _Spool(plan.chunks(numbered), cleanup)
        if not plan.size:
            return []
        with _transaction(setting, connection, spool) as db:
            ids = enqueue(db, spool.chunks(), one_batch=len(plan.positions) > 1)
    return [ids[position] for position in plan.positions]


class _Spool:
    """Holds drafts, past the first chunk on disk, so that slow input never keeps a transaction open."""

    def __init__(self, chunks: Iterator[list[Draft]], cleanup: ExitStack) -> None:
        self.lanes: set[Lane] = set()
        self.policies: set[Policy] = set()
        self._first = next(chunks, [])
        self._note(self._first)
        self._spilled = 0
        for chunk in chunks:
            import pickle
            import tempfile

            if not self._spilled:
                self._file = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            self._note(chunk)
            pickle.dump(chunk, self._file)
            self._spilled += 1

    def chunks(self) -> Iterable[list[Draft]]:
        if not self._spilled:
            return [self._first]
        import pickle

        self._file.seek(0)
        return chain([self._first], (pickle.load(self._file) for _ in range(self._spilled)))

    def _note(self, chunk: list[Draft]) -> None:
        for stencil in {draft.stencil for draft in chunk}:
            self.lanes.add(stencil.lane)
            self.policies.add(stencil.policy)


@contextmanager
def _transaction(setting: Setting, connection: object, spool: _Spool) -> Iterator[Database]:
    with setting.pool.connection(create=True) as own:
        db = own
        if connection is not None:
            from nexjob_cli.store.postgres_borrowed import BorrowedPostgres

            # Rows that others share are committed first, or they would wait for the caller's transaction.
            with own.write():
                lane_ids(own, spool.lanes)
                policy_ids(own, spool.policies)
            db = BorrowedPostgres(connection, own)
        with db.write():
            yield db
