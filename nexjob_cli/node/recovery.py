"""Settles jobs that are recorded as running, but that nothing is running."""

from collections.abc import Collection, Sequence

from nexjob_cli.execution.leftovers import kill_leftovers
from nexjob_cli.model.attempt import Attempt, Outcome, OutcomeKind, Task
from nexjob_cli.model.decide import Verdict
from nexjob_cli.model.launch import Launch
from nexjob_cli.model.member import Member
from nexjob_cli.store import claims, nodes
from nexjob_cli.store.database import Database
from nexjob_cli.store.lanes import lanes_by_id, policies_by_id
from nexjob_cli.store.settle import Settled, settle

Judged = list[tuple[Outcome, Verdict]]


def dead_among(db: Database, others: Sequence[Member], now: int, steady_for: float) -> list[Member]:
    """A silent node is judged only by one that has itself been in touch for as long as its lease.

    Otherwise every node would find every other dead after a database restart or a suspend.
    """
    return [
        member
        for member in others
        if member.heartbeat_at == nodes.CONDEMNED
        or nodes.is_known_gone(db, member.profile)
        or (not member.has_lease(now) and steady_for >= member.profile.lease)
    ]


def recover(db: Database, member: Member) -> Judged | None:
    """Interrupt a dead node's jobs and remove it. None if it, or another node, got there first."""
    if not nodes.lock(db, member.id, wait=False):
        nodes.break_lock(db, member)
        return None
    if not nodes.lock_if_silent(db, member):
        return None
    if member.profile.machine == nodes.this_machine():
        kill_leftovers(member.profile.token)
    settled = give_up(
        db, member.id, member.profile.label, "interrupted", f"its node, {member.profile.label}, died"
    )
    db.forget_listener(member.profile.token)
    if claims.held_by(db, member.id):  # an open transaction is giving one a child: come back for it
        nodes.condemn(db, member.id)
    else:
        nodes.leave(db, member.id)
    return settled.others


def recover_orphans(db: Database, holders: Collection[int]) -> Judged:
    """Interrupt the jobs of nodes that are not even listed, as in a restored backup."""
    why = "it was running when the backup that this database was restored from was made"
    return [each for node in holders for each in give_up(db, node, "unknown", "interrupted", why).others]


def give_up(
    db: Database, node: int, label: str, kind: OutcomeKind, error: str | None = None, after_claim: int = -1
) -> Settled:
    """Settle what a node holds, or only what it claimed after a given tick."""
    rows = claims.held_by(db, node, after_claim)
    if not rows:
        return Settled()
    lanes = lanes_by_id(db, [row[2] for row in rows])
    policies = policies_by_id(db, [row[3] for row in rows])
    outcomes = []
    for job, number, lane, policy, claimed_at in rows:
        task = Task(
            lanes[lane].name, lanes[lane].queue, policies[policy], Launch("/"), lane, limited=True, rated=True
        )
        outcomes.append(Outcome(Attempt(job, number, task), kind, claimed_at - db.clock_offset, error=error))
    return settle(db, node, label, outcomes)
