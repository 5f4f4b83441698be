"""Writes down what an executor has reported."""

from nexjob_cli.model.attempt import Report
from nexjob_cli.store import holds, output, scratch
from nexjob_cli.store.database import Database
from nexjob_cli.store.settle import Settled, settle


def record(db: Database, node: int, label: str, report: Report, *, is_repeat: bool) -> Settled:
    # Output goes first, since an alert about the outcome quotes it.
    if report.chunks:
        output.append(db, report.chunks, maybe_written=is_repeat)
    for attempt, percent, message in report.progress:
        scratch.save_progress(db, attempt.job, attempt.number, percent, message)
    for attempt, value in report.checkpoints:
        scratch.save_checkpoint(db, attempt.job, attempt.number, value)
    if report.starts:
        holds.started(db, [(attempt.job, at + db.clock_offset) for attempt, at in report.starts])
    if not report.outcomes:
        return Settled()
    settled = settle(db, node, label, report.outcomes)
    # Their numbers will be used again.
    if unused := [each.attempt for each, _ in settled.others if each.kind in ("foreign", "released")]:
        output.discard(db, [(attempt.job, attempt.number) for attempt in unused])
    return settled
