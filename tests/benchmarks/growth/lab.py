"""Empty databases, and the measurements that several parts take on them."""

import contextlib
import itertools
import statistics
import time
import timeit
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psycopg

from nexjob_cli import Client, NewJob
from tests.benchmarks.environments import BenchmarkError
from tests.benchmarks.stores import DISK_FOLDER, Store
from tests.benchmarks.systems import System
from tests.benchmarks.trial import PATIENCE, Trial, scratch_folder
from tests.support.postgres import PostgresServer
from tests.support.process import BackgroundProcess
from tests.support.project import FINAL_STATES

FULL_SIZE = 1_000_000
RUNS = 3
DRAINS = 5
SECONDS_AN_ACTION = 2
JOBS_A_CALL = 10_000
QUEUE = "default"


def plain_job(n: int) -> NewJob:
    return NewJob("stamp", {"n": n})


def medians_ms(actions: Sequence[Callable[[], object]], runs: int = RUNS) -> list[float]:
    """They take turns, as machines drift. Slow ones get fewer runs, so that they cannot hold up the rest."""
    rounds: list[list[float]] = []
    while len(rounds) < runs and sum(map(sum, rounds)) < SECONDS_AN_ACTION * len(actions):
        rounds.append([timeit.timeit(action, number=1) for action in actions])
    return [1000 * statistics.median(seconds) for seconds in zip(*rounds, strict=True)]


class Site(Trial):
    """A trial of nexjob whose daemons stay up between measurements, with a client in this process."""

    def __init__(self, system: System, folder: Path, store_address: str, declarations: str) -> None:
        super().__init__(system, folder, store_address)
        self.declare(declarations)
        self.client = Client(db=store_address, config=folder / "jobs.toml")

    def declare(self, declarations: str) -> None:
        with open(self.folder / "jobs.toml", "a") as jobs_file:
            jobs_file.write(f"\n{declarations}\n")

    def daemon(self) -> BackgroundProcess:
        [daemon] = self.start_daemons()
        daemon.wait_for_log(r"\bready\b", PATIENCE)
        return daemon

    def add(self, jobs: Iterable[NewJob]) -> None:
        remaining = iter(jobs)
        while some := list(itertools.islice(remaining, JOBS_A_CALL)):
            self.client.enqueue_many(some)

    def finished(self) -> int:
        counts = self.client.counts()
        return sum(counts.get(state, 0) for state in FINAL_STATES)

    def wait_for_count(self, read: Callable[[], int], count: int, interval: float = 0.002) -> None:
        self._wait_for(read, count, "jobs", interval)

    def drain(self, count: int, job: Callable[[int], NewJob] = plain_job) -> float:
        """Jobs a second through a full queue."""
        self.client.pause_queue(QUEUE)
        self.add(map(job, range(count)))
        return count / self.run_paused_jobs(count)

    def run_paused_jobs(self, count: int) -> float:
        """Seconds from the first job's timestamp until all of them can be read as succeeded."""
        before = self._succeeded()
        self.forget_stamps()
        self.client.resume_queue(QUEUE)
        # Watching the file takes less from the daemon than asking the database.
        self.wait_for_stamps(count, interval=0.005)
        self.wait_for_count(lambda: self._succeeded() - before, count)
        recorded, stamps = time.time(), self.stamps()
        if len(stamps) != count:
            raise BenchmarkError(f"{count} jobs ran {len(stamps)} times")
        return recorded - stamps[0]

    def database_bytes(self) -> int:
        if self.system.store is Store.SQLITE:
            files = (Path(self.store_address + suffix) for suffix in ("", "-wal"))
            return sum(file.stat().st_size for file in files if file.exists())
        with psycopg.connect(self.store_address) as connection:
            return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]

    def close(self) -> None:
        super().close()
        self.client.close()

    def _succeeded(self) -> int:
        return self.client.counts().get("succeeded", 0)


@dataclass(frozen=True)
class Lab:
    system: System
    rows: int
    server: PostgresServer | None

    def scaled(self, at_full_size: int, least: int) -> int:
        return max(least, at_full_size * self.rows // FULL_SIZE)

    @property
    def drain_size(self) -> int:
        return self.scaled(20_000, least=400)

    @contextlib.contextmanager
    def site(self, declarations: str = "") -> Iterator[Site]:
        """`declarations` are added to programs/jobs.toml."""
        with scratch_folder() as folder:
            address = self.server.create_database() if self.server else str(folder / "queue.db")
            with contextlib.closing(Site(self.system, folder, address, declarations)) as site:
                yield site
        if self.server:  # Or the next site would pay for this one's vacuum.
            self.server.drop_database(address)

    def beside_plain_drain(self, drain: Callable[[], float]) -> tuple[float, float]:
        """Medians of a plain drain on a new database, and of this one. They alternate, as machines drift."""
        with self.site() as new:
            new.daemon()
            plain, other = zip(*[(new.drain(self.drain_size), drain()) for _ in range(DRAINS)], strict=True)
        return statistics.median(plain), statistics.median(other)


@contextlib.contextmanager
def open_lab(system: System, rows: int) -> Iterator[Lab]:
    needs_server = system.store is Store.POSTGRES
    with (
        PostgresServer(fsync=True, parent_folder=DISK_FOLDER) if needs_server else contextlib.nullcontext()
    ) as server:
        yield Lab(system, rows, server)
