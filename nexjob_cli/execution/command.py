"""One attempt of a command."""

import json
import os

from nexjob_cli.execution.child import Child, describe_exit
from nexjob_cli.execution.site import Site
from nexjob_cli.model.attempt import Attempt, Outcome
from nexjob_cli.runner import wire

MAX_INPUT_VARIABLE = 32 * 1024
_MAX_NAME_VARIABLE = 4096  # an ad hoc command is named by all of its arguments, which may fit no variable


class Command(Child):
    def __init__(self, site: Site, attempt: Attempt) -> None:
        launch = attempt.task.launch
        env, cwd, credentials = site.environment.setting_for(launch)
        super().__init__(site, site.launcher_for_commands())
        command = launch.command or ""
        argv = (launch.shell, "-c", command) if isinstance(command, str) else command
        self._attempt = attempt
        self._program = argv[0]
        self._cwd = cwd
        env.update(_variables_of(attempt))
        env[wire.TREE_VARIABLE] = self.tree
        stdin = attempt.input if launch.stdin is None else launch.stdin
        fds = [_file_holding(stdin)] if stdin else []
        try:
            fds.insert(0, self._open_output(credentials))
        except OSError:
            for fd in fds:
                os.close(fd)
            raise
        request = (wire.SPAWN, self.serial, argv, env, launch.root, cwd, credentials and tuple(credentials))
        self.launcher.request(self, request, fds)
        self._turn_to(attempt)

    def recall(self, keep_running: bool) -> None:
        """A request that the launcher may have read cannot be taken back."""

    def on_born(self, pid: int, at: int) -> None:
        super().on_born(pid, at)
        self._follow_output()
        self.started_at = at
        self._turn_to(self._attempt)  # the timeout counts from here
        if self._attempt.task.rated:
            self.site.news.report.starts.append((self._attempt, at))

    def on_refused(self, step: int, reason: str) -> None:
        launch = self._attempt.task.launch
        action = {
            wire.NO_FOLDER: f"enter the folder {os.path.normpath(os.path.join(launch.root, self._cwd))}",
            wire.NO_USER: "run",
            wire.NO_PROGRAM: f"run {self._program!r}",
        }[step]
        self._refuse(f"cannot {action}{f' as {launch.user}' if launch.user else ''}: {reason}")

    def on_exit(self, code: int, at: int) -> None:
        self.has_exited, self.exit_code = True, code
        outcome = Outcome(
            self._attempt, "failed" if code else "succeeded", self.started_at, at, exit_code=code
        )
        if code:
            outcome.error = describe_exit(code)
        if self.ending:
            self.ending.outcome = outcome
            self.site.stopper.sweep_soon()
        else:
            self.read_all()
            self._vacate()
            self.site.news.finish(outcome)

    def _on_output(self, data: bytes) -> None:
        if self.running:
            self.site.news.add_output(self.running, data)

    def _on_over(self) -> None:
        if not self.pid:  # so its pipe was never followed
            self.close_output()


def _variables_of(attempt: Attempt) -> dict[str, str]:
    variables = {
        "NEXJOB_JOB_ID": str(attempt.job),
        "NEXJOB_JOB_NAME": attempt.task.name[:_MAX_NAME_VARIABLE],
        "NEXJOB_ATTEMPT": str(attempt.number),
    }
    if attempt.input is not None and len(_encode(attempt.input)) <= MAX_INPUT_VARIABLE:
        variables["NEXJOB_INPUT"] = attempt.input
    details = json.loads(attempt.details or "{}")
    if scheduled_for := details.get("scheduled_for"):
        variables["NEXJOB_SCHEDULED_FOR"] = scheduled_for
    if "context" in details and len(context := json.dumps(details["context"])) <= MAX_INPUT_VARIABLE:
        variables["NEXJOB_CONTEXT"] = context  # which the jobs that it enqueues inherit
    return variables


def _file_holding(text: str) -> int:
    """A file rather than a pipe, so that nobody has to feed a command that reads slowly or never."""
    with open(os.memfd_create("nexjob-stdin"), "wb") as file:
        file.write(_encode(text))
        file.seek(0)
        return os.dup(file.fileno())


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # which is also how JSON writes a lone surrogate
