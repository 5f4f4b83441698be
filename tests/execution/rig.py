"""A real Executor in a temporary folder, with a record of all that it reports."""

import itertools
import json
import os
import textwrap
import time

import psutil
import pytest

from nexjob_cli.execution.executor import Executor
from nexjob_cli.model.attempt import Attempt, Report, Task
from nexjob_cli.model.launch import Launch
from nexjob_cli.model.policy import Policy

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can run a job as another user")


def make_task(root, entrypoint=None, **options):
    """Each option goes to whichever of Launch, Policy and Task has it."""
    launch = {name: options.pop(name) for name in Launch._fields if name in options}
    policy = {name: options.pop(name) for name in Policy._fields if name in options}
    options.setdefault("solo", entrypoint is None or policy.get("isolate", False))
    return Task("the-job", "default", Policy(**policy), Launch(str(root), entrypoint, **launch), **options)


def stored_output(chunks):
    """What a store that follows the chunks would hold, by offset."""
    kept = {}
    for chunk in chunks:
        if chunk.drop:
            kept = {offset: data for offset, data in kept.items() if offset not in range(*chunk.drop)}
        kept[chunk.offset] = chunk.data
    return kept


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Rig:
    def __init__(self, root, workers=4, reach=None):
        self.root = root
        self.token = os.urandom(8).hex()
        self.executor = Executor(workers=workers, token=self.token, key_prefix="db", reach=reach or {})
        self.seen = Report()
        self.outcomes = {}
        self.saves_checkpoints = True
        self._ids = itertools.count(1)

    def close(self):
        self.executor.close()

    def write(self, source, name="jobs.py"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(source))
        return path

    def task(self, entrypoint=None, **options):
        return make_task(options.pop("root", self.root), entrypoint, **options)

    def attempt(self, task, input=None, details=None, carried=None):
        texts = [None if value is None else json.dumps(value) for value in (input, details, carried)]
        return Attempt(next(self._ids), 1, task, *texts)

    def start(self, task, input=None, **extras):
        attempt = self.attempt(task, input, **extras)
        self.executor.submit([attempt])
        return attempt

    def run(self, task, input=None, **extras):
        return self.finish(self.start(task, input, **extras))

    def call(self, source, input=None, **options):
        """Runs the function `job` of that source."""
        self.write(source)
        return self.run(self.task("jobs:job", **options), input)

    def result(self, task, input=None, **extras):
        outcome = self.run(task, input, **extras)
        assert outcome.kind == "succeeded", (outcome.error, self.output(outcome.attempt))
        return outcome.result and json.loads(outcome.result)

    def shell(self, command, input=None, **options):
        """What a command printed."""
        outcome = self.run(self.task(command=command, **options), input)
        assert outcome.kind == "succeeded", (outcome.error, self.output(outcome.attempt))
        return self.output(outcome.attempt).decode()

    def finish(self, attempt):
        return self.until(lambda: self.outcomes.get(attempt))

    def output(self, attempt):
        return b"".join(stored_output(c for c in self.seen.chunks if c.attempt is attempt).values())

    def first_line(self, attempt):
        self.until(lambda: b"\n" in self.output(attempt))
        return self.output(attempt).decode().partition("\n")[0]

    def warm_up(self, task, input=None):
        """Runs a quick task until the executor asks for many at once."""
        for _ in range(500):
            if self.executor.room().ahead >= 500:
                return
            self.executor.submit([self.attempt(task, input) for _ in range(1 + self.executor.room().ahead)])
            self.until(lambda: not self.executor.held)
        raise AssertionError("the executor never asked for more")

    def until(self, condition, take=True):
        __tracebackhide__ = True
        deadline = time.monotonic() + 20
        while True:
            if take and self.executor.has_news:
                self.take()
            if value := condition():
                return value
            assert time.monotonic() < deadline, f"gave up waiting; last: {self.seen.outcomes[-1:]}"
            self.executor.poll(0.02)

    def take(self):
        report = self.executor.take()
        assert not any(chunk.attempt in self.outcomes for chunk in report.chunks), "output after the outcome"
        for outcome in report.outcomes:
            assert outcome.attempt not in self.outcomes, "a second outcome"
            self.outcomes[outcome.attempt] = outcome
        for name in Report.__slots__:
            getattr(self.seen, name).extend(getattr(report, name))
        if self.saves_checkpoints:
            for checkpoint in report.checkpoints:
                self.executor.checkpoint_saved(checkpoint)

    def processes(self):
        """All that carry this executor's token."""
        everyone = psutil.process_iter(["environ"])
        return [p for p in everyone if (p.info["environ"] or {}).get("NEXJOB_NODE") == self.token]


@pytest.fixture
def make_rig(tmp_path):
    rigs = []

    def make(root=tmp_path, **options):
        rigs.append(Rig(root, **options))
        return rigs[-1]

    yield make
    for each in rigs:
        each.close()


@pytest.fixture
def rig(make_rig):
    return make_rig()
