"""A user's folder and database, driven through the real `nexjob` command."""

import functools
import json
import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import nexjob_cli
from tests.support.process import BackgroundProcess
from tests.support.waiting import wait_until

NEXJOB = Path(sys.executable).with_name("nexjob")
FINAL_STATES = ("succeeded", "failed", "cancelled", "expired", "skipped")
# Each would change what nexjob does, or hide a bug in how it handles output and stale code.
UNINHERITED_PREFIXES = (
    "NEXJOB_",
    "XDG_",
    "NOTIFY_SOCKET",
    "WATCHDOG_",
    "OTEL_",
    "FORCE_COLOR",
    "NO_COLOR",
    "PYTHONUNBUFFERED",
    "PYTHONDONTWRITEBYTECODE",
)


def isolated_environment(home: Path) -> dict[str, str]:
    """Our environment, without the developer's own nexjob settings, jobs file or database."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(UNINHERITED_PREFIXES)
    }
    return inherited | {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(home / ".cache"),
        "XDG_CONFIG_HOME": str(home / ".config"),
        "XDG_DATA_HOME": str(home / ".local/share"),
        "XDG_STATE_HOME": str(home / ".local/state"),
    }


class Project:
    """Commands run in `folder`. Wherever a method takes `env`, it is added to the project's own."""

    def __init__(self, root: Path, db: str) -> None:
        self.db = db
        self.folder = root / "project"
        self.home = root / "home"
        self.env = isolated_environment(self.home) | {"NEXJOB_DB": db}
        self._output_folder = root / "background"
        self._processes: list[BackgroundProcess] = []
        self.folder.mkdir()
        self.home.mkdir()

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).removeprefix("\n"))
        return path

    def read(self, name: str) -> str:
        """A file's text, or "" while no job has written it yet."""
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def run(self, *args, input=None, check=True, env=None, timeout=60) -> subprocess.CompletedProcess[str]:
        __tracebackhide__ = True
        command = [str(word) for word in (NEXJOB, *args)]
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env | (env or {}),
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=timeout,
        )
        if check and done.returncode != 0:
            raise AssertionError(
                f"{shlex.join(command)} exited {done.returncode}:\n{done.stdout}{done.stderr}"
            )
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def enqueue(self, *args, **options) -> int:
        return int(self.run("enqueue", *args, **options).stdout)

    def burst(self, *args, **options) -> subprocess.CompletedProcess[str]:
        """Run a daemon until nothing more can start."""
        done = self.run("daemon", "--burst", *args, **options)
        print(f"--- nexjob daemon --burst\n{done.stderr}")
        return done

    def start(self, *args, env=None, through=()) -> BackgroundProcess:
        """Run any nexjob command in the background, `through` a program such as `nice` if one is given."""
        return self.spawn(*through, NEXJOB, *args, env=env)

    def spawn(self, *command, env=None) -> BackgroundProcess:
        """Run any program in the background."""
        process = BackgroundProcess(
            command,
            cwd=self.folder,
            env=self.env | (env or {}),
            output_folder=self._output_folder / str(len(self._processes)),
        )
        self._processes.append(process)
        return process

    def daemon(self, *args, env=None, through=(), ready=True) -> BackgroundProcess:
        daemon = self.start("daemon", *args, env=env, through=through)
        if ready:
            daemon.wait_for_log(r"\bready\b")
        return daemon

    @functools.cached_property
    def client(self):
        """Made on first use, so write jobs.toml before that."""
        jobs_file = self.folder / "jobs.toml"
        return nexjob_cli.Client(db=self.db, config=jobs_file if jobs_file.exists() else None)

    def wait_for(self, job_id: int, *states: str, timeout: float = 20):
        """Return the job once it is in one of `states` (by default, any final one)."""
        __tracebackhide__ = True
        states = states or FINAL_STATES
        wanted = f"job {job_id} to be {' or '.join(states)}"

        def arrived():
            job = self.client.get(job_id)
            if job.state in states:
                return job
            assert job.state not in FINAL_STATES, f"waited for {wanted}, but it ended as {job!r}"
            return None

        return wait_until(arrived, timeout, what=wanted)

    def close(self, *, quietly=False) -> None:
        """End every process started here and print its log, which pytest shows only for a failed test."""
        for process in self._processes:
            process.close()
            if not quietly:
                print(f"--- {shlex.join(process.command)} (pid {process.pid})\n{process.log}")
        if "client" in vars(self):
            self.client.close()
