"""Opens the database at an address."""

from collections.abc import Callable

from nexjob_cli.model.address import is_postgres, shown
from nexjob_cli.store.database import PATIENCE, Database
from nexjob_cli.store.migrations import migrate, stored_version
from nexjob_cli.store.schema import MIGRATIONS
from nexjob_cli.store.sqlite import MEMORY, Sqlite

Clock = Callable[[], int]


def connect(address: str, *, patience: float = PATIENCE, clock: Clock | None = None) -> Database:
    """A database that is ready to use, set up if need be. Only SQLite can be given a `clock`."""
    db = _ready(connect_as_it_is(address, create=True, patience=patience, clock=clock), create=True)
    assert db is not None
    return db


def connect_if_set_up(address: str, *, clock: Clock | None = None) -> Database | None:
    """The same, but creating nothing."""
    if not is_postgres(address) and not Sqlite.exists(address):
        return None
    return _ready(connect_as_it_is(address, create=False, clock=clock), create=False)


def empty_stand_in(address: str, *, clock: Clock | None = None) -> Database:
    """Answers for a database that does not exist yet."""
    db = connect(MEMORY, clock=clock)
    db.shown = shown(address)
    return db


def connect_as_it_is(
    address: str, *, create: bool, patience: float = PATIENCE, clock: Clock | None = None
) -> Database:
    if is_postgres(address):
        from nexjob_cli.store.postgres import Postgres  # psycopg is slow to import

        return Postgres.open(address, shown(address), patience)
    db = Sqlite(address, create=create, clock=clock)
    db.patience = patience
    return db


def _ready(db: Database, *, create: bool) -> Database | None:
    try:
        with db.read():
            version = stored_version(db)
        if not version and not create:
            db.close()
            return None
        if version < len(MIGRATIONS):
            migrate(db)
    except BaseException:
        db.close()
        raise
    return db
