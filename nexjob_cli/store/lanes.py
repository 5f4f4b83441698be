"""Lanes and policies: small rows that many jobs share, and that never change."""

import hashlib
from collections.abc import Collection, Mapping

from nexjob_cli.model.codec import decode, encode
from nexjob_cli.model.lane import Lane
from nexjob_cli.model.policy import Policy
from nexjob_cli.store import batches
from nexjob_cli.store.database import Database

_LANE_ROWS = "ROWS(app text, queue text, kind text, name text, version integer, solo integer, host text)"
_COLUMNS = ", ".join(Lane._fields)
_MOST_KNOWN_POLICIES = 20_000


def lane_ids(db: Database, lanes: Collection[Lane]) -> Mapping[Lane, int]:
    known = db.known["lane_id"]
    if unknown := set(lanes).difference(known):
        missing = sorted((*lane[:-2], int(lane.solo), lane.host) for lane in unknown)
        db.execute(
            f"""
            INSERT INTO lane ({_COLUMNS})
            SELECT * FROM {_LANE_ROWS} wanted WHERE true ON CONFLICT DO NOTHING
            """,
            missing,
        )
        found = db.rows(
            f"""
            SELECT l.id, w.*
            FROM {_LANE_ROWS} w CROSS JOIN lane l
            WHERE (l.name, l.queue, l.app, l.kind, l.version, l.solo, l.host)
                = (w.name, w.queue, w.app, w.kind, w.version, w.solo, w.host)
            """,
            missing,
        )
        known.update({_lane(*fields): lane_id for lane_id, *fields in found})
    return known


def lanes_by_id(db: Database, ids: Collection[int]) -> Mapping[int, Lane]:
    known = db.known["lane"]
    if missing := [each for each in set(ids) if each not in known]:
        found = db.rows(f"SELECT id, {_COLUMNS} FROM lane WHERE id IN ?", missing)
        known.update({lane_id: _lane(*fields) for lane_id, *fields in found})
    return known


def matching_lanes(
    db: Database,
    *,
    queues: Collection[str] = (),
    name: str | None = None,
    app: str | None = None,
    kind: str | None = None,
) -> list[int]:
    wanted = {"queue IN ?": list(queues) or None, "name = ?": name, "app = ?": app, "kind = ?": kind}
    given = {condition: value for condition, value in wanted.items() if value is not None}
    return db.ids(f"SELECT id FROM lane WHERE {' AND '.join(given) or 'true'}", *given.values())


def lanes_of_batch(db: Database, job: int) -> list[Lane]:
    """Of the job and all that was enqueued with it."""
    batch = batches.of_job(db, job)
    ids = db.ids("SELECT lane FROM job WHERE id = ?", job) if batch is None else batches.lanes(db, batch)
    lanes = lanes_by_id(db, ids)
    return [lanes[each] for each in sorted(ids)]


def policy_ids(db: Database, policies: Collection[Policy]) -> Mapping[Policy, int]:
    known = db.known["policy_id"]
    if len(known) > _MOST_KNOWN_POLICIES:
        known.clear()
    if unknown := set(policies).difference(known):
        bodies = {policy: encode(policy) for policy in unknown}
        missing = {hashlib.sha256(body.encode()).hexdigest()[:32]: policy for policy, body in bodies.items()}
        db.execute(
            """
            INSERT INTO policy (digest, body)
            SELECT * FROM ROWS(digest text, body text) wanted WHERE true ON CONFLICT DO NOTHING
            """,
            [(digest, bodies[missing[digest]]) for digest in sorted(missing)],
        )
        found = db.rows("SELECT id, digest FROM policy WHERE digest IN ?", list(missing))
        known.update({missing[digest]: policy_id for policy_id, digest in found})
    return known


def policies_by_id(db: Database, ids: Collection[int]) -> Mapping[int, Policy]:
    known = db.known["policy"]
    if len(known) > _MOST_KNOWN_POLICIES:
        known.clear()
    if missing := [each for each in set(ids) if each not in known]:
        found = db.rows("SELECT id, body FROM policy WHERE id IN ?", missing)
        known.update({policy_id: decode(Policy, body) for policy_id, body in found})
    return known


def _lane(*fields: object) -> Lane:
    return Lane._make((*fields[:-2], bool(fields[-2]), fields[-1]))
