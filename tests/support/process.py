"""A program running in the background, with its output in files and nothing left of it afterwards."""

import contextlib
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from signal import SIGKILL, SIGTERM

import psutil

from tests.support.waiting import wait_until


class BackgroundProcess:
    def __init__(
        self, command: Sequence[object], *, cwd: Path, env: Mapping[str, str], output_folder: Path
    ) -> None:
        self.command = [str(word) for word in command]
        self._output_folder = output_folder
        self._descendants: set[psutil.Process] = set()
        output_folder.mkdir(parents=True)
        with open(output_folder / "stdout", "ab") as stdout, open(output_folder / "stderr", "ab") as stderr:
            self._process = subprocess.Popen(
                self.command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        self.pid = self._process.pid

    @property
    def log(self) -> str:
        """Its stderr so far."""
        return (self._output_folder / "stderr").read_text(errors="replace")

    @property
    def stdout(self) -> str:
        return (self._output_folder / "stdout").read_text(errors="replace")

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    @property
    def crashed(self) -> bool:
        """Whether it exited with an error of its own, as opposed to being killed."""
        return (self._process.poll() or 0) > 0

    def tree(self) -> list[psutil.Process]:
        """The process and all of its descendants."""
        if not self.running:
            return []
        root = psutil.Process(self.pid)
        return [root, *root.children(recursive=True)]

    def wait_for_log(self, pattern: str, timeout: float = 20) -> re.Match[str]:
        """Wait for a regular expression to appear on stderr; fail at once if the process exits first."""

        def search() -> re.Match[str] | None:
            was_running = self.running
            match = re.search(pattern, self.log)
            assert match or was_running, f"exited with {self.wait()} before logging {pattern!r}:\n{self.log}"
            return match

        return wait_until(search, timeout, what=f"{pattern!r} in the log")

    def signal(self, number: int) -> None:
        """Signal this one process, not its children."""
        # Once it has died, nothing leads from it to its orphans.
        self._descendants.update(self.tree()[1:])
        self._process.send_signal(number)

    def wait(self, timeout: float = 20) -> int:
        return self._process.wait(timeout)

    def stop(self, timeout: float = 40) -> int:
        """Send TERM and return the exit code."""
        self.signal(SIGTERM)
        return self.wait(timeout)

    def kill(self) -> None:
        """`kill -9`, leaving its children to their fate."""
        self.signal(SIGKILL)
        self.wait()

    def close(self) -> None:
        """Kill it and every descendant seen."""
        self.kill()
        for process in self._descendants:
            # psutil checks the start time, so a reused id is safe.
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
