from contextlib import closing

import pytest

from tests.support.proxy import Proxy


@pytest.fixture
def proxy(postgres_server, postgres_database):
    with closing(Proxy(postgres_database)) as proxy:
        yield proxy
