"""The benchmarks' own Postgres and Redis, and an empty store for each trial."""

import contextlib
import enum
import os
import secrets
import sqlite3
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.benchmarks.environments import require
from tests.support.ports import LOOPBACK, free_port
from tests.support.postgres import PostgresServer, find_server_programs
from tests.support.process import BackgroundProcess

# /tmp is often in memory, where fsync is free.
DISK_FOLDER = Path("/var/tmp")


class Store(enum.Enum):
    NONE = enum.auto()
    SQLITE = enum.auto()
    POSTGRES = enum.auto()
    REDIS = enum.auto()

    def version(self) -> str:
        """Also fails early, by name, when a server is not installed."""
        match self:
            case Store.NONE:
                return ""
            case Store.SQLITE:
                return f"SQLite {sqlite3.sqlite_version}"
            case Store.POSTGRES:
                return f"Postgres {_version_words(find_server_programs() / 'postgres')[2]} (fsync on)"
            case Store.REDIS:
                return f"Redis {_version_words(_redis_server())[2].removeprefix('v=')} (nothing saved)"

    @contextlib.contextmanager
    def empty(self, folder: Path) -> Iterator[str]:
        """Its path or URL. A server lasts one trial, so that none inherits another's vacuum or checkpoint."""
        match self:
            case Store.NONE:
                yield ""
            case Store.SQLITE:
                yield str(folder / "queue.db")
            case Store.POSTGRES:
                with PostgresServer(fsync=True, parent_folder=DISK_FOLDER) as server:
                    url = server.create_database()
                    os.sync()
                    yield url
            case Store.REDIS:
                with _redis(folder) as url:
                    yield url


@contextlib.contextmanager
def _redis(folder: Path) -> Iterator[str]:
    port, password = free_port(), secrets.token_hex(12)
    settings = folder / "redis.conf"
    settings.write_text(
        f'bind {LOOPBACK}\nport {port}\nrequirepass {password}\nsave ""\nlogfile /dev/stderr\n'
    )
    server = BackgroundProcess(
        [_redis_server(), settings], cwd=folder, env={}, output_folder=folder / "redis"
    )
    with contextlib.closing(server):
        server.wait_for_log("Ready to accept connections")
        yield f"redis://:{password}@{LOOPBACK}:{port}"


def _redis_server() -> str:
    return require("redis-server", "redis-server")


def _version_words(program: Path | str) -> list[str]:
    return subprocess.check_output([program, "--version"], text=True).split()
