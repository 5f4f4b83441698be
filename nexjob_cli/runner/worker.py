"""A warm process that runs Python jobs, one at a time."""

from __future__ import annotations

import _thread
import faulthandler
import gc
import io
import json
import os
import signal
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from time import monotonic, time_ns
from typing import Any

from . import wire
from .context import Order, Spec, Stopped
from .coroutines import EventLoop
from .isolation import Isolation, die
from .job import Foreign, Job, describe, run_setup
from .sources import Sources

_EXIT_SECONDS = 5  # for the threads and atexit handlers of a worker that retires
_CHECK_SHARE = 0.01  # of a busy worker's time may go to looking for new code
_MAX_CHECK_INTERVAL = 1.0
_REHEARSAL = Spec("builtins:dict", "", "", 0, "", (), (), reports_start=False, is_probe=False)


class Worker:
    """Built once in the launcher; each fork then calls `serve`."""

    def __init__(
        self, path: list[str], cwd: str, links: list[tuple[str, str]], setup: tuple[str, ...], isolates: bool
    ) -> None:
        self._path = path
        self._cwd = cwd
        self._setup = setup
        self._isolates = isolates
        self._sources = Sources(links)
        self._specs: list[Spec] = []
        self._jobs: dict[int, Job] = {}
        self._batches: deque[Any] = deque()
        self._event_loop = EventLoop()
        self._isolation: Isolation | None = None
        self._speaking = _thread.RLock()  # a job's threads may all report progress
        self._is_set_up = False
        self._is_in_job = False
        self._is_stray_fork = False
        self.is_stopping = False
        self.await_ = self._event_loop.run

    def serve(self, mark: bytes, orders: int, tickets: int) -> None:
        self._mark, self._orders, self._tickets = mark, orders, tickets
        # Opened anew, not duplicated, so that a subprocess that makes stdout non-blocking changes nothing.
        self._replies = os.open("/proc/self/fd/1", os.O_WRONLY)
        signal.signal(signal.SIGTERM, self._on_term)
        vars(sys).update(
            stdout=(out := _stream(1)), __stdout__=out, stderr=(err := _stream(2)), __stderr__=err
        )
        faulthandler.enable()
        sys.argv[:] = ["nexjob"]
        os.register_at_fork(after_in_child=self._after_fork)
        self._work()
        # Either would keep the jobs' modules alive, and the files that they hold open unflushed.
        self._jobs.clear()
        gc.unfreeze()
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(_EXIT_SECONDS)

    def report_progress(self, percent: float, message: str | None) -> None:
        self._say(wire.PROGRESS, json.dumps([percent, message]))

    def save_checkpoint(self, text: str) -> None:
        with self._speaking:
            self._say(wire.CHECKPOINT, text)
            while (batch := wire.receive(self._orders)) is not None:  # None says that it is on disk
                self._batches.append(batch)

    def _work(self) -> None:
        batch_ticket = b""
        batch: Iterator[Order] = iter(())
        next_check = 0.0
        while ticket := os.read(self._tickets, wire.TICKET.size):
            while ticket != batch_ticket:  # what is left of earlier batches was taken back
                batch_ticket, specs, orders = self._next_batch()
                self._specs += map(Spec._make, specs)
                batch = iter(orders)
            order = next(batch)
            if (now := monotonic()) >= next_check:
                if self._sources.have_changed():
                    return self._say(wire.STALE)
                next_check = now + min(_MAX_CHECK_INTERVAL, (monotonic() - now) / _CHECK_SHARE)
            job = self._jobs.get(order[0])
            is_first = job is None
            job = job or self._load(order[0])
            if job is None:
                continue
            if self._isolation:
                self._run_isolated(self._isolation, job, order, is_first)
            else:
                self._run(job, order, is_first)
                os.fchdir(self._folder)
                if self._environment != self._clean_environment:
                    self._restore_environment()

    def _next_batch(self) -> Any:
        batch = self._batches.popleft() if self._batches else None
        while batch is None:  # the answer to a checkpoint that the job stopped waiting for
            batch = wire.receive(self._orders)
        return batch

    def _load(self, index: int) -> Job | None:
        """None if the attempt has been answered: the job cannot be loaded, or this was only a probe."""
        spec = self._specs[index]
        try:
            self._enter_job()
            if not self._is_set_up:
                self._set_up()
            job = Job(spec, self)
            self._is_in_job = False
        except BaseException as error:
            self._is_in_job = False
            if not self._is_set_up:
                self._leave()
            self._fail(self._explain(error), 0)
            return None
        finally:
            if self._is_set_up:
                self._after_import(spec)
        if spec.is_probe:
            self._say(wire.ENDED, '{"kind": "released"}')
            return None
        self._jobs[index] = job
        return job

    def _set_up(self) -> None:
        os.chdir(self._cwd)
        self._folder = os.open(".", os.O_PATH)
        sys.path[:0] = self._path
        self._sources.watch_imports()
        self._isolation = Isolation() if self._isolates else None
        for entrypoint in self._setup:
            run_setup(entrypoint, self)
        self._is_set_up = True

    def _after_import(self, spec: Spec) -> None:
        self._sources.watch_module(spec.entrypoint.partition(":")[0])
        os.fchdir(self._folder)
        # What a module sets on import must stay, since it is not imported again. Comparing the dict behind
        # os.environ is fifty times faster than comparing os.environ.
        self._environment: dict[bytes, bytes] = vars(os.environ)["_data"]
        self._clean_environment = dict(self._environment)
        if self._isolation:
            self._rehearse()
            self._isolation.inspect()

    def _rehearse(self) -> None:
        """Warms the interpreter's caches here, or every fork would copy pages to fill them again."""
        replies, self._replies = self._replies, os.open(os.devnull, os.O_WRONLY)
        job = Job(_REHEARSAL, self)
        for _ in range(50):
            self._run(job, (0, 0, 0, '{"n": 1}', None, None), False)
        os.close(self._replies)
        self._replies = replies

    def _explain(self, error: BaseException) -> BaseException:
        if isinstance(error, Foreign):
            for folder in self._path:
                try:
                    os.listdir(folder)
                except PermissionError:
                    return Foreign(f"{error}; user {os.environ.get('LOGNAME')} may not read {folder}")
                except OSError:
                    continue
        return error

    def _run(self, job: Job, order: Order, is_first: bool) -> None:
        started = time_ns() // 1000
        if is_first or job.spec.reports_start:
            self._say(wire.STARTED, "", started)
        try:
            self._enter_job()
            result, follow_ups = job.run(order)
            self._is_in_job = False
        except BaseException as error:
            self._is_in_job = False
            return self._fail(error, started)
        if self._is_stray_fork:
            os._exit(0)
        if sys.stdout is not sys.__stdout__:
            _flush_replaced_stdout()
        if follow_ups:
            fields = {"kind": "succeeded", "result": result, "follow_ups": follow_ups}
            self._say(wire.ENDED, json.dumps(fields), started)
        else:
            payload = result.encode() if result else b""
            wire.write_frames(self._replies, self._mark, wire.SUCCEEDED, payload, started, time_ns() // 1000)

    def _run_isolated(self, isolation: Isolation, job: Job, order: Order, is_first: bool) -> None:
        if isolation.can_fork:
            isolation.run(lambda: self._run(job, order, is_first))
        else:  # this process has run no job yet, so it is as fresh as a fork
            self._leave()
            self._run(job, order, is_first)

    def _enter_job(self) -> None:
        self._is_in_job = True
        if self.is_stopping:
            raise Stopped

    def _fail(self, error: BaseException, started: int) -> None:
        fields = describe(error)
        if self._is_stray_fork:
            os._exit(fields.get("exit_code", 1))
        _flush_replaced_stdout()
        if self.is_stopping:
            die(-signal.SIGTERM)
        self._say(wire.ENDED, json.dumps(fields), started)

    def _say(self, kind: int, payload: str = "", started: int = 0) -> None:
        with self._speaking:
            wire.write_frames(self._replies, self._mark, kind, payload.encode(), started, time_ns() // 1000)

    def _leave(self) -> None:
        self._say(wire.LEAVING)
        self._refuse_tickets()

    def _refuse_tickets(self) -> None:
        """Makes the next read of a ticket, even one that is already waiting, see the end."""
        nothing = os.open(os.devnull, os.O_RDONLY)
        os.dup2(nothing, self._tickets, inheritable=False)
        os.close(nothing)

    def _restore_environment(self) -> None:
        for name in self._environment.keys() - self._clean_environment.keys():
            del os.environb[name]
        os.environb.update(self._clean_environment)

    def _after_fork(self) -> None:
        """A job's own fork must die of TERM as usual, and must never answer for the job."""
        if self._is_in_job:
            self._is_stray_fork = True
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def _on_term(self, *_: object) -> None:
        if self.is_stopping:
            return  # its `finally` blocks are running
        self.is_stopping = True
        self._refuse_tickets()
        if self._is_in_job and not self._event_loop.cancel():
            raise Stopped("the job was told to stop")


def _stream(fd: int) -> io.TextIOWrapper:
    """Unbuffered, so that output is live, in order, and survives a crash."""
    raw = io.FileIO(fd, "w", closefd=False)
    return io.TextIOWrapper(raw, sys.stdout.encoding, "backslashreplace", write_through=True)


def _flush_replaced_stdout() -> None:
    with suppress(Exception):
        sys.stdout.flush()
