"""Connections to Postgres that notice a dead server, and errors that never quote a password."""

import os
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import PGnotify

from nexjob_cli.model.address import is_well_formed, shown
from nexjob_cli.model.errors import DatabaseError, InputError

T = TypeVar("T")

CHANNEL = "nexjob"

_DEFAULTS = {
    "application_name": "nexjob",
    "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", "5"),
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
}


class PatientConnection(psycopg.Connection[Any]):
    """Stops waiting for a reply. Keepalives cannot see a proxy that stays up and passes nothing on."""

    patience: float | None = None

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        return super().wait(gen, interval, self.patience if timeout is None else timeout)


def connect(url: str, patience: float) -> PatientConnection:
    try:
        given = conninfo_to_dict(url) if is_well_formed(url) else None
    except psycopg.Error:
        given = None  # psycopg's own message quotes the URL
    if given is None:
        raise InputError(
            "the Postgres URL is not valid: write postgres://USER:PASSWORD@HOST:PORT/NAME, "
            "with any @, / or % in the password as %40, %2F or %25"
        )
    settings = {**_DEFAULTS, **given, "client_encoding": "utf8"}
    if "," in str(given.get("host", "")):
        settings.setdefault("target_session_attrs", "read-write")
    try:
        connection = PatientConnection.connect(
            make_conninfo("", **settings), autocommit=True, prepare_threshold=None
        )
    except psycopg.Error as error:
        hint = "; check the URL, and that the server is running"
        raise explain(error, shown(url), "cannot connect to", hint) from None
    connection.patience = patience
    # A pooler hands one client's notifications to any other, and psycopg would keep them all.
    connection.pgconn.notify_handler = None
    return connection


def explain(error: psycopg.Error, address: str, failure: str = "cannot use", hint: str = "") -> DatabaseError:
    cause = str(error).partition("\n")[0].rpartition("failed: ")[2].removeprefix("FATAL:").strip()
    return DatabaseError(f"{failure} the database {address}: {cause or 'it did not answer in time'}{hint}")


class NotifyListener:
    def __init__(
        self, connection: psycopg.Connection[Any], token: str, fail: Callable[[psycopg.Error], NoReturn]
    ) -> None:
        self._pgconn = connection.pgconn
        self._token = token.encode()
        self._fail = fail
        self._is_woken = False
        self._pgconn.notify_handler = self._note  # for those that arrive along with a reply

    def fileno(self) -> int:
        try:
            return self._pgconn.socket
        except psycopg.Error as error:
            self._fail(error)

    def woken(self) -> bool:
        try:
            self._pgconn.consume_input()
            while notice := self._pgconn.notifies():
                self._note(notice)
        except psycopg.Error as error:
            self._fail(error)
        was_woken, self._is_woken = self._is_woken, False
        return was_woken

    def close(self) -> None:
        """Listening ends with the connection."""

    def _note(self, notice: PGnotify) -> None:
        self._is_woken |= notice.extra != self._token
