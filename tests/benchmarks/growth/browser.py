"""A real `nexjob dashboard` on a loopback port, and pages fetched from it."""

import contextlib
import http.client
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.environments import BenchmarkError
from tests.benchmarks.growth.lab import Site
from tests.benchmarks.trial import PATIENCE
from tests.support.ports import LOOPBACK

# An open page refreshes every 2 s; these do so more often, so that even a short drain meets each of them.
REFRESH = 0.5


class Browser:
    def __init__(self, site: Site) -> None:
        server = site.start(f"nexjob dashboard --host {LOOPBACK} --port 0")
        self._port, self._token = server.wait_for_log(r":(\d+)/dashboard\?token=(\S+)\n", PATIENCE).groups()

    def get(self, path: str) -> bytes:
        with contextlib.closing(
            http.client.HTTPConnection(LOOPBACK, int(self._port), PATIENCE)
        ) as connection:
            connection.request("GET", path, headers={"Authorization": f"Bearer {self._token}"})
            response = connection.getresponse()
            if response.status != 200:
                raise BenchmarkError(f"the dashboard answered {path} with {response.status}")
            return response.read()

    @contextlib.contextmanager
    def keeping_open(self, paths: Sequence[str]) -> Iterator[None]:
        closed = threading.Event()

        def refresh() -> None:
            for path in paths:
                self.get(path)

        def keep_refreshing() -> None:
            while not closed.wait(REFRESH):
                refresh()

        refresh()
        with ThreadPoolExecutor(1) as pool:
            refreshing = pool.submit(keep_refreshing)
            try:
                yield
            finally:
                closed.set()
            refreshing.result()
