from tests.queue.conftest import client, cluster

__all__ = ["client", "cluster"]
