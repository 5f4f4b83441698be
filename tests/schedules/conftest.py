from contextlib import closing

import pytest

from nexjob_cli.store.postgres import Postgres
from nexjob_cli.store.sqlite import Sqlite
from tests.schedules.rig import Rig


@pytest.fixture
def rig(project, monkeypatch):
    with closing(Rig(project)) as rig:
        for store in (Sqlite, Postgres):
            monkeypatch.setattr(store, "now", lambda _: rig.now)
        yield rig
