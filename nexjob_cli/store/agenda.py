"""One query that tells a tick which of its chores have anything to do."""

from typing import NamedTuple

from nexjob_cli.store.database import Database
from nexjob_cli.store.nodes import CONDEMNED
from nexjob_cli.store.schedules import ANY_NODE
from nexjob_cli.store.schema import MIGRATIONS

_NEXT_DUE = "(SELECT min(next_at) FROM schedule WHERE fired_by = ? AND next_at IS NOT NULL AND paused = 0)"


class Agenda(NamedTuple):
    is_member: bool
    any_paused: bool
    any_stopping: bool
    wake_at: int | None  # of the next job that time moves on
    schedule_at: int | None


def read(db: Database, node: int, fired_by: str) -> Agenda:
    member, paused, stopping, wake_at, *schedules = db.rows(
        f"""
        SELECT (SELECT 1 FROM node WHERE id = ? AND heartbeat_at <> {CONDEMNED}
                AND (SELECT oldest FROM meta) <= {len(MIGRATIONS)}),
            (SELECT 1 FROM paused_queue LIMIT 1),
            (SELECT 1 FROM live WHERE node = ? AND cancel IS NOT NULL LIMIT 1),
            (SELECT min(wake_at) FROM live WHERE wake_at IS NOT NULL), {_NEXT_DUE}, {_NEXT_DUE}
        """,
        node,
        node,
        fired_by,
        ANY_NODE,
    )[0]
    schedule_at = min((due for due in schedules if due is not None), default=None)
    return Agenda(bool(member), bool(paused), bool(stopping), wake_at, schedule_at)
