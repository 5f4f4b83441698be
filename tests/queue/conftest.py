import contextlib

import psycopg
import pytest

from tests.conftest import EXTERNAL_POSTGRES
from tests.queue.cluster import Cluster
from tests.support.postgres import create_database, drop_database


@pytest.fixture(scope="session")
def reused_postgres_database(request):
    server = EXTERNAL_POSTGRES or request.getfixturevalue("postgres_server").url
    url = create_database(server)
    yield url
    drop_database(server, url)


@pytest.fixture
def postgres_database(reused_postgres_database):
    """Making a database takes longer than most of these tests do, so one is emptied instead."""
    with psycopg.connect(reused_postgres_database) as connection:
        connection.execute("DROP SCHEMA IF EXISTS nexjob CASCADE")
    return reused_postgres_database


@pytest.fixture
def cluster(tmp_path, database):
    with contextlib.closing(Cluster(tmp_path, database)) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    return cluster.client
