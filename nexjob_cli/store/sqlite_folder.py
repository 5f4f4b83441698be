"""The folder beside a SQLite file. Writers lock it, and each daemon keeps a named pipe in it.

SQLite up to 3.51.2 can lose a commit when one connection checkpoints as another writes, so every
write transaction, with the checkpoint that may follow it, holds this lock. A pipe carries wake-ups,
and having no reader tells at once that its daemon is gone.
"""

import errno
import fcntl
import os
import time
from contextlib import suppress

from nexjob_cli.model.errors import BusyError, DatabaseError

_LONGEST_PAUSE = 0.002
_COARSEST_FILE_TIME = 10**9
_NETWORK_FILE_SYSTEMS = frozenset(
    {
        "nfs",
        "nfs4",
        "cifs",
        "smb3",
        "smbfs",
        "afs",
        "afpfs",
        "ceph",
        "lustre",
        "9p",
        "fuse.sshfs",
        "fuse.glusterfs",
    }
)


class SideFolder:
    def __init__(self, database: str) -> None:
        self._database = database
        self._path = f"{database}-sync"
        self._descriptor: int | None = None
        self._locked = False
        self._tokens: list[str] = []
        self._listed_as_of: int | None = None

    def lock(self, patience: float) -> None:
        descriptor = self._open()
        began = time.monotonic()
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:  # a blocking flock has no timeout
                if (waited := time.monotonic() - began) > patience:
                    raise BusyError(
                        f"another process has kept {self._database} locked for too long"
                    ) from None
                time.sleep(min(waited / 20, _LONGEST_PAUSE))
            else:
                self._locked = True
                return

    def unlock(self) -> None:
        if self._locked:
            self._locked = False
            fcntl.flock(self._open(), fcntl.LOCK_UN)

    def wake(self, sender: str) -> None:
        for token in self._listeners():
            if token != sender:
                with suppress(OSError):  # gone, or its pipe is already full of wake-ups
                    self._nudge(token)

    def _listeners(self) -> list[str]:
        try:
            if (changed_at := os.stat(self._path).st_mtime_ns) != self._listed_as_of:
                # A file's time moves in steps, so a recent one may not show the next change.
                is_settled = time.time_ns() - changed_at > _COARSEST_FILE_TIME
                self._tokens = os.listdir(self._path)
                self._listed_as_of = changed_at if is_settled else None
        except OSError:
            return []
        return self._tokens

    def listen(self, token: str) -> "PipeListener":
        path = os.path.join(self._path, token)
        try:
            self._open()
            with suppress(FileExistsError):
                os.mkfifo(path, 0o600)
                self._share_like_database(path)
            # Opened for writing too, so that it never reads as closed between wake-ups.
            return PipeListener(os.open(path, os.O_RDWR | os.O_NONBLOCK), path)
        except OSError as error:
            raise file_error(self._path, error) from error

    def is_listening(self, token: str) -> bool | None:
        try:
            self._nudge(token, b"")
        except OSError as error:
            return False if error.errno == errno.ENXIO else None
        return True

    def forget(self, token: str) -> None:
        with suppress(OSError):
            os.unlink(os.path.join(self._path, token))

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _nudge(self, token: str, message: bytes = b"!") -> None:
        pipe = os.open(f"{self._path}/{token}", os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
        try:
            os.write(pipe, message)
        finally:
            os.close(pipe)

    def _open(self) -> int:
        if self._descriptor is None:
            try:
                with suppress(FileExistsError):
                    os.mkdir(self._path, 0o700)
                    self._share_like_database(self._path)
                self._descriptor = os.open(self._path, os.O_RDONLY | os.O_DIRECTORY)
            except OSError as error:
                raise file_error(self._path, error) from error
        return self._descriptor

    def _share_like_database(self, path: str) -> None:
        """Whoever may use the database may use this, even when root happened to create it."""
        with suppress(FileNotFoundError, PermissionError):
            like = os.stat(self._database)
            mode = like.st_mode & 0o666
            os.chmod(path, mode | ((mode & 0o444) >> 2 if os.path.isdir(path) else 0))
            os.chown(path, like.st_uid if os.geteuid() == 0 else -1, like.st_gid, follow_symlinks=False)


class PipeListener:
    def __init__(self, descriptor: int, path: str) -> None:
        self._descriptor = descriptor
        self._path = path

    def fileno(self) -> int:
        return self._descriptor

    def woken(self) -> bool:
        try:
            return bool(os.read(self._descriptor, 65536))
        except BlockingIOError:
            return False

    def close(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        os.close(self._descriptor)


def file_error(path: str, error: OSError) -> DatabaseError:
    if isinstance(error, PermissionError):
        return DatabaseError(f"no permission to use {path}: try sudo, or name another database with --db")
    return DatabaseError(f"cannot use the database {path}: {error.strerror}")


def refuse_network_file_system(path: str) -> None:
    import psutil

    mounts = [
        mount
        for mount in reversed(psutil.disk_partitions(all=True))
        if path.startswith(os.path.join(mount.mountpoint, ""))
    ]
    nearest = max(mounts, key=lambda mount: len(mount.mountpoint), default=None)
    if nearest and nearest.fstype in _NETWORK_FILE_SYSTEMS:
        raise DatabaseError(
            f"{path} is on a network file system ({nearest.fstype}), where SQLite can corrupt it: "
            "use a local disk, or Postgres"
        )
