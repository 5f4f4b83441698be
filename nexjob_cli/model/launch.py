"""How a job's process is set up. Private: it comes from the node's own file and is never stored."""

from typing import NamedTuple


class Launch(NamedTuple):
    # The jobs file's folder, absolute but with symlinks kept, so that a switched release is seen.
    # Modules are found from here, and every relative path below starts here.
    root: str
    entrypoint: str | None = None
    command: str | tuple[str, ...] | None = None
    shell: str = "/bin/sh"
    stdin: str | None = None
    cwd: str = "."  # a leading ~ is the home of the job's user
    env: tuple[tuple[str, str], ...] = ()  # env files first, then `env`
    inherit_env: bool | None = None  # None: true, unless `user` is someone else
    user: str | None = None
    python: str | None = None  # None: .venv in `root` if there is one, else nexjob's own
    pythonpath: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    middleware: tuple[str, ...] = ()
    upgrades: tuple[tuple[int, str], ...] = ()  # (from version, entrypoint), ascending
    max_memory: int | None = None  # bytes
    output_limit: int = 1 << 20
