"""Who a job runs as, where, and with what variables."""

import os
import pwd
import sys
import sysconfig
from collections.abc import Mapping
from typing import NamedTuple

from nexjob_cli.model.launch import Launch
from nexjob_cli.runner.wire import NODE_VARIABLE, TREE_VARIABLE

CRON_PATH = "/usr/bin:/bin"
# What describes the daemon's own place, under systemd or as somebody else's job.
_NEVER_INHERITED = (
    "NOTIFY_SOCKET",
    "WATCHDOG_",
    "LISTEN_FDS",
    "LISTEN_PID",
    "LISTEN_FDNAMES",
    TREE_VARIABLE,
    "NEXJOB_JOB_",
    "NEXJOB_ATTEMPT",
    "NEXJOB_INPUT",
    "NEXJOB_SCHEDULED_FOR",
    "NEXJOB_CONTEXT",
    "NEXJOB_DASHBOARD_TOKEN",  # a secret, which a job might print into its stored output
)


class CannotStart(Exception):
    """The message says why, and becomes the attempt's error."""


class Credentials(NamedTuple):
    uid: int
    gid: int
    groups: list[int]


class Setting(NamedTuple):
    env: dict[str, str]
    cwd: str  # absolute, or relative to the launch's root
    credentials: Credentials | None  # None: the daemon's own


class Environment:
    def __init__(self, token: str, reach: Mapping[str, str]) -> None:
        self.token = token
        self._reach = dict(reach)
        self.own = {
            name: value for name, value in os.environ.items() if not name.startswith(_NEVER_INHERITED)
        }
        self.own[NODE_VARIABLE] = token
        folder, program = os.path.split(os.path.abspath(sys.argv[0]))
        self._command_folder = folder if program == "nexjob" else sysconfig.get_path("scripts")

    def setting_for(self, launch: Launch) -> Setting:
        account = _account_named(launch.user) if launch.user else None
        credentials = _credentials_of(account) if account and account.pw_uid != os.geteuid() else None
        inherits = credentials is None if launch.inherit_env is None else launch.inherit_env
        env = dict(self.own) if inherits else {"PATH": CRON_PATH, "SHELL": launch.shell}
        if account := account or (None if inherits else _own_account()):
            env.update(HOME=account.pw_dir, LOGNAME=account.pw_name)
            if inherits:
                env["USER"] = account.pw_name
        if credentials:
            for name in ("NEXJOB_DB", "NEXJOB_CONFIG"):  # keys to the daemon's user
                env.pop(name, None)
        else:
            env.update(self._reach)
        env.update(launch.env)
        path = env.get("PATH") or CRON_PATH
        if inherits and not credentials and self._command_folder not in path.split(":"):
            env["PATH"] = f"{path}:{self._command_folder}"
        env[NODE_VARIABLE] = self.token
        cwd = launch.cwd
        if cwd == "~" or cwd.startswith("~/"):
            home = account.pw_dir if account else os.path.expanduser("~")
            # System accounts often have no home, and their cron jobs run all the same.
            cwd = "/" if cwd == "~" and _is_missing(home) else home + cwd[1:]
        return Setting(env, os.path.expanduser(cwd), credentials)


def _is_missing(home: str) -> bool:
    """A person's home that is not there may only be unmounted, and no other folder can stand in for it."""
    return not home.startswith(("/home/", "/root")) and not os.path.lexists(home)


def _account_named(user: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except (KeyError, ValueError):
        raise CannotStart(f"there is no user {user!r} on this machine") from None


def _own_account() -> pwd.struct_passwd | None:
    try:
        return pwd.getpwuid(os.geteuid())
    except KeyError:  # containers often run under a bare number
        return None


def _credentials_of(account: pwd.struct_passwd) -> Credentials:
    if os.geteuid() != 0:
        raise CannotStart(f"running a job as {account.pw_name} needs a daemon that runs as root")
    return Credentials(account.pw_uid, account.pw_gid, os.getgrouplist(account.pw_name, account.pw_gid))
