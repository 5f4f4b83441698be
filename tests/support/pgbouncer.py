"""PgBouncer in transaction mode, in front of a test's Postgres."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.support.ports import LOOPBACK, free_port
from tests.support.postgres import PostgresServer, unprivileged_account
from tests.support.waiting import wait_until

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


@contextmanager
def pgbouncer(server: PostgresServer, url: str) -> Iterator[str]:
    """The same database's URL through the pooler."""
    port, account = free_port(), unprivileged_account()
    with tempfile.TemporaryDirectory(prefix="nexjob-pgbouncer-") as folder:
        if account:
            os.chown(folder, account["user"], account["group"])
        Path(folder, "users").write_text(f'"postgres" "{server.password}"\n')
        Path(folder, "pgbouncer.ini").write_text(
            f"[databases]\n* = host={LOOPBACK} port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = {LOOPBACK}\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            # Few connections, taken in turn, so that a client seldom gets the same one twice.
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        with subprocess.Popen([PGBOUNCER, "--quiet", "pgbouncer.ini"], cwd=folder, **account) as process:
            try:
                wait_until(lambda: _is_open(port), what="PgBouncer to listen")
                yield url.replace(f":{server.port}/", f":{port}/")
            finally:
                process.kill()


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0
