"""The part of the Python API that changes stored jobs and queues."""

from collections.abc import Callable
from contextlib import suppress
from typing import Unpack

from nexjob_cli.client.filters import Filters, action_selection, job_id
from nexjob_cli.client.setting import Setting
from nexjob_cli.model import checks
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.job import Changes, Selection
from nexjob_cli.store import control, jobs, queues, scratch
from nexjob_cli.store.database import Database
from nexjob_cli.store.requeue import requeue


class _DryRun(Exception):
    """Rolls back an action once its effect is known."""


class ControlMethods:
    _setting: Setting

    def cancel(self, id: int) -> bool:
        """Cancel a job and the descendants that needed it. A running one is told to stop."""
        return bool(self.cancel_many(ids=[id]).changed)

    def run_now(self, id: int) -> bool:
        """End a job's delay or backoff."""
        return bool(self.run_now_many(ids=[id]).changed)

    def requeue(self, id: int) -> int | None:
        """Run a finished job again as a new one, and return that one's id."""
        return self.requeue_many(ids=[id]).copies.get(id)

    def remove(self, id: int) -> bool:
        """Delete a finished job that nothing waits on."""
        return bool(self.remove_many(ids=[id]).changed)

    def cancel_many(self, *, dry_run: bool = False, **filters: Unpack[Filters]) -> Changes:
        return self._act(lambda db, jobs: control.cancel(db, jobs, "cancelled on request"), filters, dry_run)

    def run_now_many(self, *, dry_run: bool = False, **filters: Unpack[Filters]) -> Changes:
        return self._act(control.run_now, filters, dry_run)

    def requeue_many(self, *, dry_run: bool = False, **filters: Unpack[Filters]) -> Changes:
        """With no ids and no state, this takes the failed jobs that have not been requeued yet."""
        return self._act(requeue, filters, dry_run)

    def remove_many(self, *, dry_run: bool = False, **filters: Unpack[Filters]) -> Changes:
        return self._act(control.remove, filters, dry_run)

    def _act(
        self, action: Callable[[Database, Selection], Changes], filters: Filters, dry_run: bool
    ) -> Changes:
        selection = action_selection(filters, self._setting)
        with suppress(_DryRun), self._setting.pool.writing(create=False) as db:
            changes = action(db, selection)
            if dry_run:
                changes.copies = {}
                raise _DryRun
        return changes

    def report_progress(self, id: int, attempt: int, percent: float, message: str | None = None) -> bool:
        """For command jobs; a Python job has `ctx.progress`. False unless that attempt is running."""
        if not 0 <= percent <= 100:
            raise InputError(f"progress is a percentage from 0 to 100, but got {percent}")
        with self._setting.pool.writing(create=False) as db:
            scratch.save_progress(db, job_id(id), checks.integer("attempt", attempt), percent, message)
            return jobs.position_of(db, id) == ("running", attempt)

    def pause_queue(self, queue: str) -> bool:
        """Start no more of its jobs, on any node. Returns whether that changed anything."""
        with self._setting.pool.writing() as db:
            return queues.set_paused(db, checks.text("queue", queue, checks.MAX_NAME), True)

    def resume_queue(self, queue: str) -> bool:
        with self._setting.pool.writing(create=False) as db:
            return queues.set_paused(db, checks.text("queue", queue, checks.MAX_NAME), False)
