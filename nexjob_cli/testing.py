"""Runs jobs in a test's own process, against a temporary real store and a fake clock."""

import json
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Self, Unpack
from unittest import mock

from nexjob_cli.client.client import Client
from nexjob_cli.client.filters import Filters
from nexjob_cli.client.setting import Setting, harnesses
from nexjob_cli.config import Location, load
from nexjob_cli.execution.inline import probe_inline, run_inline
from nexjob_cli.model.attempt import Attempt, Outcome, Report, Room, Task
from nexjob_cli.model.declaration import DAY, JobsFile
from nexjob_cli.model.durations import parse_duration
from nexjob_cli.model.job import Job
from nexjob_cli.model.lane import ALERT_QUEUE
from nexjob_cli.model.launch import Launch
from nexjob_cli.model.new_job import Duration
from nexjob_cli.model.times import SECOND, micros, parse_time, to_datetime
from nexjob_cli.node.node import Node, Orders

_FOREVER = 1000 * 365 * DAY
_ONE_AT_A_TIME = Room(slots=1, ahead=0)
_MOST_ATTEMPTS = 10_000


class UnrunnableJobWarning(UserWarning):
    """A job stays queued because nothing can run it: its name may be wrong, or its queue."""


class JobTestHarness:
    """A daemon that runs only when told to. Use it in a `with` block.

    `config` is a jobs file: its path, or its text. `start` sets the clock, which otherwise starts at the
    present. `queues` is the daemon's `--queue`. While the block lasts, every `Client` that names no
    database uses this store.
    """

    def __init__(
        self,
        config: str | os.PathLike[str] | None = None,
        *,
        start: datetime | str | None = None,
        queues: Sequence[str] = (),
    ) -> None:
        self.alerts: list[dict[str, str]] = []  # the messages and pings that a daemon would have sent
        self._config, self._start, self._queues = config, start, queues
        self._foreign: dict[int, Task] = {}  # by lane
        self._warned: set[str] = set()
        self._client: Client | None = None

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="nexjob-test-"))
            path, root = _jobs_file(self._config, folder)
            database = os.path.join(folder, "nexjob.db")
            variables = _without_settings(dict(os.environ)) | {"NEXJOB_DB": database, "NEXJOB_CONFIG": path}
            cleanup.enter_context(mock.patch.dict(os.environ, variables, clear=True))
            file = _for_testing(load(path), root)
            present = int(time.time()) * SECOND
            self._now = parse_time(self._start, file.app.timezone, present) if self._start else present
            setting = Setting(Location(path, database), None, lambda: self._now)
            cleanup.callback(setting.pool.close)
            harnesses.append(setting)
            cleanup.callback(harnesses.remove, setting)
            self._client = Client(database)
            cleanup.callback(setattr, self, "_client", None)
            self._node = Node(file, os.urandom(8).hex(), queues=self._queues)
            with setting.pool.connection(create=True) as db:
                self._key_prefix = db.identity
                self._node.join(db)
            self._tick(Report(), Room(0, 0))  # publishes the file and starts its schedules
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def client(self) -> Client:
        # Or a check made after the block would see no jobs, and might pass.
        if self._client is None:
            raise RuntimeError("the harness's store exists only inside `with JobTestHarness() as harness:`")
        return self._client

    @property
    def now(self) -> datetime:
        return to_datetime(self._now)

    def jobs(self, **filters: Unpack[Filters]) -> list[Job]:
        """The matching jobs, oldest first. It takes the filters of `Client.list`."""
        return [job for job in reversed(self.client.list(**filters)) if job.queue != ALERT_QUEUE]

    def drain(self, *, limit: int = _MOST_ATTEMPTS) -> list[Job]:
        """Run all that can start now, and return the jobs that ran, in the order in which they started.

        Over `limit` attempts at one instant are taken for an endless loop.
        """
        return self.advance(0, limit=limit)

    def advance(self, duration: Duration, *, limit: int = _MOST_ATTEMPTS) -> list[Job]:
        """As `drain`, while moving the clock on and stopping at each moment at which something is due."""
        end = self._now + micros(parse_duration(duration))
        ran: dict[int, None] = {}
        report = Report(probes=[(task, probe_inline(task)) for task in self._foreign.values()])
        while True:
            due_at = self._run_until_idle(report, ran, limit)
            if self._now == end:
                break
            self._now, report = min(end, max(due_at or end, self._now + 1)), Report()
        self._warn_of_unrunnable_jobs()
        jobs = {job.id: job for job in self.client.list(ids=[*ran])} if ran else {}
        return [jobs[each] for each in ran if each in jobs]

    def _run_until_idle(self, report: Report, ran: dict[int, None], limit: int) -> int | None:
        """Returns when something is next due."""
        attempts = 0
        while (orders := self._tick(report, _ONE_AT_A_TIME)).attempts or orders.unfinished_business:
            report = Report()
            for attempt in orders.attempts:
                if attempt.task.spare:
                    self._note_alert(attempt, report)
                    continue
                if (attempts := attempts + 1) > limit:
                    raise RuntimeError(
                        f"{limit:,} attempts ran at one instant, and {attempt.task.name} is next: "
                        "if that is no endless loop, pass a higher `limit`"
                    )
                if self._run(attempt, report).kind != "foreign":
                    ran[attempt.job] = None
        return orders.due_at

    def _tick(self, report: Report, room: Room) -> Orders:
        with self.client._setting.pool.connection(create=True) as db:
            db.execute("PRAGMA synchronous=OFF")  # nothing here outlives the test
            return self._node.tick(db, report, room)

    def _run(self, attempt: Attempt, report: Report) -> Outcome:
        own = run_inline(attempt, key_prefix=self._key_prefix, now=lambda: self._now)
        for part in ("outcomes", "chunks", "progress", "checkpoints", "starts"):
            getattr(report, part).extend(getattr(own, part))
        (outcome,) = own.outcomes
        if outcome.kind == "foreign":
            self._foreign[attempt.task.lane] = attempt.task
        elif outcome.kind != "succeeded":
            printed = b"".join(chunk.data for chunk in own.chunks).decode(errors="replace")
            what = f"job {attempt.job} ({attempt.task.name}), attempt {attempt.number}"
            print(f"{what}, failed: {outcome.error}\n{printed}", end="", file=sys.stderr)
        return outcome

    def _note_alert(self, attempt: Attempt, report: Report) -> None:
        self.alerts.append(json.loads(attempt.input or "{}"))
        report.outcomes.append(Outcome(attempt, "succeeded", self._now, self._now))

    def _warn_of_unrunnable_jobs(self) -> None:
        kinds = {(job.queue, job.name): job.id for job in self.client.iterate(state="queued")}
        for job in kinds.values():
            for why in set(self.client.why_unserved(job)) - self._warned:
                self._warned.add(why)
                warnings.warn(why, UnrunnableJobWarning, stacklevel=3)


def _jobs_file(config: str | os.PathLike[str] | None, folder: str) -> tuple[str, str]:
    """Its path, and the folder that jobs start from."""
    is_text = isinstance(config, str) and ("\n" in config or "=" in config) and not os.path.isfile(config)
    if config and not is_text:
        path = os.path.abspath(config)
        return path, os.path.dirname(path)
    # Written even when there is none, or a command would find the developer's own.
    written = Path(folder, "jobs.toml")
    written.write_text(f"{config or ''}\n", encoding="utf-8")
    return str(written), os.getcwd()


def _for_testing(file: JobsFile, root: str) -> JobsFile:
    """With none of the timers that follow real time, so that every run of a test is the same."""

    def local(launch: Launch) -> Launch:
        return launch._replace(root=root, env=tuple(_without_settings(dict(launch.env)).items()))

    return file._replace(
        default_launch=local(file.default_launch),
        launches={name: local(launch) for name, launch in file.launches.items()},
        lease=_FOREVER,
        look_again=_FOREVER,
        keep_succeeded=None,
        keep_failed=None,
    )


def _without_settings(variables: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not name.startswith("NEXJOB_")}
