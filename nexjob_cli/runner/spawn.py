"""Starting one command, in a session of its own, from the launcher."""

from __future__ import annotations

import errno
import os
import signal

from . import wire

_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class Refusal(Exception):
    """The command could not start: at which step, and with what errno."""

    def __init__(self, step: int, error: Exception) -> None:
        self.step = step
        self.number: int = getattr(error, "errno", None) or errno.EINVAL


def spawn(
    fds: list[int],
    argv: list[str],
    env: dict[str, str],
    root: str,
    cwd: str,
    credentials: tuple[int, int, list[int]] | None,
) -> int:
    """Returns the pid. `fds` holds the output pipe and then, unless it is to be empty, the standard input."""
    redirections = list(zip([fds[0], *fds], (1, 2, 0), strict=False))
    if credentials:
        return _spawn_as(credentials, redirections, argv, env, root, cwd)
    step = wire.NO_FOLDER
    try:
        os.chdir(os.path.join(root, cwd))  # posix_spawn takes no folder, and this process has one thread
        step = wire.NO_PROGRAM
        actions = [(os.POSIX_SPAWN_DUP2, source, target) for source, target in redirections]
        program = _locate(argv[0], env)
        return os.posix_spawn(
            program, argv, env, file_actions=actions, setsid=True, setsigdef=_IGNORED_BY_PYTHON
        )
    except (OSError, ValueError) as error:
        raise Refusal(step, error) from None


def _spawn_as(
    credentials: tuple[int, int, list[int]],
    redirections: list[tuple[int, int]],
    argv: list[str],
    env: dict[str, str],
    root: str,
    cwd: str,
) -> int:
    uid, gid, groups = credentials
    complaints, complain = os.pipe()  # closed by a successful exec
    with open(complaints, "rb") as reader:
        try:
            pid = os.fork()
            if not pid:
                step = wire.NO_FOLDER
                try:
                    os.setsid()
                    # The jobs file's folder is trusted. Any other is entered with the user's own rights.
                    os.chdir("/" if os.path.isabs(cwd) else root)
                    step = wire.NO_USER
                    os.setgroups(groups)
                    os.setgid(gid)
                    os.setuid(uid)
                    step = wire.NO_FOLDER
                    os.chdir(cwd)
                    step = wire.NO_PROGRAM
                    for source, target in redirections:
                        os.dup2(source, target)
                    for number in _IGNORED_BY_PYTHON:
                        signal.signal(number, signal.SIG_DFL)
                    os.execve(_locate(argv[0], env), argv, env)
                except (OSError, ValueError) as error:
                    os.write(complain, bytes([step, Refusal(step, error).number]))
                finally:
                    os._exit(127)
        finally:
            os.close(complain)
        if complaint := reader.read():
            raise Refusal(complaint[0], OSError(complaint[1], ""))
    return pid


def _locate(program: str, env: dict[str, str]) -> str:
    """Searches the job's PATH, where posix_spawnp would search the launcher's."""
    if "/" in program:
        return program
    for folder in env.get("PATH", os.defpath).split(":"):
        path = os.path.join(folder, program)
        if os.access(path, os.X_OK) and os.path.isfile(path):
            return path
    raise FileNotFoundError(errno.ENOENT, program)
