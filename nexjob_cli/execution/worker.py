"""The supervisor's end of a warm worker, and the line of attempts that it has been sent."""

import json
import socket
from collections import deque
from contextlib import ExitStack
from time import monotonic
from typing import TYPE_CHECKING

from nexjob_cli.execution.child import Child, describe_exit
from nexjob_cli.execution.environment import Credentials
from nexjob_cli.execution.launcher import Launcher
from nexjob_cli.execution.loop import Outbox
from nexjob_cli.execution.news import wall_clock
from nexjob_cli.execution.translation import outcome_of
from nexjob_cli.model.attempt import Attempt, Checkpoint, Outcome, Progress
from nexjob_cli.runner import wire

if TYPE_CHECKING:
    from nexjob_cli.execution.pool import Pool

_MAX_BATCHES = 64  # far fewer than would fill the socket of tickets


class Worker(Child):
    def __init__(self, pool: "Pool", launcher: Launcher, credentials: Credentials | None) -> None:
        super().__init__(pool.site, launcher)
        self._pool = pool
        self.line: deque[Attempt] = deque()  # sent and unanswered; the first is `running`
        self.is_warm = False
        self.is_retiring = False
        self.idle_since = 0.0
        self._batches: deque[tuple[int, float]] = deque()  # `_sent` after each, and since when it has waited
        self._batch_number = 0
        self._loaded_at = 0
        self._sent = 0
        self._specs_sent = 0
        mark = wire.new_mark()
        self._frames = wire.FrameReader(mark)
        with ExitStack() as on_failure:
            orders, their_orders = map(on_failure.enter_context, socket.socketpair())
            self._tickets, self._unused_tickets = map(on_failure.enter_context, socket.socketpair())
            their_tickets = on_failure.enter_context(self._unused_tickets.dup())
            fds = [self._open_output(credentials), their_orders.detach(), their_tickets.detach()]
            on_failure.pop_all()
        self._follow_output()
        self._orders = Outbox(self.site.loop, orders)
        launcher.request(self, (wire.FORK, self.serial, self.tree, mark), fds)

    def is_flowing(self, now: float) -> bool:
        """Whether more attempts may join its line."""
        if not self.running or self.running.task.solo or self.is_retiring or self.ending:
            return False
        return now - self.since < self._pool.pace.patience and len(self._batches) < _MAX_BATCHES

    @property
    def startup_seconds(self) -> float:
        return (self._loaded_at - self.born_at) / 1e6

    @property
    def waiting_since(self) -> float:
        """Of the oldest attempt behind the running one."""
        return self._batches[0][1] if self._batches else monotonic()

    def send(self, attempts: list[Attempt], since: float) -> None:
        specs = self._pool.specs
        orders = [(specs[a.task], a.job, a.number, a.input, a.details, a.carried) for a in attempts]
        self._batch_number += 1
        ticket = wire.TICKET.pack(self._batch_number & 0xFFFFFFFF)
        self._orders.send(wire.pack((ticket, specs.in_order[self._specs_sent :], orders)))
        self._tickets.send(ticket * len(attempts))
        self._specs_sent = len(specs.in_order)
        self._sent += len(attempts)
        self._batches.append((self._sent, since))
        self.line += attempts
        if not self.running:
            self._advance()

    def acknowledge_checkpoint(self) -> None:
        self._orders.send(wire.pack(None))

    def recall(self, keep_running: bool) -> None:
        self._take_back(keep_running)
        self.read_all()
        self._advance()

    def retire(self) -> None:
        """It exits once its running attempt, if any, has ended."""
        self.is_retiring = True
        self._take_back(keep_running=True)
        if not self.line:
            self._on_over()

    def on_refused(self, step: int, reason: str) -> None:
        self._take_back(keep_running=True)
        self._refuse(f"cannot start a worker: {reason}")

    def on_exit(self, code: int, at: int) -> None:
        self.has_exited, self.exit_code, self.is_retiring = True, code, True
        # One that fails by itself before its first job would do so again, so that job takes the blame.
        self.recall(keep_running=self.ending is not None or (code > 0 and not self.is_warm))
        if self.running:
            how = f"was {describe_exit(code)}" if code < 0 else describe_exit(code)
            self.site.stopper.stop(self, "failed", f"the job's process {how}")
        elif not self.ending:
            self._on_over()

    def _take_back(self, keep_running: bool) -> None:
        if not self.line:
            return
        try:
            tickets = self._unused_tickets.recv(wire.TICKET.size * len(self.line), socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
        count = len(tickets) // wire.TICKET.size
        if keep_running and count == len(self.line):
            self._tickets.send(tickets[: wire.TICKET.size])
            count -= 1
        if count:
            self._pool.put_back([self.line.pop() for _ in range(count)][::-1], self.waiting_since)
            self._sent -= count
            self._batches.clear()

    def _on_output(self, data: bytes) -> None:
        line, outcomes, talkers = self.line, self.site.news.report.outcomes, self.site.news.talkers
        jobs = microseconds = 0
        for kind, payload, started, finished in self._frames.feed(data):
            if not line:
                break  # it comes from something that a job left behind
            if kind == wire.SUCCEEDED and line[0] not in talkers and not self.ending:
                result = payload.decode("ascii", "replace") if payload else None
                outcomes.append(Outcome(line.popleft(), "succeeded", started, finished, result))
            else:
                self._on_frame(kind, payload, started, finished)
                if kind not in (wire.SUCCEEDED, wire.ENDED) or not started:
                    continue
            jobs += 1
            microseconds += finished - started
        if jobs:
            self.is_warm = True
            if self.running and not self.running.task.solo:
                self._pool.pace.observe(jobs, microseconds / 1e6)
        self._advance()

    def _on_frame(self, kind: int, payload: bytes, started: int, finished: int) -> None:
        attempt, news = self.line[0], self.site.news
        if kind == wire.OUTPUT:
            news.add_output(attempt, payload)
        elif kind == wire.STARTED:
            self._turn_to(attempt)  # the timeout counts from here, after the imports
            self.started_at = started
            self._loaded_at = self._loaded_at or started
            if attempt.task.rated:
                news.report.starts.append((attempt, started))
        elif kind == wire.SUCCEEDED:
            self._finish(
                Outcome(attempt, "succeeded", started, finished, payload.decode("ascii", "replace") or None)
            )
        elif kind == wire.CHECKPOINT:
            news.report.checkpoints.append(Checkpoint(attempt, payload.decode("ascii", "replace")))
        elif kind == wire.LEAVING:
            self.retire()
        elif kind == wire.STALE and not self.ending:
            self._take_back(keep_running=False)
            self._pool.put_back([self.line.popleft()], monotonic())
            self._pool.renew(self.launcher)
        elif kind in (wire.PROGRESS, wire.ENDED):
            self._on_json_frame(kind, payload, started, finished)

    def _on_json_frame(self, kind: int, payload: bytes, started: int, finished: int) -> None:
        attempt = self.line[0]
        try:
            fields = json.loads(payload)
            if kind == wire.PROGRESS:
                self.site.news.add_progress(Progress(attempt, *fields))
            else:
                self._finish(outcome_of(attempt, fields, started, finished))
        except (ValueError, TypeError):  # two of the job's processes wrote long messages at once
            self.site.news.add_output(attempt, b"\nnexjob: a message from the job was garbled\n")

    def _finish(self, outcome: Outcome) -> None:
        if self.ending:
            self.ending.outcome = outcome
        else:
            self.line.popleft()
            self.site.news.finish(outcome)

    def _advance(self) -> None:
        """Brings `running`, and the slot, in step with the line."""
        while self._batches and self._batches[0][0] <= self._sent - len(self.line) + 1:
            self._batches.popleft()
        if self.line:
            if self.running is not self.line[0]:
                self._turn_to(self.line[0])
                self.started_at = wall_clock() if self.is_warm else 0
        elif self.running:
            self._vacate()
            if self.is_retiring or self.has_exited:
                self._on_over()
            else:
                self._pool.rest(self)

    def _on_over(self) -> None:
        self.line.clear()
        self._pool.forget(self)
        self._orders.close()
        self._tickets.close()
        self._unused_tickets.close()
