"""Real nodes and clients on a real database, with the test in place of the executor and the clock."""

import contextlib
import json
import os
import textwrap
from collections import Counter
from datetime import UTC, datetime
from unittest import mock

from nexjob_cli import Client, config
from nexjob_cli.model.attempt import Outcome, Report, Room
from nexjob_cli.model.durations import parse_duration
from nexjob_cli.model.times import from_datetime, micros
from nexjob_cli.node.node import Node
from nexjob_cli.store import nodes
from nexjob_cli.store.connect import connect
from nexjob_cli.store.postgres import Postgres
from nexjob_cli.store.sqlite import Sqlite

MONDAY_NOON = from_datetime(datetime(2030, 1, 7, 12, tzinfo=UTC))


class Cluster:
    def __init__(self, folder, database):
        self.folder, self.database = folder, database
        self.now = MONDAY_NOON
        self.nodes = []
        self._cleanup = contextlib.ExitStack()
        for dialect in (Sqlite, Postgres):
            self._cleanup.enter_context(mock.patch.object(dialect, "now", lambda _db: self.now))
        self.configure("")

    def configure(self, text, name="jobs.toml"):
        """Write a jobs file, which `client` and the nodes started from here on go by."""
        self.path = self.folder / name
        self.path.write_text(f'timezone = "UTC"\n{textwrap.dedent(text)}')
        self.client = self.new_client(config=self.path)
        return self.client

    def new_client(self, **options):
        """By default, one with no jobs file."""
        return self._cleanup.enter_context(Client(db=self.database, **options))

    def connect(self):
        return self._cleanup.enter_context(contextlib.closing(connect(self.database)))

    def node(self, *, file=True, **options):
        self.nodes.append(node := DrivenNode(self, config.load(self.path if file else None), **options))
        self._cleanup.callback(node.stop_listening)
        return node

    def advance(self, duration):
        """Move the clock. Every node that is still there keeps its lease."""
        self.now += micros(parse_duration(duration))
        for node in self.nodes:
            with node.db.write():
                nodes.beat(node.db, node.id)

    def states(self, *ids):
        found = {job.id: job.state for job in self.client.list(ids=ids)}
        return [found.get(job) for job in ids]

    def state(self, job):
        return self.client.get(job).state

    def reason(self, job):
        return self.client.get(job).reason

    def assert_counts_are_exact(self):
        with contextlib.closing(connect(self.database)) as db, db.read():
            stored = db.value("SELECT count(*) FROM job")
        listed = Counter(job.state for job in self.client.iterate())
        assert (+Counter(self.client.counts()), listed.total()) == (listed, stored)

    def close(self):
        self._cleanup.close()


class DrivenNode:
    """A node whose jobs run until the test says how they end."""

    def __init__(self, cluster, file, **options):
        self._cluster = cluster
        self.db = cluster.connect()
        self.db.node_token = os.urandom(8).hex()
        # On SQLite, this is how others know that its process is there.
        self._listener = self.db.listen() if isinstance(self.db, Sqlite) else None
        self.node = Node(file, self.db.node_token, **options)
        self.node.join(self.db)
        self.id = self.node.id
        self.running = {}  # attempts, by job
        self.report = Report()
        self.tick(slots=0)

    def tick(self, slots=None, ahead=0):
        """Record what has ended and claim, by default for every free worker. Returns the ids claimed."""
        busy = sum(not attempt.task.spare for attempt in self.running.values())
        free = max(0, self.node.profile.workers - busy) if slots is None else slots
        self.orders = self.node.tick(self.db, self.report, Room(free, ahead))
        self.running |= {attempt.job: attempt for attempt in self.orders.attempts}
        starts = [(attempt, self._cluster.now) for attempt in self.orders.attempts if attempt.task.rated]
        self.report = Report(starts=starts)
        return [attempt.job for attempt in self.orders.attempts]

    def end(self, job, kind="succeeded", *, result=None, follow_ups=None, **details):
        """End an attempt, for the next tick to record."""
        now = self._cluster.now
        outcome = Outcome(self.running.pop(job), kind, now, now, **details)
        outcome.result = None if result is None else json.dumps(result)
        outcome.follow_ups = follow_ups and json.dumps(follow_ups)
        self.report.outcomes.append(outcome)

    def finish(self, job, kind="succeeded", **details):
        """End an attempt and record that, claiming nothing."""
        self.end(job, kind, **details)
        self.tick(slots=0)

    def drain(self, failing=(), slots=None, ahead=0):
        """Run all that can start. Jobs whose id or name is in `failing` fail for good. Returns the order."""
        order = []
        while claimed := self.tick(slots, ahead):
            order += claimed
            for job in claimed:
                if job in failing or self.running[job].task.name in failing:
                    self.end(job, "aborted", error="ValueError: no")
                else:
                    self.end(job)
        return order

    def reload(self):
        self.node.adopt(config.load(self._cluster.path))
        self.tick(slots=0)

    def die(self):
        """Fall silent, until its lease has run out."""
        self._cluster.nodes.remove(self)
        self.stop_listening()
        self._cluster.advance(self.node.profile.lease + 1)

    def stop_listening(self):
        if listener := self._listener:
            self._listener = None
            listener.close()
