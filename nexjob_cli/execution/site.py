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
from nexjob_cli.execution.stopper import Stopper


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
        self.command_launcher: Launcher | None = None

    def start_launcher(self, interpreter: list[str], **options: Any) -> Launcher:
        launcher = Launcher(self.loop, interpreter, on_end=self.launchers.discard, **options)
        self.launchers.add(launcher)
        return launcher

    def launcher_for_commands(self) -> Launcher:
        if not (self.command_launcher and self.command_launcher.is_open):
            interpreter = [sys.executable, "-I", "-S", "-X", "utf8"]
            self.command_launcher = self.start_launcher(interpreter, env=self.environment.own)
        return self.command_launcher
