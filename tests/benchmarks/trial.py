"""One system, an empty store and a scratch folder: all that a scenario works with. Times are in seconds."""

import contextlib
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.benchmarks.environments import BenchmarkError
from tests.benchmarks.programs.workload import STAMP_SIZE, STAMPS
from tests.benchmarks.stores import DISK_FOLDER
from tests.benchmarks.systems import System
from tests.support.process import BackgroundProcess
from tests.support.project import isolated_environment

PROGRAMS = Path(__file__).with_name("programs")
PATIENCE = 120


def parse_times(text: str) -> list[float]:
    return [int(nanoseconds) / 1e9 for nanoseconds in text.split()]


class Trial:
    def __init__(self, system: System, folder: Path, store_address: str) -> None:
        self.system = system
        self.store_address = store_address
        self.folder = folder
        self._processes: list[BackgroundProcess] = []
        self._env = {
            **isolated_environment(folder),
            **system.environment.variables(),
            "BENCH_STORE": store_address,
            "NEXJOB_DB": store_address,
        }

    def run(self, command: str) -> str:
        done = subprocess.run(
            shlex.split(command), cwd=self.folder, env=self._env, capture_output=True, text=True
        )
        if done.returncode != 0:
            raise BenchmarkError(f"`{command}` exited {done.returncode}:\n{done.stderr}")
        return done.stdout

    def start(self, command: str) -> BackgroundProcess:
        logs = self.folder / "logs" / str(len(self._processes))
        process = BackgroundProcess(shlex.split(command), cwd=self.folder, env=self._env, output_folder=logs)
        self._processes.append(process)
        return process

    def enqueue(self, job: str, count: int, *, per_call: int = 1000, mean_gap: float = 0) -> list[float]:
        """When each call began, and then when the last one ended."""
        return parse_times(self.run(f"{self.system.program} enqueue {job} {count} {per_call} {mean_gap}"))

    def start_daemons(self) -> list[BackgroundProcess]:
        command = self.system.daemon.format(workers=self.system.workers)
        return [self.start(command) for _ in range(self.system.processes)]

    def wait_for_stamps(self, count: int, interval: float = 0.05) -> None:
        stamps = self.folder / STAMPS
        self._wait_for(lambda: stamps.stat().st_size // STAMP_SIZE, count, "timestamps", interval)

    def _wait_for(self, read: Callable[[], int], count: int, things: str, interval: float) -> None:
        seen, last_progress = 0, time.monotonic()
        while (reached := read()) < count:
            if reached > seen:
                seen, last_progress = reached, time.monotonic()
            if time.monotonic() - last_progress > PATIENCE:
                raise self._failure(f"stopped at {reached} of {count} {things}")
            if any(process.crashed for process in self._processes):
                raise self._failure("crashed")
            time.sleep(interval)

    def stamps(self) -> list[float]:
        """When jobs ran, in order."""
        return sorted(parse_times((self.folder / STAMPS).read_text()))

    def forget_stamps(self) -> None:
        (self.folder / STAMPS).write_text("")

    def wait_for_output(self, process: BackgroundProcess) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            if process.wait(PATIENCE) == 0:
                return process.stdout
        raise self._failure(f"did not finish `{shlex.join(process.command)}`")

    def close(self) -> None:
        for process in self._processes:
            process.close()

    def _failure(self, what: str) -> BenchmarkError:
        logs = "".join(process.log[-3000:] for process in self._processes)
        return BenchmarkError(f"{self.system.label} {what}:\n{logs}")


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="nexjob-bench-", dir=DISK_FOLDER) as name:
        folder = Path(name)
        shutil.copytree(PROGRAMS, folder, dirs_exist_ok=True)
        folder.chmod(0o700)  # copytree brought the source's mode.
        (folder / STAMPS).touch()
        yield folder


@contextlib.contextmanager
def fresh_trial(system: System) -> Iterator[Trial]:
    with (
        scratch_folder() as folder,
        system.store.empty(folder) as address,
        contextlib.closing(Trial(system, folder, address)) as trial,
    ):
        yield trial
