"""Checks every job of a call before it stores any."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain

from nexjob_cli import telemetry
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
    catalog, occasion = setting.catalog(), setting.occasion()
    if not telemetry.is_on():
        return _store(setting, Plan(jobs, catalog, occasion), connection, numbered)[0]
    from nexjob_cli.telemetry.instruments import instruments
    from nexjob_cli.telemetry.spans import enqueue_span

    with enqueue_span(occasion.context) as (span, context):
        ids, events = _store(
            setting, Plan(jobs, catalog, occasion._replace(context=context)), connection, numbered
        )
        span.set_attributes({"nexjob.jobs": len(ids), **({"nexjob.job.id": ids[0]} if ids else {})})
    instruments().count(events)
    return ids


def _store(
    setting: Setting, plan: Plan, connection: object, numbered: bool
) -> tuple[list[int], dict[tuple[str, str], int]]:
    with ExitStack() as cleanup:
        spool = _Spool(plan.chunks(numbered), cleanup)
        if not plan.size:
            return [], {}
        own = cleanup.enter_context(setting.pool.connection(create=True))
        db = own if connection is None else _borrow(connection, own, spool)
        with db.write():
            ids = enqueue(db, spool.chunks(), one_batch=len(plan.positions) > 1)
        return [ids[position] for position in plan.positions], dict(db.events)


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


def _borrow(connection: object, own: Database, spool: _Spool) -> Database:
    from nexjob_cli.store.postgres_borrowed import BorrowedPostgres

    # Rows that others share are committed first, or they would wait for the caller's transaction.
    with own.write():
        lane_ids(own, spool.lanes)
        policy_ids(own, spool.policies)
    return BorrowedPostgres(connection, own)
