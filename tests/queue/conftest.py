import contextlib

import pytest

from tests.queue.cluster import Cluster


@pytest.fixture
def cluster(tmp_path, database):
    with contextlib.closing(Cluster(tmp_path, database)) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    return cluster.client
