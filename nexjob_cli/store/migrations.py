"""Brings a database to this program's schema, safely when many processes start at once."""

import os
import re

from nexjob_cli.model.errors import DatabaseError
from nexjob_cli.store.database import Database
from nexjob_cli.store.schema import MIGRATIONS


class NewerDatabaseError(DatabaseError):
    """Waiting will not help: this program must not touch the database again."""


def stored_version(db: Database) -> int:
    """How many migrations the database has had. Refuses one that needs a newer program."""
    if not db.has_schema():
        return 0
    version, oldest, db.identity = db.rows("SELECT version, oldest, identity FROM meta")[0]
    if oldest > len(MIGRATIONS):
        raise NewerDatabaseError(
            f"the database {db.shown} has format {version}, from a newer nexjob, and this one knows only "
            f"format {len(MIGRATIONS)}: upgrade nexjob here"
        )
    return int(version)


def migrate(db: Database, *, breaking: bool = False) -> tuple[int, int]:
    """Apply what is missing, in one transaction. Returns the versions before and after."""
    with db.write():
        db.lock("migrate")
        before = stored_version(db)
        pending = MIGRATIONS[before:]
        if before and not all(step.additive for step in pending):
            _check_breaking(db, is_allowed=breaking)
        if not before:
            db.create_namespace()
        for number, step in enumerate(pending, before + 1):
            for statement in re.sub(r"--.*", "", step.statements).split(";"):
                db.execute(statement)
            if number == 1:
                db.execute(
                    "INSERT INTO meta (version, oldest, identity) VALUES (1, 1, ?)", os.urandom(6).hex()
                )
            db.execute("UPDATE meta SET version = ?", number)
            if not step.additive:
                db.execute("UPDATE meta SET oldest = ?", number)
        return before, stored_version(db)


def _check_breaking(db: Database, *, is_allowed: bool) -> None:
    from nexjob_cli.store import nodes  # every command imports this module

    now = db.now()
    running = [each.profile.label for each in nodes.members(db) if nodes.is_alive(db, each, now)]
    if running or not is_allowed:
        stop = f"stop them ({', '.join(running)}), then " if running else ""
        raise DatabaseError(
            f"the database {db.shown} needs an upgrade that older daemons cannot run with: "
            f"{stop}run `nexjob db migrate`"
        )
