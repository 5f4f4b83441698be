"""Deciding which process gets which attempt, and taking back those that wait too long."""

from collections import deque
from collections.abc import Callable, Sequence
from time import monotonic

from nexjob_cli.execution.command import Command
from nexjob_cli.execution.environment import CannotStart
from nexjob_cli.execution.pace import MAX_AHEAD
from nexjob_cli.execution.pool import IDLE_SECONDS, SURPLUS_IDLE_SECONDS, Parcel, Pool, pool_key
from nexjob_cli.execution.site import Site
from nexjob_cli.execution.worker import Worker
from nexjob_cli.model.attempt import Attempt, Room, Task
from nexjob_cli.model.launch import Launch

MAX_WAIT = 0.1
_REVIEW_INTERVAL = 0.02
_START_ERRORS = (CannotStart, OSError, ValueError)


class Dispatcher:
    def __init__(self, site: Site, workers: int) -> None:
        self.workers = workers
        self._site = site
        self._pools: dict[tuple[Launch, bool], Pool] = {}
        self._routes: dict[Task, Pool] = {}
        # Attempts stay here only when slots went between `room` and `submit`.
        self._solos: deque[tuple[float, Attempt]] = deque()
        self._backed_up: dict[Pool, None] = {}  # pools with attempts waiting, in order
        self._latest: list[Pool] = []  # what is claimed next is most likely for these
        self._review = site.loop.timer(self._review_lines)
        self._tidy = site.loop.timer(self._retire_idle)

    @property
    def _free(self) -> int:
        return self.workers - len(self._site.seated)

    def room(self) -> Room:
        unplaced = len(self._solos) + sum(len(p.attempts) for pool in self._backed_up for p in pool.waiting)
        slots = max(0, self._free - unplaced)
        if self._solos or not self._latest:
            return Room(slots, 0)
        now = monotonic()
        capacity = MAX_AHEAD
        for pool in self._latest:
            lines = max(0, self._free) + sum(worker.is_flowing(now) for worker in pool.busy)
            capacity = min(capacity, min(lines, pool.pace.width) * pool.pace.depth)
        return Room(slots, max(0, capacity - self.unstarted))

    @property
    def unstarted(self) -> int:
        return self._site.news.held + len(self._site.news.probes) - len(self._site.busy)

    def submit(self, attempts: Sequence[Attempt]) -> None:
        now = monotonic()
        parcels: dict[Pool, list[Attempt]] = {}
        task, parcel = None, []
        for attempt in attempts:
            if attempt.task is not task:
                if attempt.task.solo or attempt.task.spare or attempt.task.launch.entrypoint is None:
                    self._queue_solo(attempt, now)
                    continue
                task = attempt.task
                parcel = parcels.setdefault(self._pool_for(task), [])
            parcel.append(attempt)
        for pool, parcel in parcels.items():
            pool.waiting.append(Parcel(now, parcel))
            self._backed_up[pool] = None
        if parcels:
            self._latest = list(parcels)
        self._tidy.ring_by(now + SURPLUS_IDLE_SECONDS)
        self.dispatch()

    def _pool_for(self, task: Task) -> Pool:
        if task not in self._routes:
            key = pool_key(task)
            if key not in self._pools:
                self._pools[key] = Pool(self._site, key, self._put_back, self._tidy)
            self._routes[task] = self._pools[key]
            self._pools[key].expect(task)
        return self._routes[task]

    def dispatch(self) -> None:
        while self._solos and (self._free > 0 or self._solos[0][1].task.spare):
            self._start_solo(self._solos.popleft()[1])
        for pool in list(self._backed_up):
            while pool.waiting and self._place(pool, pool.waiting[0]):
                pool.waiting.popleft()
            if not pool.waiting:
                del self._backed_up[pool]
        if self.unstarted:
            self._review.ring_by(monotonic() + _REVIEW_INTERVAL)

    def release(self, is_unwanted: Callable[[float, Attempt], bool]) -> None:
        """Hands back attempts that are in no worker's line, chosen by when they came and what they are."""
        released = []

        def keeps(since: float, attempt: Attempt) -> bool:
            if unwanted := is_unwanted(since, attempt):
                released.append(attempt)
            return not unwanted

        self._solos = deque(entry for entry in self._solos if keeps(*entry))
        for pool in self._backed_up:
            kept = [
                Parcel(since, [a for a in attempts if keeps(since, a)]) for since, attempts in pool.waiting
            ]
            pool.waiting = deque(parcel for parcel in kept if parcel.attempts)
        self._site.news.finish_unstarted(released, "released")

    def retire_all(self) -> None:
        for pool in self._pools.values():
            pool.retire_idle(float("inf"))

    def _queue_solo(self, attempt: Attempt, now: float) -> None:
        if attempt.task.spare:
            self._solos.appendleft((now, attempt))
        else:
            self._solos.append((now, attempt))

    def _put_back(self, pool: Pool, attempts: list[Attempt], since: float) -> None:
        if attempts[0].task.solo or attempts[0].task.spare:
            self._queue_solo(attempts[0], monotonic())
        else:
            pool.waiting.appendleft(Parcel(since, attempts))
            self._backed_up[pool] = None

    def _start_solo(self, attempt: Attempt) -> None:
        try:
            if attempt.task.launch.entrypoint is None:
                Command(self._site, attempt)
            else:
                self._pool_for(attempt.task).engage().send([attempt], monotonic())
        except _START_ERRORS as error:
            self._fail_to_start(attempt, error)

    def _place(self, pool: Pool, parcel: Parcel) -> bool:
        """Spreads a parcel over free slots and flowing lines. False if some of it is left."""
        since, attempts = parcel
        now = monotonic()
        lines = [worker for worker in pool.busy if worker.is_flowing(now)]
        del lines[max(0, len(lines) + self._free) :]  # some must run dry once `workers` is lowered
        for _ in range(min(len(attempts), self._free, pool.pace.width - len(lines))):
            try:
                lines.append(pool.engage())
            except _START_ERRORS as error:
                self._fail_to_start(attempts.pop(0), error)
        for worker in lines:
            if not worker.is_warm and not worker.line:  # it has imports to do, so nothing waits behind it
                worker.send([attempts.pop(0)], since)
        lines = sorted((worker for worker in lines if worker.is_warm), key=lambda worker: len(worker.line))
        for worker, share in zip(lines, _shares(len(attempts), lines, 1 + pool.pace.depth), strict=True):
            if share:
                worker.send(attempts[:share], since)
                del attempts[:share]
        return not attempts

    def _fail_to_start(self, attempt: Attempt, error: Exception) -> None:
        reason = str(error) if isinstance(error, CannotStart) else f"cannot start the job: {error}"
        self._site.news.finish_unstarted([attempt], "failed", reason)

    def _review_lines(self) -> None:
        now = monotonic()
        for pool in self._pools.values():
            for worker in pool.busy[:]:
                is_stalled = now - worker.since >= pool.pace.patience
                if len(worker.line) > 1 and (is_stalled or now - worker.waiting_since >= MAX_WAIT):
                    worker.recall(keep_running=True)
                    pool.pace.forget()
        self.dispatch()
        if self._solos or self._backed_up:
            self.release(lambda since, _: now - since >= MAX_WAIT)

    def _retire_idle(self) -> None:
        now = monotonic()
        self._routes.clear()  # reloads and probes keep making new tasks
        for key, pool in list(self._pools.items()):
            pool.retire_idle(now)
            if not (pool.busy or pool.idle or pool.waiting):
                del self._pools[key]
        self._latest = [pool for pool in self._latest if pool in self._pools.values()]
        for rank, launcher in enumerate(each for each in self._site.command_launchers if each.is_open):
            due = launcher.used_at + (SURPLUS_IDLE_SECONDS if rank else IDLE_SECONDS)
            if launcher.listeners:
                self._tidy.ring_by(now + IDLE_SECONDS)
            elif now >= due:
                launcher.retire()
            else:
                self._tidy.ring_by(due)


def _shares(count: int, lines: list[Worker], limit: int) -> list[int]:
    """How many attempts each line gets, so that the lines, given shortest first, end up level."""
    lengths = [len(worker.line) for worker in lines]
    while lengths and count + sum(lengths) < lengths[-1] * len(lengths):
        lengths.pop()
    level, extra = divmod(count + sum(lengths), len(lengths) or 1)
    shares = [max(0, min(limit, level + (rank < extra)) - length) for rank, length in enumerate(lengths)]
    return shares + [0] * (len(lines) - len(shares))
