"""Enqueues failure handlers and alerts, in the transaction that ends the job that they are about."""

import socket
from collections.abc import Sequence
from typing import NamedTuple

from nexjob_cli.model import alerts
from nexjob_cli.model.catalog import Catalog
from nexjob_cli.model.codec import compact
from nexjob_cli.model.draft import Draft, Stencil
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.job import Job
from nexjob_cli.model.lane import Lane
from nexjob_cli.model.new_job import NewJob
from nexjob_cli.model.plan import Plan
from nexjob_cli.model.policy import Policy
from nexjob_cli.model.stencils import Occasion
from nexjob_cli.store import jobs, output
from nexjob_cli.store.database import Database, in_parts
from nexjob_cli.store.declarations import Published
from nexjob_cli.store.insertion import Insertion
from nexjob_cli.store.lanes import lanes_by_id, policies_by_id

_MOST_MAILED = 256 * 1024


def is_watched(policy: Policy) -> bool:
    """Whether even a success needs following up."""
    return bool(policy.notify or policy.ping)


class _Ended(NamedTuple):
    job: int
    lane: Lane
    policy: Policy


def follow(db: Database, ended: Sequence[int]) -> None:
    published = Published(db.rows)
    for part in in_parts(ended, 500):
        if not (notable := _notable(db, published, part)):
            continue
        loaded = {job.id: job for job in jobs.load(db, [each.job for each in notable])}
        drafts = []
        for job_id, lane, policy in notable:
            job = loaded[job_id]
            if policy.on_failure and job.state in ("failed", "skipped"):
                drafts += _handler(db, published, policy.on_failure, job)
            if is_watched(policy):
                drafts += _alerts(db, lane, policy, job)
        if drafts:
            Insertion(db).add(drafts)


def _notable(db: Database, published: Published, ended: Sequence[int]) -> list[_Ended]:
    """Those with a handler or alerts. Of successes in a row that nobody asked to hear of, only the first."""
    rows = db.rows(
        """
        SELECT j.id, j.lane, j.policy, j.command, e.state FROM job j CROSS JOIN ended e
        WHERE j.id IN ? AND e.job = j.id ORDER BY j.id
        """,
        ended,
    )
    policies = policies_by_id(db, [row[2] for row in rows])
    lanes = lanes_by_id(db, [row[1] for row in rows])
    followed = {
        (lane, policy): _readdressed(policies[policy], lanes[lane], published)
        for lane, policy in {row[1:3] for row in rows}
        if policies[policy].on_failure or is_watched(policies[policy])
    }
    notable = []
    without_streak: set[tuple[int, str | None]] = set()
    for job, lane, policy_id, command, state in rows:
        if (policy := followed.get((lane, policy_id))) is None:
            continue
        if state != "succeeded":
            without_streak.clear()
        elif (lane, command) in without_streak and not alerts.tells_of_success(policy):
            continue
        elif policy.notify:
            without_streak.add((lane, command))
        notable.append(_Ended(job, lanes[lane], policy))
    return notable


def _handler(db: Database, published: Published, target: str, failed: Job) -> list[Draft]:
    catalog = Catalog([published], failed.app)
    occasion = Occasion(db.now(), context=failed.context, handler=True)
    try:
        drafts = [draft for chunk in Plan([NewJob(target)], catalog, occasion).chunks() for draft in chunk]
    except InputError:
        drafts = [Draft(Stencil(catalog.lane_for_unresolved(target), Policy()))]
    for draft in drafts:
        draft.input = compact(failed.to_json())
    return drafts


def _readdressed(policy: Policy, lane: Lane, published: Published) -> Policy:
    """The destinations that were stamped on the job may have been replaced in the file since."""
    if not is_watched(policy) or (app := published.apps().get(lane.app)) is None:
        return policy
    if lane.kind == "declared":
        found = (each.job.policy for each in published.matching(lane.name) if each.app.name == lane.app)
        present = next(found, policy)
    else:
        present = app.defaults_for(lane.kind).policy
    return policy._replace(notify=present.notify or policy.notify, ping=present.ping or policy.ping)


def _alerts(db: Database, lane: Lane, policy: Policy, job: Job) -> list[Draft]:
    attempts = jobs.attempts_of(db, job.id)
    last = attempts[-1] if attempts else None
    most = _MOST_MAILED if "output" in policy.notify_on else alerts.OUTPUT_TAIL
    printed = output.tail(db, job.id, last.number, most).decode(errors="replace") if last else ""
    failures = _count_streak(db, job, policy.notify_after) if policy.notify else 0
    host = last.node.rpartition(":")[0] if last and last.node else socket.gethostname()
    return alerts.alerts_for(lane, policy, alerts.Ending(job, last, printed, failures), host)


def _count_streak(db: Database, job: Job, notify_after: int) -> int:
    """How many failures in a row came before this job. Repeated skips are a whole streak in themselves."""
    key = (job.app, job.name[:200])
    before: int = db.value(
        """
        INSERT INTO streak (app, name, failures) VALUES (?, ?, 0)
        ON CONFLICT (app, name) DO UPDATE SET failures = streak.failures RETURNING failures
        """,
        *key,
    )
    if job.state == "skipped":
        before = max(before, notify_after - 1)
    if job.state == "succeeded":
        db.execute("DELETE FROM streak WHERE app = ? AND name = ?", *key)
    else:
        db.execute("UPDATE streak SET failures = ? WHERE app = ? AND name = ?", before + 1, *key)
    return before
