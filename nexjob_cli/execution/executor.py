"""Runs attempts in processes, and reports what becomes of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from time import monotonic
from typing import Literal

from nexjob_cli.execution.dispatcher import Dispatcher
from nexjob_cli.execution.environment import Environment
from nexjob_cli.execution.launcher import raise_open_file_limit
from nexjob_cli.execution.leftovers import kill_leftovers
from nexjob_cli.execution.site import Site
from nexjob_cli.execution.translation import Probe
from nexjob_cli.execution.worker import Worker
from nexjob_cli.model.attempt import Attempt, Checkpoint, Report, Room, Task
from nexjob_cli.model.policy import Policy

_NAP_DEPTH = 32  # with more attempts than this in line, replies are read in batches
_PROBE_POLICY = Policy(timeout=60.0, kill_after=0.0)
_EXIT_GRACE = 1.0  # for idle workers to flush their files and run their atexit handlers
_CLOSE_PATIENCE = 10.0


class Executor:
    """Use it from one thread; it starts none. Every attempt that is submitted gets exactly one outcome."""

    def __init__(self, *, workers: int, token: str, key_prefix: str, reach: Mapping[str, str]) -> None:
        """`token` marks every process that is started. `reach` lets jobs of the daemon's user call nexjob."""
        raise_open_file_limit()
        self._site = Site(Environment(token, reach), key_prefix)
        self._news = self._site.news
        self._dispatcher = Dispatcher(self._site, workers)
        self._is_closed = False

    @property
    def workers(self) -> int:
        return self._dispatcher.workers

    @workers.setter
    def workers(self, workers: int) -> None:
        self._dispatcher.workers = workers

    @property
    def held(self) -> int:
        """Attempts that have no outcome yet."""
        return self._news.held

    @property
    def running(self) -> list[Attempt]:
        return [child.running for child in self._site.busy if child.running]

    @property
    def has_news(self) -> bool:
        """Whether `take` would return something worth a transaction."""
        return self._news.is_worth_taking

    @property
    def has_urgent_news(self) -> bool:
        """Whether a job stands still until it is recorded."""
        return bool(self._news.report.checkpoints)

    def watch(self, fd: int, callback: Callable[[], None]) -> None:
        """Has `poll` also call `callback` whenever `fd` is readable."""
        self._site.loop.add_guest(fd, callback)

    def poll(self, timeout: float | None) -> None:
        """Waits for events or a timer, for at most `timeout`, and handles them."""
        self._site.loop.run_once(timeout, nap=self._dispatcher.unstarted > _NAP_DEPTH)
        self._dispatcher.dispatch()

    def submit(self, attempts: Sequence[Attempt]) -> None:
        """In the order in which they should start."""
        self._news.expect(len(attempts))
        self._dispatcher.submit(attempts)

    def room(self) -> Room:
        return self._dispatcher.room()

    def take(self) -> Report:
        return self._news.take()

    def checkpoint_saved(self, checkpoint: Checkpoint) -> None:
        for child in self._site.busy:
            if child.running is checkpoint.attempt and isinstance(child, Worker):
                child.acknowledge_checkpoint()

    def stop(
        self,
        jobs: Collection[int],
        kind: Literal["cancelled", "interrupted"],
        error: str,
        grace: float | None = None,
    ) -> None:
        """TERM, then KILL after `grace` (None: the job's `kill_after`). What has not started is released."""
        unwanted = set(jobs)
        for worker in self._workers():
            if any(attempt.job in unwanted for attempt in worker.line):
                worker.recall(keep_running=worker.ending is not None)
        self._dispatcher.release(lambda _, attempt: attempt.job in unwanted)
        for child in self._site.busy:
            if child.running and child.running.job in unwanted:
                self._site.stopper.stop(child, kind, error, grace)
        self._site.stopper.sweep()
        self._dispatcher.dispatch()

    def release_waiting(self) -> None:
        """Hands back everything that has not started."""
        for worker in self._workers():
            worker.recall(keep_running=worker.ending is not None)
        self._dispatcher.release(lambda *_: True)

    def probe(self, task: Task) -> None:
        """Asks whether the task's entrypoint can be loaded now. The answer comes in `Report.probes`."""
        if task.launch.entrypoint is None:
            self._news.answer_probe(task, None)
        elif task not in self._news.probes.values():
            policy = _PROBE_POLICY._replace(isolate=task.policy.isolate)
            stand_in = Attempt(-1, 0, Probe(task.name, task.queue, policy, task.launch, spare=True))
            self._news.probes[stand_in] = task
            self._dispatcher.submit([stand_in])

    def close(self) -> None:
        """Kills whatever is left, background leftovers included. `take` then has the last outcomes."""
        if self._is_closed:
            return
        self._is_closed = True
        site = self._site
        site.loop.dismiss_guests()
        self.release_waiting()
        for child in site.busy:
            site.stopper.stop(child, "interrupted", "the daemon stopped", 0.0)
        self._run_while(lambda: bool(site.stopper.endings), _CLOSE_PATIENCE)
        self._dispatcher.retire_all()
        self._run_while(lambda: any(launcher.listeners for launcher in site.launchers), _EXIT_GRACE)
        for launcher in site.launchers:
            launcher.hang_up()
        self._run_while(lambda: bool(site.launchers), _CLOSE_PATIENCE)
        for launcher in list(site.launchers):
            launcher.end()
        kill_leftovers(site.environment.token)  # those of a launcher that was killed
        for child, ending in site.stopper.endings.items():
            child.conclude(ending)
        for child in list(site.readers):
            child.close_output()
        site.loop.close()

    def _workers(self) -> list[Worker]:
        return [child for child in self._site.busy if isinstance(child, Worker)]

    def _run_while(self, condition: Callable[[], bool], patience: float) -> None:
        give_up = monotonic() + patience
        while condition() and monotonic() < give_up:
            self._site.loop.run_once(give_up - monotonic())
