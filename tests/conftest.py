import contextlib
import os
import signal
from unittest import mock

import hypothesis
import pytest

from tests.support.postgres import PostgresMissing, PostgresServer, create_database, drop_database
from tests.support.project import Project, isolated_environment

EXTERNAL_POSTGRES = os.environ.get("NEXJOB_TEST_POSTGRES")
IN_CI = bool(os.environ.get("CI"))

# A suite that a script starts in the background ignores SIGINT, and so would every process that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)

hypothesis.settings.register_profile(
    "quick",
    max_examples=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return forbid_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return forbid_skip_in_ci((yield))


def forbid_skip_in_ci(report):
    if IN_CI and report.skipped and not hasattr(report, "wasxfail"):
        _path, _line, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {reason}"
    return report


@pytest.fixture(scope="session", autouse=True)
def isolated_home(tmp_path_factory):
    """Keep code that runs in the test's own process away from the developer's jobs file and database."""
    with mock.patch.dict(os.environ, isolated_environment(tmp_path_factory.mktemp("home")), clear=True):
        yield


@pytest.fixture(scope="session")
def postgres_server():
    """A server that a test may stop and restart: each xdist worker has its own."""
    try:
        server = PostgresServer()
    except PostgresMissing as missing:
        pytest.skip(f"POSTGRES IS NOT TESTED: {missing}. Most tests can use $NEXJOB_TEST_POSTGRES instead.")
    with server:
        yield server


@pytest.fixture
def postgres_database(request):
    """A fresh database's URL. A test that also asks for `postgres_server` gets one on that server."""
    with contextlib.ExitStack() as cleanup:
        if EXTERNAL_POSTGRES and "postgres_server" not in request.fixturenames:
            url = create_database(EXTERNAL_POSTGRES)
            cleanup.callback(drop_database, EXTERNAL_POSTGRES, url)
        else:
            server = request.getfixturevalue("postgres_server")
            url = server.create_database()
            cleanup.callback(server.drop_database, url)
            cleanup.callback(server.start)  # The test may have left it stopped.
        yield url


@pytest.fixture
def sqlite_database(tmp_path):
    return str(tmp_path / "nexjob.db")


@pytest.fixture(params=["sqlite", "postgres"])
def database(request):
    return request.getfixturevalue(f"{request.param}_database")


@pytest.fixture
def project(tmp_path, database):
    with contextlib.closing(Project(tmp_path, database)) as project:
        yield project


@pytest.fixture
def sqlite_project(tmp_path, sqlite_database):
    with contextlib.closing(Project(tmp_path, sqlite_database)) as project:
        yield project


@pytest.fixture
def postgres_project(tmp_path, postgres_database):
    with contextlib.closing(Project(tmp_path, postgres_database)) as project:
        yield project
