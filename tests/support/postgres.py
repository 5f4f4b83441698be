"""A throwaway Postgres server, and throwaway databases on any server."""

import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from tests.support.ports import LOOPBACK, free_port
from tests.support.waiting import wait_until

SHUTDOWN_SIGNALS = {"smart": signal.SIGTERM, "fast": signal.SIGINT, "immediate": signal.SIGQUIT}


class PostgresMissing(Exception):
    pass


def find_server_programs() -> Path:
    for folder in _program_folders():
        if (folder / "initdb").exists() and (folder / "postgres").exists():
            return folder
    raise PostgresMissing("the Postgres server programs are not installed (apt-get install postgresql)")


def _program_folders() -> Iterator[Path]:
    if initdb := shutil.which("initdb"):
        yield Path(initdb).resolve().parent
    if pg_config := shutil.which("pg_config"):
        yield Path(subprocess.run([pg_config, "--bindir"], capture_output=True, text=True).stdout.strip())
    debian_folders = Path("/usr/lib/postgresql").glob("[0-9]*/bin")
    yield from sorted(debian_folders, key=lambda folder: float(folder.parent.name), reverse=True)


def create_database(server_url: str) -> str:
    """Make an empty database on the server and return its URL."""
    name = f"nexjob_test_{secrets.token_hex(6)}"
    _execute(server_url, f"CREATE DATABASE {name}")
    server = urlsplit(server_url)
    return f"{server.scheme}://{server.netloc}/{name}?{server.query}".removesuffix("?")


def drop_database(server_url: str, url: str) -> None:
    _execute(server_url, f"DROP DATABASE IF EXISTS {urlsplit(url).path[1:]} WITH (FORCE)")


def _execute(url: str, statement: str) -> None:
    with psycopg.connect(url, autocommit=True, connect_timeout=10) as connection:
        connection.execute(statement)


class PostgresServer:
    """A server on a loopback port. As a context manager it starts, and in the end leaves nothing behind."""

    def __init__(self, *, fsync: bool = False, parent_folder: Path | None = None) -> None:
        self.programs = find_server_programs()
        self.port = free_port()
        # Other local users can reach a loopback port, and a superuser can run programs as us.
        self.password = secrets.token_hex(12)
        self.url = f"postgresql://postgres:{self.password}@{LOOPBACK}:{self.port}/postgres"
        self.folder = Path(tempfile.mkdtemp(prefix="nexjob-postgres-", dir=parent_folder))
        self._fsync = fsync
        self._process: subprocess.Popen[bytes] | None = None
        self._initialise()

    def __enter__(self) -> "PostgresServer":
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop("immediate")
        shutil.rmtree(self.folder)

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def start(self) -> None:
        """Return once the server accepts connections, on the same port every time."""
        if self.running:
            return
        self._process = self._launch(
            "postgres",
            "-Ddata",
            f"--listen_addresses={LOOPBACK}",
            f"--port={self.port}",
            "--unix_socket_directories=",
            f"--fsync={self._fsync}",
        )
        wait_until(self._accepts_connections, timeout=60, what="Postgres to start")

    def stop(self, mode: str = "fast") -> None:
        """Stop in one of pg_ctl's modes; "immediate" is a crash."""
        if self._process is not None:
            self._process.send_signal(SHUTDOWN_SIGNALS[mode])
            self._process.wait(timeout=60)

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def create_database(self) -> str:
        return create_database(self.url)

    def drop_database(self, url: str) -> None:
        drop_database(self.url, url)

    def _initialise(self) -> None:
        (self.folder / "password").write_text(self.password)
        if account := unprivileged_account():
            for path in (self.folder, self.folder / "password"):
                os.chown(path, account["user"], account["group"])
        options = ["--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8"]
        if self._launch("initdb", "-Ddata", "--no-locale", "--no-sync", *options).wait() != 0:
            raise RuntimeError(f"initdb failed:\n{self.log}")

    def _launch(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        with open(self.folder / "log", "ab") as log:
            return subprocess.Popen(
                [self.programs / program, *arguments],
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **unprivileged_account(),
            )

    def _accepts_connections(self) -> bool:
        if not self.running:
            raise RuntimeError(f"Postgres exited:\n{self.log}")
        try:
            _execute(self.url, "SELECT 1")
        except psycopg.OperationalError:
            return False
        return True


def unprivileged_account() -> dict:
    """Popen's arguments for leaving root, which Postgres refuses to run as."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
