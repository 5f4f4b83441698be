"""The main loop. It runs no user code and never waits on the database."""

import logging
from dataclasses import dataclass
from enum import Enum
from time import monotonic

from nexjob_cli.daemon.logs import JobLog
from nexjob_cli.daemon.pulse import Pulse
from nexjob_cli.daemon.reloader import Reloader
from nexjob_cli.daemon.shutdown import Shutdown
from nexjob_cli.daemon.signals import Signals
from nexjob_cli.daemon.systemd import Notifier
from nexjob_cli.daemon.ticker import Ticker
from nexjob_cli.execution.executor import Executor
from nexjob_cli.execution.pace import CORES
from nexjob_cli.model.attempt import Outcome, Report, Room
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.errors import DatabaseError
from nexjob_cli.model.times import SECOND
from nexjob_cli.node.node import Node, Orders
from nexjob_cli.store.database import Database
from nexjob_cli.store.migrations import NewerDatabaseError

log = logging.getLogger("nexjob")

_GATHERING_WITH_LINES = 0.02  # workers have their next jobs already
_GATHERING_WHEN_CROWDED = 0.008  # a slot stays empty meanwhile, but the cores do not
_LONGEST_RETRY_PAUSE = 1.0
_BURST_GIVES_UP_AFTER = 30.0
_CUT_OFF_AFTER = 0.75  # of the lease; jobs are then killed within a further tenth of it


class Ending(Enum):
    CLEAN = "clean"
    UNRECORDED = "unrecorded"
    DISOWNED = "disowned"
    OUTDATED = "outdated"


@dataclass(slots=True)
class Surroundings:
    """What lasts for as long as the process does."""

    signals: Signals
    reloader: Reloader
    notifier: Notifier
    database: str
    burst: bool
    may_be_cut_off: bool


class Supervisor:
    def __init__(
        self, node: Node, executor: Executor, ticker: Ticker[Orders], pulse: Pulse, around: Surroundings
    ) -> None:
        self.file = node.file
        self._node = node
        self._executor = executor
        self._ticker = ticker
        self._pulse = pulse
        self._around = around
        self._job_log = JobLog()
        self._report: Report | None = None  # taken from the executor, and not yet known to be recorded
        self._unstarted: list[Outcome] = []
        self._unadopted: JobsFile | None = None
        self._orders: Orders | None = None  # of the latest tick that succeeded
        self._ticked_at = self._tick_at = self._tick_began = self._tick_took = 0.0
        self._adopting: JobsFile | None = None  # by the tick that is under way
        self._failing_since: float | None = None
        self._last_error = ""
        self._shutdown: Shutdown | None = None
        self._is_leaving = self._is_outdated = False

    def run(self) -> Ending:
        while True:
            self._watch_signals_and_file()
            result = self._ticker.collect()
            if isinstance(result, Exception):
                self._note_failure(result)
            elif result is not None:
                if result.disowned:
                    # With nothing at stake, that may be its own leaving, whose reply was lost.
                    at_stake = self._executor.held or self._has_unrecorded_outcomes()
                    return Ending.CLEAN if self._shutdown and not at_stake else Ending.DISOWNED
                if self._is_leaving:
                    return Ending.CLEAN
                self._obey(result)
            if ending := self._reason_to_give_up():
                return ending
            if not self._ticker.is_busy:
                self._use_ticker()
            self._guard_lease()
            self._around.notifier.feed_watchdog()
            if monotonic() >= self._job_log.due_at:
                self._job_log.flush()
            self._executor.poll(max(0.0, self._next_timer() - monotonic()))

    def _watch_signals_and_file(self) -> None:
        signals, reloader = self._around.signals, self._around.reloader
        if (signals.stops or self._is_outdated) and self._shutdown is None:
            self._begin_shutdown()
        if self._shutdown:
            self._shutdown.advance(hurry=signals.stops > 1)
            return
        if signals.hangup:
            signals.hangup = False
            self._around.notifier.reloading()
            reloader.request()
        if (file := reloader.poll()) is self.file:
            self._around.notifier.ready(self._summary())
        elif file is not None:
            if file.lease != self.file.lease:
                log.warning("%s: lease has changed, and takes effect after a restart", file.path)
            self.file = self._unadopted = file
            self._tick_at = 0.0

    def _begin_shutdown(self) -> None:
        self._shutdown = Shutdown(self._executor, self._around.notifier, self.file.shutdown_timeout)
        self._tick_at = 0.0

    def _use_ticker(self) -> None:
        if self._is_all_done():
            if self._shutdown is None:
                self._begin_shutdown()
            self._job_log.flush()
            self._is_leaving = True
            self._ticker.start(self._leave)
        elif monotonic() >= self._next_tick():
            self._start_tick()

    def _is_all_done(self) -> bool:
        if self._executor.held or self._has_unrecorded_outcomes() or self._failing_since is not None:
            return False
        if self._shutdown:
            return True
        if not self._around.burst or self._orders is None or self._pulse.woken:
            return False
        return not (self._orders.unfinished_business or self._orders.was_full)

    def _has_unrecorded_outcomes(self) -> bool:
        deferred = self._orders and self._orders.settled.deferred
        return bool(
            self._executor.has_news or self._unstarted or deferred or (self._report and self._report.outcomes)
        )

    def _next_tick(self) -> float:
        if self._failing_since is not None:
            return self._tick_at
        room = self._room()
        has_new_room = room.slots > 0 and self._orders is not None and self._orders.was_full
        if not (self._executor.has_news or self._pulse.woken or self._unstarted or has_new_room):
            return self._tick_at
        return min(self._tick_at, self._ticked_at + self._gathering_time(room))

    def _gathering_time(self, room: Room) -> float:
        """How long after one tick news may wait, so that more of it shares the next transaction."""
        if self._executor.has_urgent_news:
            return 0.0
        if self._executor.held > room.ahead + self._executor.workers:
            return _GATHERING_WITH_LINES
        is_crowded = self._orders is not None and self._orders.was_full and self._executor.held > 2 * CORES
        if is_crowded and not room.ahead:
            return _GATHERING_WHEN_CROWDED
        return min(self._tick_took, _GATHERING_WHEN_CROWDED) if self._are_about_to_end() else 0.0

    def _are_about_to_end(self) -> bool:
        """Brief jobs that each need a slot fall out of step unless awaited, and then cost a tick each."""
        orders = self._orders
        if not (orders and orders.attempts and orders.settled.succeeded and self._executor.held):
            return False
        started, ended = orders.attempts[-1].task, orders.settled.succeeded[-1]
        is_brief = (ended.finished_at - ended.started_at) / SECOND < self._tick_took / 4
        return is_brief and started.solo and started.launch.entrypoint == ended.attempt.task.launch.entrypoint

    def _room(self) -> Room:
        """A node that may be about to lose its lease takes nothing on."""
        return Room(0, 0) if self._pulse.is_lapsed else self._executor.room()

    def _start_tick(self) -> None:
        self._pulse.woken = self._is_leaving = False
        if self._report is None:
            self._report = self._executor.take()
            self._report.outcomes += self._unstarted
            self._unstarted = []
        report, file = self._report, self._unadopted
        room = None if self._shutdown else self._room()
        self._adopting, self._tick_began = file, monotonic()

        def tick(db: Database) -> Orders:
            if file is not None:
                self._node.adopt(file)
            return self._node.tick(db, report, room, self._pulse.steady_for)

        self._ticker.start(tick)

    def _leave(self, db: Database) -> Orders:
        self._node.leave(db)
        return Orders()

    def _obey(self, orders: Orders) -> None:
        executor = self._executor
        if self._adopting is not None:
            executor.workers = self._node.profile.workers
        if self._shutdown or self._pulse.is_lapsed:  # after a freeze they may be another node's by now
            self._unstarted += [Outcome(attempt, "released") for attempt in orders.attempts]
            orders.attempts = []
        elif orders.attempts:
            executor.submit(orders.attempts)
        for why in set(orders.stop.values()):
            executor.stop([job for job, reason in orders.stop.items() if reason == why], "cancelled", why)
        for checkpoint in self._report.checkpoints if self._report else ():
            executor.checkpoint_saved(checkpoint)
        for task in orders.probes:
            executor.probe(task)
        self._ticked_at = monotonic()
        self._tick_took = self._ticked_at - self._tick_began
        self._tick_at = self._ticked_at + orders.next_in
        self._announce(orders)
        self._report, self._orders, self._failing_since, self._last_error = None, orders, None, ""

    def _announce(self, orders: Orders) -> None:
        if self._orders is None:
            log.info("ready: %s", self._summary(), extra={"facts": {"event": "ready"}})
        elif self._adopting is not None:
            log.info(
                "reloaded %s: %s", self.file.path, self._summary(), extra={"facts": {"event": "reloaded"}}
            )
        elif self._failing_since is not None:
            log.info("the database answers again")
        if not self._shutdown and (self._orders is None or self._adopting or self._failing_since):
            self._around.notifier.ready(self._summary())
        if self._unadopted is self._adopting:
            self._unadopted = None
        else:
            self._tick_at = 0.0
        self._job_log.note(orders, self._ticked_at)

    def _summary(self) -> str:
        profile, jobs = self._node.profile, self.file.jobs.values()
        declared = f"{len(jobs)} jobs, {sum(job.timing is not None for job in jobs)} scheduled"
        return (
            f"{profile.workers} workers on {', '.join(profile.queues)}; "
            f"{declared if self.file.path else 'no jobs file'}; database {self._around.database}"
        )

    def _note_failure(self, error: Exception) -> None:
        now = monotonic()
        self._failing_since = self._failing_since or now
        self._tick_at = now + min(_LONGEST_RETRY_PAUSE, (now - self._failing_since) / 2 + 0.01)
        if isinstance(error, NewerDatabaseError):
            if not self._is_outdated:
                log.error("%s", error)
            self._is_outdated = True
        elif str(error) != self._last_error:
            self._last_error = str(error)
            is_bug = not isinstance(error, DatabaseError)
            log.error(
                "%s; running jobs go on, and this is retried", error, exc_info=error if is_bug else None
            )
            self._around.notifier.status(f"waiting for the database: {error}")

    def _reason_to_give_up(self) -> Ending | None:
        if self._is_outdated and not self._executor.held:
            return Ending.OUTDATED
        failing_for = monotonic() - (self._failing_since or monotonic())
        if self._around.burst and failing_for > _BURST_GIVES_UP_AFTER and not self._executor.held:
            return Ending.UNRECORDED
        if self._shutdown and self._shutdown.is_out_of_time(has_outcomes=self._has_unrecorded_outcomes()):
            return Ending.UNRECORDED if self._has_unrecorded_outcomes() else Ending.CLEAN
        return None

    def _cut_off_at(self) -> float:
        return self._pulse.last_beat + _CUT_OFF_AFTER * self._node.profile.lease

    def _guard_lease(self) -> None:
        """Another node may soon hand out the slots that these jobs hold."""
        if not self._around.may_be_cut_off or monotonic() < self._cut_off_at():
            return
        if exclusive := [attempt.job for attempt in self._executor.running if attempt.task.exclusive]:
            why = "its node lost touch with the database, and could not keep its max_concurrent slot"
            self._executor.stop(exclusive, "interrupted", why, self._node.profile.lease / 10)

    def _next_timer(self) -> float:
        timers = [self._around.notifier.due_at, self._job_log.due_at]
        timers.append(self._shutdown.due_at if self._shutdown else self._around.reloader.due_at)
        if not self._ticker.is_busy:
            timers.append(self._next_tick())
        if self._executor.held and self._around.may_be_cut_off:
            timers.append(max(self._cut_off_at(), monotonic() + 0.05))
        return min(*timers, monotonic() + 3600)
