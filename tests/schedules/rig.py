"""Real nodes on a real database, ticked by the test, under a clock that the test sets."""

import os
import time
from datetime import UTC, datetime

from nexjob_cli import Client, config
from nexjob_cli.model.attempt import Chunk, Outcome, Report, Room
from nexjob_cli.model.durations import parse_duration
from nexjob_cli.model.times import from_datetime, micros
from nexjob_cli.node.node import Node
from nexjob_cli.store.connect import connect

START = datetime(2030, 1, 7, 12, 0, 30, tzinfo=UTC)


class Rig:
    def __init__(self, project):
        self.project = project
        self.now = from_datetime(START)
        self.client = Client(db=project.db)
        self._nodes = []
        self._edits = 0

    def write(self, text, name="jobs.toml"):
        """Each file is newer than the one before."""
        path = self.project.write(name, f'timezone = "UTC"\nlease = "9999d"\n{text}')
        self._edits += 1
        os.utime(path, (time.time() + self._edits,) * 2)
        return str(path)

    def start(self, text=None, path=None):
        """A node with this file, or else with the last one written."""
        path = path or (str(self.project.folder / "jobs.toml") if text is None else self.write(text))
        return self.start_with(config.load(path))

    def start_with(self, file):
        node = TestNode(self, file)
        self._nodes.append(node)
        node.tick()
        return node

    def advance(self, duration, *, back=False):
        self.now += micros(parse_duration(duration)) * (-1 if back else 1)

    def run_for(self, minutes, *nodes):
        """Each node ticks on every minute and half minute, and finishes nothing."""
        for _ in range(2 * minutes):
            self.advance("30s")
            for node in nodes:
                node.tick()

    def jobs(self, name=None, **filters):
        return self.client.list(name=name, **filters)[::-1]

    def runs(self, name="job"):
        """Such as ["12:01 succeeded", "12:02 running"]."""
        return [f"{job.scheduled_for:%H:%M} {job.state}" for job in self.jobs(name)]

    def alerts(self):
        return [job.input for job in self.jobs() if job.name.startswith("alert:")]

    def close(self):
        for node in self._nodes:
            node.close()
        self.client.close()


class TestNode:
    """Claims jobs as a daemon does. They run until the test says how they ended."""

    __test__ = False

    def __init__(self, rig, file):
        self.running = []
        self.told_to_stop = {}
        self._rig = rig
        self._node = Node(file, os.urandom(8).hex())
        self._db = connect(rig.project.db)
        self._db.node_token = self._node.profile.token
        self._listener = self._db.listen()
        self._node.join(self._db)
        self._is_closed = False

    def tick(self, report=None):
        orders = self._node.tick(self._db, report or Report(), Room(slots=10, ahead=0))
        self.running += [attempt for attempt in orders.attempts if not attempt.task.spare]
        self.told_to_stop |= orders.stop
        if orders.unfinished_business:
            self.tick()

    def finish(self, kind="succeeded", output=b"", name=None):
        """End what is running, or only the jobs of one name."""
        now = self._rig.now - self._db.clock_offset
        ended = [attempt for attempt in self.running if name in (None, attempt.task.name)]
        self.running = [attempt for attempt in self.running if attempt not in ended]
        code = 0 if kind == "succeeded" else 3
        outcomes = [Outcome(attempt, kind, now, now, exit_code=code) for attempt in ended]
        self.tick(Report(outcomes, [Chunk(attempt, 0, output) for attempt in ended if output]))

    def reload(self, text):
        self._node.adopt(config.load(self._rig.write(text)))
        self.tick()

    def look_around(self):
        """As it would within a few seconds."""
        self._node._lookout.due_at = 0.0
        self.tick()

    def stop(self):
        while self.running:
            self.finish()
        self._node.leave(self._db)
        self.close()

    def close(self):
        if not self._is_closed:
            self._is_closed = True
            self._listener.close()
            self._db.close()


def job(name="job", cron="* * * * *", **keys):
    """A table for the jobs file. Values are written as Python shows them."""
    keys = {"command": "true", **({"cron": cron} if cron else {}), **keys}
    lines = [
        f"{key} = {str(value).lower() if value is False else repr(value)}" for key, value in keys.items()
    ]
    return "\n".join([f"[jobs.{name}]", *lines, ""])
