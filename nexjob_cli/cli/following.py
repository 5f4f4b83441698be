"""Stays with jobs until they end, and tells what happens to them."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import counted, state_label
from nexjob_cli.cli.display.jobs import compact_json, took
from nexjob_cli.cli.display.meter import Meter
from nexjob_cli.cli.display.output import OutputWriter
from nexjob_cli.client.client import Client
from nexjob_cli.client.waiting import no_such_job, pause_after
from nexjob_cli.model.durations import format_duration
from nexjob_cli.model.errors import NexjobError
from nexjob_cli.model.job import Job, State

_PAGE = 500
_FLEETING = 0.15  # seconds: a reason that passes sooner is not worth a line
_MOST_NAMED = 20  # past this many jobs, or failures, only counts are told


def jobs_by_id(client: Client, ids: Sequence[int]) -> Iterator[Job]:
    """In the order given, a page at a time."""
    for start in range(0, len(ids), _PAGE):
        page = ids[start : start + _PAGE]
        found = {job.id: job for job in client.iterate(ids=page)}
        for missing in (each for each in page if each not in found):
            raise no_such_job(missing)
        yield from (found[each] for each in page)


class Follower:
    """Takes jobs one after another, so that the output of each stays together."""

    def __init__(self, client: Client, output: OutputWriter | None, timeout: float | None = None) -> None:
        self._client = client
        self._output = output
        self._timeout = timeout
        self._began = time.monotonic()
        self._ended = Counter[State]()
        self._total = 0
        self._reason: str | None = None
        self._tell_reason_at: float | None = None
        self._meter = Meter()

    def all_succeed(self, ids: Sequence[int]) -> bool:
        self._total = len(ids)
        with self._meter:
            for job in jobs_by_id(self._client, ids):
                self._tell_end(self._follow(job if job.is_final else self._fresh(job)))
        if len(ids) > 1 and (display.stderr().is_terminal or self._unsuccessful):
            tally = ", ".join(f"{count:,} {state}" for state, count in self._ended.most_common())
            display.remark(f"{counted(len(ids), 'job')}: {tally}")
        return not self._unsuccessful

    @property
    def _unsuccessful(self) -> int:
        return self._ended.total() - self._ended["succeeded"]

    def _follow(self, job: Job) -> Job:
        attempt, offset, quiet_since = 1, 0, time.monotonic()
        while True:
            while self._output and attempt <= job.attempt:
                data, offset = self._client.read_output(job.id, attempt, offset)
                if data:
                    self._meter.hide()
                    self._output.write(data)
                    quiet_since = time.monotonic()
                elif attempt < job.attempt:
                    attempt, offset = attempt + 1, 0
                else:
                    break
            if job.is_final:
                return job
            self._tell_state(job)
            time.sleep(pause_after(time.monotonic() - quiet_since))
            job = self._fresh(job)

    def _fresh(self, job: Job) -> Job:
        return next(jobs_by_id(self._client, [job.id]))

    def _tell_state(self, job: Job) -> None:
        now = time.monotonic()
        is_out_of_time = self._timeout is not None and now - self._began >= self._timeout
        if job.reason != self._reason:
            self._reason, self._tell_reason_at = job.reason, now + _FLEETING
        if (
            job.reason
            and self._tell_reason_at is not None
            and (now >= self._tell_reason_at or is_out_of_time)
        ):
            self._tell(job, f": {job.reason}")
            self._tell_reason_at = None
        if is_out_of_time:
            raise NexjobError(
                f"timed out: job {job.id} is still {job.state} after {format_duration(self._timeout or 0)}"
                f"; wait again, or end it with `nexjob cancel {job.id}`"
            )
        if self._output and self._output.is_mid_line:
            return
        if self._total > 1:
            self._meter.show(
                f"{self._ended.total():,} of {self._total:,} ended", self._ended.total(), self._total
            )
        elif job.progress:
            self._meter.show(job.progress["message"] or job.name, job.progress["percent"], 100)
        else:
            self._meter.show(f"job {job.id} is {job.state}")

    def _tell_end(self, job: Job) -> None:
        self._ended[job.state] += 1
        if self._output and self._total > 1:
            self._output.end_line(in_a_pipe_too=True)
        if job.state != "succeeded":
            if self._unsuccessful <= _MOST_NAMED:
                self._tell(job, f": {job.error or job.reason}" if job.error or job.reason else "")
        elif self._total <= _MOST_NAMED and (display.stderr().is_terminal or job.result is not None):
            self._tell(
                job, f" in {took(job)}" + ("" if job.result is None else f": {compact_json(job.result)}")
            )

    def _tell(self, job: Job, rest: str) -> None:
        self._meter.hide()
        if self._output:
            self._output.end_line()
        name = f" ({job.name})" if self._total > 1 else ""
        display.remark(f"job {job.id}{name} ", "" if job.is_final else "is ", state_label(job.state), rest)
