"""Looking after a database as a whole: upgrades, backups and exports."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from nexjob_cli.model.address import is_postgres, shown
from nexjob_cli.model.errors import NotFoundError
from nexjob_cli.store import export, migrations, upkeep
from nexjob_cli.store.connect import connect_as_it_is, connect_if_set_up
from nexjob_cli.store.database import Database
from nexjob_cli.store.sqlite import Sqlite


def migrate(address: str) -> tuple[int, int]:
    """Set the database up or upgrade it, breaking changes included. Returns its format before and after."""
    with closing(connect_as_it_is(address, create=True)) as db:
        return migrations.migrate(db, breaking=True)


def back_up(address: str, path: str, *, overwrite: bool = False) -> None:
    """The database is not upgraded first, since that is just when a backup is wanted."""
    with _as_it_is(address) as db, upkeep.new_file(path, address, overwrite=overwrite) as partial:
        upkeep.back_up(db, address, partial)


def export_history(
    address: str, path: str, *, overwrite: bool = False, on_progress: Callable[[int], None] = lambda _: None
) -> int:
    """Returns the number of jobs written."""
    if (db := connect_if_set_up(address)) is None:
        raise _nothing_at(address)
    with closing(db), upkeep.new_file(path, address, overwrite=overwrite) as partial:
        return export.export(db, partial, on_progress)


@contextmanager
def _as_it_is(address: str) -> Iterator[Database]:
    if not is_postgres(address) and not Sqlite.exists(address):
        raise _nothing_at(address)
    with closing(connect_as_it_is(address, create=False)) as db:
        if not migrations.stored_version(db):
            raise _nothing_at(address)
        yield db


def _nothing_at(address: str) -> NotFoundError:
    return NotFoundError(f"nothing is stored in {shown(address)}: name the database with --db")
