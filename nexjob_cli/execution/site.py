"""What the parts of one executor share."""

import sys
from itertools import count
from typing import Any

from nexjob_cli.execution.child import Child
from nexjob_cli.execution.environment import Environment
from nexjob_cli.execution.guard import Guard
from nexjob_cli.execution.launcher import Launcher
from nexjob_cli.execution.loop import Loop
from nexjob_cli.execution.news import News
from nexjob_cli.execution.pace import CORES
from nexjob_cli.execution.stopper import Stopper

_MAX_COMMAND_LAUNCHERS = min(4, CORES)


class Site:
    def __init__(self, environment: Environment, key_prefix: str) -> None:
        self.environment = environment
        self.key_prefix = key_prefix
        self.loop = Loop()
        self.news = News(self.loop)
        self.serials = count(1)
        self.launchers: set[Launcher] = set()
        self.readers: set[Child] = set()  # whose output pipe is still open
        self.busy: set[Child] = set()  # with an attempt that has no outcome yet
        self.seated: set[Child] = set()  # those of them that take a slot
        self.stopper = Stopper(self.loop)
        self.guard = Guard(self.loop, self.busy, self.stopper)
        self.command_launchers: list[Launcher] = []

    def start_launcher(self, interpreter: list[str], **options: Any) -> Launcher:
        launcher = Launcher(self.loop, interpreter, on_end=self.launchers.discard, **options)
        self.launchers.add(launcher)
        return launcher

    def launcher_for_commands(self) -> Launcher:
        """A launcher waits for each exec, so under load it takes several to keep the cores busy."""
        launchers = self.command_launchers = [each for each in self.command_launchers if each.is_open]
        if len(launchers) < _MAX_COMMAND_LAUNCHERS and all(launcher.listeners for launcher in launchers):
            interpreter = [sys.executable, "-I", "-S", "-X", "utf8"]
            launchers.append(self.start_launcher(interpreter, env=self.environment.own))
        return min(launchers, key=lambda launcher: len(launcher.listeners))
