"""The systemd unit that runs a daemon."""

import math
import os
import pwd
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_config_path

from nexjob_cli.config import Location
from nexjob_cli.config.location import SYSTEM_CONFIG, SYSTEM_DATABASE
from nexjob_cli.model import address
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.errors import InputError, NexjobError

_HEADER = "# Written by `nexjob systemd`. Keep your own changes in a drop-in: systemctl edit"
_TIME_TO_RECORD = 15  # seconds, after the last job has been killed


class Unit:
    """A service that uses the jobs file and the database that the caller does.

    `program` starts nexjob. Unless `names_database`, the daemon finds the database for itself, so that
    an edit to `database` in the file moves daemon and clients alike.
    """

    def __init__(
        self, program: Sequence[str], location: Location, file: JobsFile, *, names_database: bool, user: bool
    ) -> None:
        self._program = program
        self._location = location
        self._file = file
        self._names_database = names_database
        self._is_user = user
        self.name = "-".join(filter(None, ["nexjob", re.sub(r"[^\w.-]", "_", file.app.name, flags=re.ASCII)]))
        folder = user_config_path("systemd") / "user" if user else Path("/etc/systemd/system")
        self.path = folder / f"{self.name}.service"

    def text(self) -> str:
        install = [f"WantedBy={'default' if self._is_user else 'multi-user'}.target"]
        sections = {"Unit": self._unit(), "Service": self._service(), "Install": install}
        body = "".join(f"\n[{name}]\n" + "\n".join(lines) + "\n" for name, lines in sections.items())
        return f"{_HEADER} {'--user ' * self._is_user}{self.name}\n{body}"

    def warnings(self) -> list[str]:
        if self._names_database and address.shown(self._location.database) != self._location.database:
            return [
                "the database's password was left out, since anyone can read a unit: put it in the "
                "service user's ~/.pgpass, or set `database` in the jobs file from an env_file"
            ]
        return []

    def install(self) -> None:
        text = self.text()
        try:
            if self.path.exists() and not self.path.read_bytes().startswith(_HEADER.encode()):
                raise NexjobError(f"{self.path} exists and was not written by nexjob: move it away first")
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.write_text(text, "utf-8")
            self.path.chmod(0o644)
        except OSError as error:
            hint = "" if self._is_user else "; use sudo, or --user for a unit of your own"
            raise NexjobError(f"cannot write {self.path}: {error.strerror}{hint}") from None

    def commands_to_start(self) -> list[str]:
        scope = " --user" if self._is_user else ""
        sudo = "" if self._is_user or os.geteuid() == 0 else "sudo "
        linger = [f"loginctl enable-linger {shlex.quote(_caller())}  # or it stops when you log out"]
        return [
            *(linger if self._is_user else []),
            f"{sudo}systemctl{scope} daemon-reload",
            f"{sudo}systemctl{scope} enable --now {self.name}",
            f"{sudo}journalctl{scope} -f -u {self.name}",
        ]

    def _unit(self) -> list[str]:
        postgres = " postgresql.service" if address.is_postgres(self._location.database) else ""
        order = ["Wants=network-online.target", f"After=network-online.target time-sync.target{postgres}"]
        return [
            f"Description={self.name}: scheduled and queued jobs",
            *([] if self._is_user else order),
            "StartLimitIntervalSec=0",
        ]

    def _service(self) -> list[str]:
        return [
            "Type=notify",
            f"ExecStart={self._command_line()}",
            "ExecReload=/bin/sh -c 'kill -HUP ${MAINPID}'",
            *self._surroundings(),
            "SyslogIdentifier=nexjob",
            "Restart=always",
            "RestartSec=2",
            "WatchdogSec=60",
            "# Only the daemon is told to stop, so that running jobs can finish.",
            "KillMode=mixed",
            f"TimeoutStopSec={self._time_to_stop()}",
            "# A job that runs out of memory fails alone.",
            "OOMPolicy=continue",
        ]

    def _command_line(self) -> str:
        config, database = self._location.config, self._location.database
        words = [*self._program, "daemon", *(["--config", config] if config else [])]
        if self._names_database:
            words += ["--db", address.shown(database)]
        if re.search(r"""["'\\$]""", words[0]):  # systemd takes these in an argument, but not in the program
            words.insert(0, "/usr/bin/env")
        return " ".join(_quoted(word.replace("$", "$$")) for word in words)

    def _surroundings(self) -> list[str]:
        lines = []
        if not self._is_user and os.geteuid() != 0 and self._location.config != SYSTEM_CONFIG:
            lines.append(f"User={_literal(_caller())}")  # whoever can write the file must not become root
        if not self._is_user and Path(self._location.database).parent == Path(SYSTEM_DATABASE).parent:
            lines += ["StateDirectory=nexjob", "StateDirectoryMode=0700"]
        if self._location.config is None:  # modules are then found from the working folder
            lines.append(f"WorkingDirectory={_literal(os.path.join(self._file.default_launch.root, ''))}")
        if not self._names_database and (data_home := os.environ.get("XDG_DATA_HOME")):
            lines.append(f"Environment={_quoted(f'XDG_DATA_HOME={data_home}')}")
        return lines

    def _time_to_stop(self) -> int:
        app = self._file.app
        jobs = (*self._file.jobs.values(), app.command_defaults, app.entrypoint_defaults)
        kill_after = max(job.policy.kill_after for job in jobs)
        return math.ceil(self._file.shutdown_timeout + kill_after) + _TIME_TO_RECORD


def _caller() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def _literal(text: str) -> str:
    if re.search("[\0-\x1f\x7f\ud800-\udfff]", text):
        raise InputError(f"a unit cannot hold the control characters or stray bytes in {text!r}: rename it")
    return text.replace("%", "%%")


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w@+=:,./-]+", word):
        return word
    return '"{}"'.format(_literal(word).replace("\\", "\\\\").replace('"', '\\"'))
