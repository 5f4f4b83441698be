"""What in a valid jobs file would go wrong on this machine."""

import os
import pwd
import shutil
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from nexjob_cli.config.files import resolve
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.hints import listed
from nexjob_cli.model.launch import Launch
from nexjob_cli.model.policy import Policy

_CRON_PATH = "/usr/bin:/bin"


def lint(file: JobsFile) -> list[str]:
    """Warnings for `nexjob check`. One that holds for many jobs is given once."""
    subjects = {f"jobs.{name}": (file.launches[name], job.policy) for name, job in file.jobs.items()}
    subjects["defaults"] = (file.default_launch, file.app.entrypoint_defaults.policy)
    launch_warnings = cache(lambda launch: list(_launch_warnings(launch)))
    destination_warning = cache(_destination_warning)
    affected = defaultdict(list)
    for subject, (launch, policy) in subjects.items():
        destinations = [file.destinations[id] for id in policy.notify if id in file.destinations]
        warnings = [
            *launch_warnings(launch),
            *map(destination_warning, destinations),
            _handler_warning(file, policy),
        ]
        for warning in dict.fromkeys(filter(None, warnings)):
            affected[warning].append(subject)
    return [*file.warnings, *(f"{_some_of(names)}: {warning}" for warning, names in affected.items())]


def _some_of(names: list[str]) -> str:
    return listed(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3:,} more"])


def _launch_warnings(launch: Launch) -> Iterator[str]:
    if isinstance(launch.command, str) and "\N{NO-BREAK SPACE}" in launch.command:
        yield "the command holds a no-break space, which the shell does not take for a space; retype it"
    if launch.user is not None:
        try:
            account = pwd.getpwuid(int(launch.user)) if launch.user.isdecimal() else pwd.getpwnam(launch.user)
        except (KeyError, OverflowError):
            yield f"there is no user {launch.user!r} on this machine"
            return
        if os.geteuid() not in (0, account.pw_uid):
            yield f"running as {launch.user!r} needs a root daemon"
            return  # what that user can reach cannot be seen from here
    own_home = launch.user is not None and launch.cwd.partition("/")[0] == "~"
    cwd = resolve(launch.root, account.pw_dir + launch.cwd[1:] if own_home else launch.cwd)
    if not os.path.isdir(cwd):
        yield f"the working folder {cwd} does not exist"
    bare = launch.inherit_env is False
    search_path = dict(launch.env).get("PATH", _CRON_PATH if bare else None)
    if isinstance(launch.command, tuple):
        yield from _missing("program", launch.command[0], cwd, search_path)
    elif launch.entrypoint is None:
        yield from _missing("shell", launch.shell, launch.root, search_path)
    if launch.command is None:
        if launch.python is not None:
            yield from _missing("interpreter", launch.python, launch.root, None)
        for folder in launch.pythonpath:
            if not os.path.exists(resolve(launch.root, folder)):
                yield f"{resolve(launch.root, folder)}, in pythonpath, does not exist"


def _missing(kind: str, program: str, folder: str, search_path: str | None) -> Iterator[str]:
    wanted = resolve(folder, program) if "/" in program else program
    if not shutil.which(wanted, path=search_path):
        yield f"the {kind} {wanted} is missing or not executable"


def _destination_warning(destination: str) -> str | None:
    if "://" not in destination:
        found = shutil.which("sendmail") or shutil.which("sendmail", path="/usr/sbin:/usr/lib")
        return None if found else "mail needs sendmail, which is not installed; install it, or notify a URL"
    from apprise import Apprise

    if Apprise().add(destination):
        return None
    return f"Apprise does not accept the {destination.partition('://')[0]}:// URL in notify"


def _handler_warning(file: JobsFile, policy: Policy) -> str | None:
    handler = policy.on_failure or ""
    if file.only_declared and ":" in handler and all(job.entrypoint != handler for job in file.jobs.values()):
        return f"only_declared keeps the handler {handler} from running; declare it as a job"
    return None
