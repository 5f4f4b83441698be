"""Random graphs and random events on two nodes, compared with a plain model after every step."""

import itertools
from collections import Counter

import psycopg
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from nexjob_cli import NewJob
from tests.queue.cluster import Cluster
from tests.queue.model import FINAL, Model

SEED, EXAMPLES, STEPS = 4, 8, 40
BACKOFF = 20
FILE = """
    queues.default.max_per_group = 2
    resources = { slots.max_concurrent = 2, calls.rate = "3/45s" }
    [jobs]
    plain = { entrypoint = "m:plain", queue = "open" }
    grouped = { entrypoint = "m:grouped" }
    limited = { entrypoint = "m:limited", resources = ["slots"] }
    rated = { entrypoint = "m:rated", resources = ["calls"] }
"""
OPTIONS = {
    "name": ["plain", "grouped", "limited", "limited", "rated"],
    "group": [None, None, "a", "a", "b"],
    "priority": [0, 0, 1],
    "retries": [0, 1],
    "when": ["success", "success", "success", "failure", "always"],
    "delay": [None, None, None, None, 30],
    "deadline": [None, None, None, 40],
}

picks = st.integers(0, 30)
new_jobs = st.fixed_dictionaries(
    {key: st.sampled_from(values) for key, values in OPTIONS.items()}
    | {"parents": st.lists(st.integers(0, 6), max_size=3)}  # by how far back they are
)
endings = st.sampled_from(
    ["aborted", "succeeded", "aborted", "succeeded", "retry", "interrupted", "released"]
)


class Queue(RuleBasedStateMachine):
    def __init__(self, cluster):
        super().__init__()
        self.cluster = cluster
        self.client = cluster.configure(FILE)
        self.nodes = [cluster.node(), cluster.node()]
        self.model = Model()
        self.paused = False
        self.rated_starts = []

    def pick(self, number, *states):
        jobs = self.model.having(*states) if states else list(self.model.jobs.values())
        return jobs[-1 - number % len(jobs)]

    def has_room_for(self, job):
        running = self.model.having("running")
        if job.name == "plain":
            return True
        in_group = sum(each.group == job.group and each.name != "plain" for each in running)
        return not (
            self.paused
            or (job.group and in_group >= 2)
            or (job.name == "limited" and sum(each.name == "limited" for each in running) >= 2)
            or (job.name == "rated" and sum(at > self.model.now - 45 for at in self.rated_starts) >= 3)
        )

    @initialize(random=st.randoms(use_true_random=True))
    def start_with_a_dense_graph(self, random):
        """Hypothesis favours small values, which seldom fill a limit or share a child."""
        batch = [{key: random.choice(values) for key, values in OPTIONS.items()} for _ in range(20)]
        for place, job in enumerate(batch):
            job["parents"] = random.sample(range(place), 2) if place >= 10 else []
        self.enqueue(batch)
        self.model.settle()
        self.claim(node=0, slots=6)

    @rule(batch=st.lists(new_jobs, min_size=1, max_size=6))
    def enqueue(self, batch):
        known, records = list(self.model.jobs), []
        for place, job in enumerate(batch):
            after = [known[-1 - back % len(known)] for back in job["parents"] if known]
            options = {key: value for key, value in job.items() if key not in ("name", "parents")}
            records.append((NewJob(job["name"], ref=str(place), after=after, **options), options))
            known.append(str(place))
        ids = self.client.enqueue_many(record for record, _ in records)
        for id, (record, options) in zip(ids, records, strict=True):
            parents = {ids[int(each)] if isinstance(each, str) else each for each in record.after}
            self.model.add(id, name=record.target, parents=sorted(parents), **options)

    @precondition(lambda self: self.model.having("queued"))
    @rule(node=st.integers(0, 1), slots=st.integers(1, 6))
    def claim(self, node, slots):
        claimed = [self.model.jobs[id] for id in self.nodes[node].tick(slots)]
        for job in claimed:
            assert job.state == "queued", "it started early, or twice"
            assert self.has_room_for(job), "a limit was exceeded"
            job.state, job.attempts = "running", job.attempts + 1
            self.rated_starts += [self.model.now] * (job.name == "rated")
        passed_over = [job for job in self.model.having("queued") if self.has_room_for(job)]
        assert len(claimed) == slots or (len(claimed) < slots and not passed_over), "a worker was left idle"
        for job, other in itertools.product(claimed, passed_over):
            if (job.name == "plain") == (other.name == "plain"):
                assert job.priority >= other.priority
                assert (job.priority, job.group) != (other.priority, other.group) or job.id < other.id
        self.nodes[node].tick(slots=0)

    @precondition(lambda self: self.model.having("running"))
    @rule(kinds=st.lists(endings, min_size=1, max_size=6), number=picks)
    def finish(self, kinds, number):
        first = self.pick(number, "running").id
        node = next(node for node in self.nodes if first in node.running)
        for id, kind in zip(list(node.running), kinds, strict=False):
            node.end(id, kind, retry_after=BACKOFF)
            self.model.finish(self.model.jobs[id], kind, BACKOFF)
        node.tick(slots=0)
        node.tick(slots=0)  # which expires those that came back too late

    @precondition(lambda self: self.model.jobs)
    @rule(number=picks)
    def cancel(self, number):
        job = self.pick(number)
        assert self.client.cancel(job.id) == self.model.cancel(job)

    @precondition(lambda self: self.model.having("failed", "cancelled", "expired"))
    @rule(number=picks, any_ending=st.booleans())
    def requeue(self, number, any_ending):
        job = self.pick(-number, *FINAL[0 if any_ending else 1 :])
        changes = self.client.requeue_many(ids=[job.id])
        assert (changes.changed, changes.descendants) == ([job.id], self.model.revived_by(job))
        for original, copy in sorted(changes.copies.items(), key=lambda pair: pair[1]):
            self.model.copy(self.model.jobs[original], copy)

    @precondition(lambda self: self.model.having("scheduled", "retrying"))
    @rule(number=picks)
    def run_now(self, number):
        job = self.pick(number, "scheduled", "retrying")
        assert self.client.run_now(job.id)
        job.run_at, job.allowed = self.model.now, job.deadline and job.deadline - self.model.now

    @rule(
        seconds=st.sampled_from([10, 30]), node=st.integers(0, 1), pause=st.sampled_from([False, False, True])
    )
    def let_time_pass(self, seconds, node, pause):
        self.paused = pause
        (self.client.pause_queue if pause else self.client.resume_queue)("default")
        self.cluster.advance(seconds)
        self.model.now += seconds
        self.nodes[node].tick(slots=0)

    @invariant()
    def the_store_agrees_with_the_model(self):
        self.model.settle()
        stored = self.client.list()
        assert {job.id: (job.state, job.attempt, job.parents) for job in stored} == {
            job.id: (job.state, job.attempts, job.parents) for job in self.model.jobs.values()
        }
        assert all(job.reason for job in stored if job.state not in ("running", "succeeded", "failed"))
        db = self.nodes[0].db
        with db.read():
            rows = db.rows("SELECT state, count(*) FROM live GROUP BY state")
            rows += db.rows("SELECT state, count(*) FROM ended GROUP BY state")
        assert +Counter(self.client.counts()) == dict(rows) == Counter(job.state for job in stored)

    def teardown(self):
        self.cluster.close()


def test_random_histories_keep_the_invariants(tmp_path, database):
    numbers = itertools.count()

    def on_an_empty_database():
        if not database.startswith("postgres"):
            return Queue(Cluster(tmp_path, f"{database}.{next(numbers)}"))
        with psycopg.connect(database) as connection:
            connection.execute("DROP SCHEMA IF EXISTS nexjob CASCADE")
        return Queue(Cluster(tmp_path, database))

    run_state_machine_as_test(
        seed(SEED)(on_an_empty_database), settings=settings(max_examples=EXAMPLES, stateful_step_count=STEPS)
    )
