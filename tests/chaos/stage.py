"""A throwaway project and database, for the runs that are started by hand."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.postgres import PostgresServer
from tests.support.project import Project

DATABASES = ("sqlite", "postgres")


@contextmanager
def stage(database: str, *, keep: bool = False) -> Iterator[tuple[Project, PostgresServer | None]]:
    with ExitStack() as cleanup:
        root = Path(tempfile.mkdtemp(prefix="nexjob-chaos-"))
        if keep:
            print(f"keeping {root}")
        else:
            cleanup.callback(shutil.rmtree, root)
        server = cleanup.enter_context(PostgresServer()) if database == "postgres" else None
        project = Project(root, server.create_database() if server else str(root / "nexjob.db"))
        cleanup.callback(project.close, quietly=True)
        yield project, server
