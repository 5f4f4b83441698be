"""The workers that share an interpreter, a user, an environment and a release of the code."""

import os
import sys
from collections import deque
from collections.abc import Callable
from time import monotonic
from typing import NamedTuple

from nexjob_cli.execution.environment import CannotStart, Credentials
from nexjob_cli.execution.launcher import Launcher
from nexjob_cli.execution.loop import Timer
from nexjob_cli.execution.pace import Pace
from nexjob_cli.execution.site import Site
from nexjob_cli.execution.translation import Specs
from nexjob_cli.execution.worker import Worker
from nexjob_cli.model.attempt import Attempt, Task
from nexjob_cli.model.launch import Launch

IDLE_SECONDS = 300.0
SURPLUS_IDLE_SECONDS = 1.0
_LINGER_RATIO = 20


class Parcel(NamedTuple):
    since: float
    attempts: list[Attempt]


def pool_key(task: Task) -> tuple[Launch, bool]:
    shared = task.launch._replace(entrypoint=None, middleware=(), upgrades=(), output_limit=0)
    return shared, task.policy.isolate


class Pool:
    def __init__(
        self,
        site: Site,
        key: tuple[Launch, bool],
        put_back: Callable[["Pool", list[Attempt], float], None],
        tidy: Timer,
    ) -> None:
        self.site = site
        self._launch, self._isolates = key
        self._put_back = put_back
        self._tidy = tidy  # rings `retire_idle`
        self.pace = Pace()
        self.waiting: deque[Parcel] = deque()  # not solo, and in no worker's line yet
        self.busy: list[Worker] = []
        self.idle: list[Worker] = []  # the most recently used is last
        self.specs = Specs(site.key_prefix)
        self._entrypoints: set[str | None] = set()
        self._launcher: Launcher | None = None
        self._credentials: Credentials | None = None

    def expect(self, task: Task) -> None:
        if not task.solo and task.launch.entrypoint not in self._entrypoints:
            self._entrypoints.add(task.launch.entrypoint)
            self.pace.forget()  # nothing says that it is as quick as the others

    def engage(self) -> Worker:
        """An idle worker or a new one, which must be sent something at once."""
        while self.idle and not self.idle[-1].launcher.is_open:
            self.idle[-1].retire()
        worker = self.idle.pop() if self.idle else Worker(self, self._open_launcher(), self._credentials)
        self.busy.append(worker)
        return worker

    def rest(self, worker: Worker) -> None:
        worker.idle_since = monotonic()
        self.busy.remove(worker)
        self.idle.append(worker)
        self._tidy.ring_by(worker.idle_since + SURPLUS_IDLE_SECONDS)

    def forget(self, worker: Worker) -> None:
        for workers in (self.busy, self.idle):
            if worker in workers:
                workers.remove(worker)
        self._tidy.ring_by(monotonic() + SURPLUS_IDLE_SECONDS)

    def put_back(self, attempts: list[Attempt], since: float) -> None:
        self._put_back(self, attempts, since)

    def renew(self, launcher: Launcher) -> None:
        """Retires a launcher and its workers. Their successors resolve every path afresh."""
        launcher.retire()
        self.pace.forget()
        for worker in (*self.busy, *self.idle):
            if worker.launcher is launcher:
                worker.retire()

    def retire_idle(self, now: float) -> None:
        """The last one used stays long, and the others in proportion to what they cost to start."""
        self.specs.clear()
        for worker in self.idle[:]:
            worth = IDLE_SECONDS if worker is self.idle[-1] else _LINGER_RATIO * worker.startup_seconds
            due = worker.idle_since + min(IDLE_SECONDS, max(SURPLUS_IDLE_SECONDS, worth))
            if now >= due:
                worker.retire()
            else:
                self._tidy.ring_by(due)
        if self._launcher and not (self.busy or self.idle):
            self._launcher.retire()

    def _open_launcher(self) -> Launcher:
        if self._launcher and self._launcher.is_open:
            return self._launcher
        launch = self._launch
        env, cwd, self._credentials = self.site.environment.setting_for(launch)
        root = os.path.realpath(launch.root)
        links = [(launch.root, root)]

        def pin(path: str) -> str:
            """Resolves a path within this release, and has workers notice when it leads elsewhere."""
            resolved = os.path.realpath(os.path.join(root, path))
            if resolved != root:
                links.append((os.path.join(launch.root, path), resolved))
            return resolved

        python = _interpreter(launch.python, root, pin)
        folder = pin(cwd)
        if not os.path.isdir(folder):
            raise CannotStart(f"cannot enter the folder {folder}: No such file or directory")
        path = [root, *map(pin, launch.pythonpath)]
        pool = (path, "." if folder == root else folder, links, launch.setup, self._isolates)
        try:
            self._launcher = self.site.start_launcher(
                [python, "-u"], env=env, cwd=root, credentials=self._credentials, pool=pool
            )
        except OSError as error:
            who = f" as {launch.user}" if launch.user else ""
            raise CannotStart(
                f"cannot run {python}{who} in {root}: {error.strerror}; check the `python` setting"
            ) from None
        return self._launcher


def _interpreter(python: str | None, root: str, pin: Callable[[str], str]) -> str:
    if python is None:
        candidate = os.path.join(pin(".venv/bin"), "python")
        return candidate if os.path.lexists(candidate) else sys.executable
    folder, name = os.path.split(os.path.expanduser(python))
    if not folder and not os.path.isfile(os.path.join(root, name)):
        return name  # on the PATH
    return os.path.join(pin(folder), name)  # its own link stays: that marks a virtual environment
