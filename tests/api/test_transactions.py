"""`connection=`: the job is stored with the caller's transaction, or not at all."""

import asyncio
from contextlib import asynccontextmanager, contextmanager

import psycopg
import pytest
import sqlalchemy
from psycopg.rows import dict_row
from sqlalchemy.ext.asyncio import AsyncSession, async_scoped_session, async_sessionmaker, create_async_engine
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from nexjob_cli import AsyncClient, Client, InputError, NewJob


@pytest.fixture
def client(postgres_database):
    with Client(postgres_database) as client:
        yield client


def inputs(client):
    return [job.input for job in reversed(client.list())]


def for_sqlalchemy(url):
    return sqlalchemy.make_url(url).set(drivername="postgresql+psycopg")


@contextmanager
def blocking(kind, url):
    engine = sqlalchemy.create_engine(for_sqlalchemy(url))
    opened = {
        "psycopg": lambda: psycopg.connect(url, row_factory=dict_row),
        "connection": engine.connect,
        "session": lambda: Session(engine),
        "scoped session": lambda: scoped_session(sessionmaker(engine)),
    }[kind]()
    yield opened
    opened.close()
    engine.dispose()


@asynccontextmanager
async def asynchronous(kind, url):
    engine = create_async_engine(for_sqlalchemy(url))
    if kind == "psycopg":
        opened = await psycopg.AsyncConnection.connect(url, row_factory=dict_row)
    elif kind == "connection":
        opened = await engine.connect()
    elif kind == "session":
        opened = AsyncSession(engine)
    else:
        opened = async_scoped_session(async_sessionmaker(engine), asyncio.current_task)
    yield opened
    await opened.close()
    await engine.dispose()


KINDS = ("psycopg", "connection", "session", "scoped session")


@pytest.mark.parametrize("kind", KINDS)
def test_a_job_commits_and_rolls_back_with_its_caller(client, postgres_database, kind):
    with blocking(kind, postgres_database) as connection:
        client.enqueue("mymod:job", "undone", key="k", connection=connection)
        connection.rollback()
        client.enqueue("mymod:job", "kept", key="k", connection=connection)
        asyncio.run(AsyncClient(postgres_database).enqueue("mymod:job", "awaited", connection=connection))
        assert inputs(client) == []
        connection.commit()
    assert inputs(client) == ["kept", "awaited"]
    assert client.counts()["queued"] == 2


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_holds_for_async_connections(client, postgres_database, kind):
    async def main():
        async with (
            AsyncClient(postgres_database) as jobs,
            asynchronous(kind, postgres_database) as connection,
        ):
            await jobs.enqueue("mymod:job", "undone", connection=connection)
            await connection.rollback()
            await jobs.enqueue_many([NewJob("mymod:job", n) for n in range(50)], connection=connection)
            with pytest.raises(InputError, match="no job 999"):
                await jobs.enqueue("mymod:job", after=[999], connection=connection)
            assert inputs(client) == []
            await connection.commit()

    asyncio.run(main())
    assert inputs(client) == list(range(50))


def test_a_refusal_leaves_the_callers_transaction_and_settings_alone(client, postgres_database):
    settings = "SELECT name, setting FROM pg_settings ORDER BY name"
    with psycopg.connect(postgres_database) as connection:
        connection.execute("CREATE TABLE job (mine text); SET LOCAL lock_timeout = '7s'")
        before = connection.execute(settings).fetchall()
        client.enqueue("mymod:job", "kept", connection=connection)
        with pytest.raises(InputError, match="no job 999"):
            client.enqueue_many([NewJob("mymod:job"), NewJob("mymod:job", after=999)], connection=connection)
        assert connection.execute(settings).fetchall() == before
        assert connection.execute("SELECT * FROM job").fetchall() == []
    assert inputs(client) == ["kept"]
    assert client.counts()["queued"] == 1


def test_with_no_transaction_open_the_job_is_stored_at_once(client, postgres_database):
    with psycopg.connect(postgres_database, autocommit=True) as connection:
        with pytest.raises(InputError):
            client.enqueue("mymod:job", after=[999], connection=connection)
        client.enqueue("mymod:job", "now", connection=connection)
        assert inputs(client) == ["now"]


def test_a_failed_transaction_is_left_for_its_owner_to_recover(client, postgres_database):
    with psycopg.connect(postgres_database, autocommit=True) as connection, connection.transaction():
        client.enqueue("mymod:job", "kept", connection=connection)
        with pytest.raises(psycopg.errors.InFailedSqlTransaction), connection.transaction():
            with pytest.raises(psycopg.errors.DivisionByZero):
                connection.execute("SELECT 1 / 0")
            client.enqueue("mymod:job", "refused", connection=connection)
    assert inputs(client) == ["kept"]


def test_a_new_kind_of_job_fits_in_a_snapshot_that_is_older_than_it(client, postgres_database):
    client.enqueue("mymod:job", "first")
    with psycopg.connect(postgres_database) as connection:
        connection.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
        connection.execute("SELECT 1")
        client.enqueue("mymod:other", "second", retries=9, key="k", after=[1], connection=connection)
    assert inputs(client) == ["first", "second"]


def test_the_wrong_connection_is_refused(client, postgres_database, sqlite_database):
    elsewhere = psycopg.conninfo.make_conninfo(postgres_database, dbname="template1")
    with psycopg.connect(elsewhere) as connection:
        with pytest.raises(InputError, match="is not connected to"):
            client.enqueue("mymod:job", connection=connection)
        with pytest.raises(InputError, match="needs Postgres"):
            Client(sqlite_database).enqueue("mymod:job", connection=connection)
    with pytest.raises(InputError, match="AsyncClient"):
        client.enqueue("mymod:job", connection=AsyncSession())
    with (
        Session(sqlalchemy.create_engine("sqlite://")) as session,
        pytest.raises(InputError, match="sqlite3"),
    ):
        client.enqueue("mymod:job", connection=session)
    assert inputs(client) == []


def test_tasks_that_share_a_connection_cannot_undo_each_other(client, postgres_database):
    async def main():
        async with (
            AsyncClient(postgres_database) as jobs,
            asynchronous("psycopg", postgres_database) as shared,
        ):
            calls = [jobs.enqueue("mymod:job", after=[999] * (n % 2), connection=shared) for n in range(12)]
            answers = await asyncio.gather(*calls, return_exceptions=True)
            await shared.commit()
        return answers[::2]

    assert sorted(asyncio.run(main())) == client.ids()


def test_a_cancelled_enqueue_writes_nothing_after_its_caller_has_rolled_back(client, postgres_database):
    async def main(holder):
        async with AsyncClient(postgres_database) as jobs, asynchronous("psycopg", postgres_database) as ours:
            blocked = asyncio.create_task(jobs.enqueue("mymod:job", key="k", connection=ours))
            while not holder.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall():
                await asyncio.sleep(0.01)
            blocked.cancel()
            with pytest.raises(asyncio.CancelledError):
                await blocked
            await ours.rollback()
            holder.rollback()
            await ours.commit()

    with psycopg.connect(postgres_database) as holder:
        client.enqueue("mymod:job", key="k", connection=holder)
        asyncio.run(main(holder))
    assert inputs(client) == []


def test_the_first_enqueue_may_set_the_database_up_after_the_callers_snapshot(client, postgres_database):
    with psycopg.connect(postgres_database) as connection:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        client.enqueue("m:f", "first", key="k", connection=connection)
        assert inputs(client) == []
    assert inputs(client) == ["first"]


def test_the_callers_row_factory_and_encoding_make_no_difference(client, postgres_database):
    def by_name(cursor):
        names = [column.name for column in cursor.description]
        return lambda values: dict(zip(names, values, strict=True))

    groups = ["é😀0", "é😀1"]
    with psycopg.connect(postgres_database, row_factory=by_name, client_encoding="latin1") as connection:
        ids = client.enqueue_many([NewJob("m:f", "x" * 500, group=groups[0][0])] * 2, connection=connection)
        ids += client.enqueue_many([NewJob("m:f", group=group) for group in groups], connection=connection)
    assert [client.get(job).group for job in ids] == ["é", "é", *groups]


def test_a_connection_in_pipeline_mode_is_refused_by_name(client, postgres_database):
    with (
        psycopg.connect(postgres_database) as connection,
        connection.pipeline(),
        pytest.raises(InputError, match="pipeline mode"),
    ):
        client.enqueue("m:f", connection=connection)
