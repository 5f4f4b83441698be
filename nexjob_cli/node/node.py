"""The tick: one transaction that records what has happened and claims what comes next."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from nexjob_cli.model.attempt import Attempt, Outcome, Report, Room, Task
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.member import Profile
from nexjob_cli.model.times import SECOND
from nexjob_cli.node import membership, recovery, scheduling
from nexjob_cli.node.claiming import Claimed, Claimer
from nexjob_cli.node.recording import record
from nexjob_cli.node.sweeping import Sweeper
from nexjob_cli.store import agenda, claims, nodes, publishing, queues, schedules
from nexjob_cli.store.database import Database
from nexjob_cli.store.migrations import stored_version
from nexjob_cli.store.settle import GENERATIONS, Settled
from nexjob_cli.store.transitions import advance, due_to_advance

_ADVANCED_AT_A_TIME = 5000
_WHEN_HELD_UP = 0.05  # seconds before trying again what another transaction was holding


@dataclass(slots=True)
class Orders:
    """What a committed tick asks of the executor, and what it did."""

    attempts: list[Attempt] = field(default_factory=list)
    stop: dict[int, str] = field(default_factory=dict)  # why, by job
    probes: list[Task] = field(default_factory=list)
    settled: Settled = field(default_factory=Settled)
    recovered: recovery.Judged = field(default_factory=list)
    newly_refused: list[str] = field(default_factory=list)
    next_in: float = 0.0  # seconds until another tick has something to do, wake-ups aside
    due_at: int | None = None  # by the database's clock: when time alone next moves something on
    was_full: bool = False  # it ran out of free workers, so more may be waiting
    unfinished_business: bool = False  # something is due, or could not be recorded yet
    disowned: bool = False  # the other nodes gave this one up for dead


class Node:
    """One daemon start, as the database sees it. If a tick fails, call it again with the same report."""

    def __init__(
        self, file: JobsFile, token: str, *, queues: Sequence[str] = (), workers: int | None = None
    ) -> None:
        self.id = 0
        self._options = (token, queues, workers)
        self._lease = file.lease  # for life: the others may not hear of a change before they act on it
        self._ticks = 0
        self._confirmed_tick = 0
        self._deferred: list[Outcome] = []
        self._described: Profile | None = None
        self._warned: set[str] = set()
        self._last_tick_at: int | None = None
        self._watching_since = 0
        self._lookout = membership.Lookout()
        self.adopt(file)

    def adopt(self, file: JobsFile) -> None:
        """Run by this file from the next tick on."""
        self.file = file
        self._unpublished = publishing.public_part(file) if file.path else None
        digest = self._unpublished.digest if self._unpublished else None
        profile = membership.profile_for(file, *self._options)
        self.profile = profile._replace(digest=digest, lease=self._lease)
        self._claimer = Claimer(file)
        self._sweeper = Sweeper()

    def join(self, db: Database) -> None:
        self.id = membership.join(db, self.profile)
        self._watching_since = db.now()

    def tick(
        self, db: Database, report: Report, room: Room | None, steady_for: Callable[[], float] = lambda: 0.0
    ) -> Orders:
        """With no `room` the node is draining: it records, and starts nothing.

        `steady_for` tells for how many seconds it has been in touch with the database without a break.
        """
        is_repeat = self._ticks != self._confirmed_tick
        self._ticks += 1
        orders = Orders()
        with db.write():
            nodes.lock(db, self.id)
            due = agenda.read(db, self.id, self._firer)
            if not due.is_member:
                stored_version(db)  # raises if the cause is an upgrade
                return Orders(disowned=True)
            owed = self._deferred + report.outcomes
            report = replace(report, outcomes=self._reconcile(db, owed) if is_repeat else owed)
            # Before recording, which may have to wait for rows that a dead node still holds.
            if time.monotonic() >= self._lookout.due_at:
                orders.recovered = self._lookout.check(db, self.id, self.profile, steady_for)
            orders.settled = record(db, self.id, self.profile.label, report, is_repeat=is_repeat)
            if due.any_stopping:
                orders.stop = claims.told_to_stop(db, self.id)
            due = self._do_chores(db, due, orders, room is not None)
            claimed = self._claim(db, report, due, room, orders)
            profile = self._describe(db, room is None)
            self._plan_next(db, due, claimed, orders, room is not None)
        self._confirmed_tick, self._deferred = self._ticks, orders.settled.deferred
        self._described, self._unpublished = profile, None
        orders.newly_refused = sorted(set(self._claimer.refused.values()) - self._warned)
        self._warned.update(orders.newly_refused)
        return orders

    def leave(self, db: Database) -> None:
        """Call once every outcome is recorded."""
        with db.write():
            nodes.lock(db, self.id)
            stored_version(db)
            self._reconcile(db, [])
            if not claims.held_by(db, self.id):
                nodes.leave(db, self.id)

    @property
    def _firer(self) -> str:
        return schedules.fired_by(self.profile.app) if self.file.path else schedules.ANY_NODE

    def _reconcile(self, db: Database, owed: list[Outcome]) -> list[Outcome]:
        """Hand back what a commit whose reply was lost has claimed. Returns what is still to be recorded."""
        label = self.profile.label
        held_up = recovery.give_up(db, self.id, label, "released", after_claim=self._confirmed_tick).deferred
        self._watching_since = db.now()
        self._lookout.due_at = 0.0
        claimed_again = {outcome.attempt.job for outcome in held_up}  # so their earlier outcomes are in
        return held_up + [outcome for outcome in owed if outcome.attempt.job not in claimed_again]

    def _do_chores(self, db: Database, due: agenda.Agenda, orders: Orders, is_active: bool) -> agenda.Agenda:
        now = db.now()
        if self._unpublished:
            membership.publish(db, self.id, self.profile, self.file, self._unpublished)
        if self._last_tick_at is None or now < self._last_tick_at - SECOND or self._unpublished:
            scheduling.rewind(db)
            self._watching_since = min(self._watching_since, now)
            due = agenda.read(db, self.id, self._firer)
        self._last_tick_at = now
        has_woken = due.wake_at is not None and due.wake_at <= now
        if has_woken:
            advance(db, due_to_advance(db, now, _ADVANCED_AT_A_TIME), GENERATIONS)
        has_fired = is_active and due.schedule_at is not None and due.schedule_at <= now
        if has_fired:
            scheduling.fire_due(db, self._firer, self._watching_since)
        if is_active and time.monotonic() >= self._sweeper.due_at:
            self._sweeper.step(db, self.file)
        # Whatever is worth waking other nodes for may also have changed when this one is next needed.
        if has_woken or has_fired or db.wake_after_commit:
            due = agenda.read(db, self.id, self._firer)
            orders.stop = claims.told_to_stop(db, self.id) if due.any_stopping else {}
        return due

    def _claim(
        self, db: Database, report: Report, due: agenda.Agenda, room: Room | None, orders: Orders
    ) -> Claimed:
        self._claimer.learn([outcome for outcome, _ in orders.settled.others], report.probes, db.now())
        if room is None:
            return Claimed()
        paused = queues.paused(db) if due.any_paused else ()
        claimed = self._claimer.claim(db, self.id, self._ticks, self.profile, paused, room)
        orders.attempts, orders.probes, orders.was_full = claimed.attempts, claimed.probes, claimed.was_full
        if claimed.passed_over and self._lookout.has_company:
            db.wake_after_commit = True
        return claimed

    def _describe(self, db: Database, is_draining: bool) -> Profile:
        profile = self.profile._replace(draining=is_draining, refused=tuple(self._claimer.refused.items()))
        if profile != self._described or self._unpublished:
            nodes.describe(db, self.id, profile)
        return profile

    def _plan_next(
        self, db: Database, due: agenda.Agenda, claimed: Claimed, orders: Orders, is_active: bool
    ) -> None:
        now = db.now()
        times = [due.wake_at, due.schedule_at if is_active else None]
        orders.due_at = min((at for at in (*times, *claimed.look_at) if at is not None), default=None)
        overdue = [at for at in times if at is not None and at <= (self._last_tick_at or now)]
        waits = [
            (at - now) / SECOND for at in (*times, *claimed.look_at) if at is not None and at not in overdue
        ]
        if overdue or orders.settled.deferred:
            # If this tick changed something there is simply more to do. If not, someone is in the way.
            waits.append(0.0 if overdue and db.wake_after_commit else _WHEN_HELD_UP)
        orders.unfinished_business = bool(overdue or orders.settled.deferred or claimed.has_more)
        waits += [self._lookout.due_at - time.monotonic(), self.file.poll_interval]
        if is_active:
            waits.append(self._sweeper.due_at - time.monotonic())
            orders.unfinished_business |= self._sweeper.is_midway
        orders.next_in = max(0.0, min(waits))
