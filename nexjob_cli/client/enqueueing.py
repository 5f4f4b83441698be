"""Checks every job of a call before it stores any."""

from collections.abc import Iterable, Iterator, Sequence
from typing import IO

from nexjob_cli import telemetry
from nexjob_cli.client.setting import Setting
from nexjob_cli.model.draft import Draft
from nexjob_cli.model.new_job import NewJob
from nexjob_cli.model.plan import Plan
from nexjob_cli.store.database import Database
from nexjob_cli.store.enqueue import enqueue
from nexjob_cli.store.lanes import lane_ids, policy_ids


def enqueue_all(
    setting: Setting, jobs: Iterable[NewJob], connection: object, *, numbered: bool
) -> Sequence[int]:
    catalog, occasion = setting.catalog(), setting.occasion()
    if not telemetry.is_on():
        return _store(setting, Plan(jobs, catalog, occasion, keep=True), connection, numbered)[0]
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
) -> tuple[Sequence[int], dict[tuple[str, str], int]]:
    spool = _Spool()
    try:
        for chunk in plan.chunks(numbered):
            spool.add(chunk)
        if not plan.size:
            return [], {}
        with setting.pool.connection(create=True) as own:
            db = own if connection is None else _borrow(connection, own, spool)
            with db.write():
                ids = enqueue(db, spool.chunks(), one_batch=plan.asked > 1)
            return plan.requested(ids), dict(db.events)
    finally:
        spool.close()


class _Spool:
    """Holds drafts, past the first chunk on disk, so that slow input never keeps a transaction open."""

    _first: list[Draft] | None = None
    _spilled = 0
    _file: IO[bytes] | None = None

    def add(self, chunk: list[Draft]) -> None:
        if self._first is None:
            self._first = chunk
            return
        import pickle
        import tempfile

        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        pickle.dump(chunk, self._file)
        self._spilled += 1

    def chunks(self) -> Iterator[list[Draft]]:
        yield self._first or []
        if self._file:
            import pickle

            self._file.seek(0)
            for _ in range(self._spilled):
                yield pickle.load(self._file)

    def close(self) -> None:
        if self._file:
            self._file.close()


def _borrow(connection: object, own: Database, spool: _Spool) -> Database:
    from nexjob_cli.store.postgres_borrowed import BorrowedPostgres

    shared = {(draft.stencil.lane, draft.stencil.policy) for chunk in spool.chunks() for draft in chunk}
    # Rows that others share are committed first, or they would wait for the caller's transaction.
    with own.write():
        lane_ids(own, [lane for lane, _ in shared])
        policy_ids(own, [policy for _, policy in shared])
    return BorrowedPostgres(connection, own)
