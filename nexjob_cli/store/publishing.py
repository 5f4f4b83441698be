"""Publishes a node's jobs file, and merges the versions that live nodes run during a deploy."""

import hashlib
import json
from collections.abc import Collection
from typing import NamedTuple

from nexjob_cli.model.codec import compact, decode, encode
from nexjob_cli.model.declaration import App, JobsFile
from nexjob_cli.store import schedules
from nexjob_cli.store.database import Database, in_parts


class FileVersion(NamedTuple):
    app: str
    digest: str
    modified_at: int
    body: str


def public_part(file: JobsFile) -> FileVersion:
    jobs = {
        name: (job.entrypoint, encode(job), encode(job.timing) if job.timing else None)
        for name, job in file.jobs.items()
    }
    body = compact({"app": encode(file.app), "jobs": jobs})
    # Commands are never published, but nodes that run different ones do disagree.
    commands = compact([launch.command for launch in file.launches.values()])
    digest = hashlib.sha256(f"{body}{commands}".encode()).hexdigest()[:16]
    return FileVersion(file.app.name, digest, file.modified_at, body)


def lock(db: Database, app: str) -> None:
    """Take this before reading which nodes there are, and hold it through `merge`."""
    db.lock(f"app {app}")


def add(db: Database, version: FileVersion) -> None:
    db.execute(
        """
        INSERT INTO file_version (app, digest, modified_at, body, seen_at) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT (app, digest) DO UPDATE SET modified_at = excluded.modified_at, seen_at = excluded.seen_at
        WHERE excluded.modified_at > file_version.modified_at
        """,
        *version,
        db.now(),
    )


def merged_versions(db: Database) -> dict[str, list[str]]:
    """The digests behind each app's declarations, newest first."""
    return {app: json.loads(versions) for app, versions in db.rows("SELECT name, versions FROM app")}


def merge(db: Database, app: str, running: Collection[str]) -> None:
    """Declare every job that one of the `running` versions has, as the newest of them has it."""
    stored = db.rows("SELECT modified_at, seen_at, digest FROM file_version WHERE app = ?", app)
    digests = [digest for *_, digest in sorted(stored, reverse=True) if digest in running]
    if not digests or digests == merged_versions(db).get(app):
        return
    sql = "SELECT digest, body FROM file_version WHERE app = ? AND digest IN ?"
    bodies = {digest: json.loads(body) for digest, body in db.rows(sql, app, digests)}
    oldest_first = [bodies[digest] for digest in reversed(digests)]
    jobs = {name: job for body in oldest_first for name, job in body["jobs"].items()}
    apps = [decode(App, body["app"]) for body in oldest_first]
    settings = apps[-1]._replace(
        queues={name: queue for each in apps for name, queue in each.queues.items()},
        resources={name: resource for each in apps for name, resource in each.resources.items()},
    )
    db.execute(
        """
        INSERT INTO app (name, versions, body) VALUES (?, ?, ?)
        ON CONFLICT (name) DO UPDATE SET versions = excluded.versions, body = excluded.body
        """,
        app,
        compact(digests),
        encode(settings),
    )
    _replace_declarations(db, app, {name: (entrypoint, body) for name, (entrypoint, body, _) in jobs.items()})
    schedules.declare(db, app, {name: timing for name, (_, _, timing) in jobs.items() if timing})
    if unused := [digest for *_, digest in stored if digest not in running]:
        db.execute("DELETE FROM file_version WHERE app = ? AND digest IN ?", app, unused)
    db.wake_after_commit = True


def _replace_declarations(db: Database, app: str, wanted: dict[str, tuple[str | None, str]]) -> None:
    stored: dict[str, str] = dict(db.rows("SELECT name, body FROM declaration WHERE app = ?", app))
    stale = [name for name, body in stored.items() if name not in wanted or wanted[name][1] != body]
    for part in in_parts(stale):
        db.execute("DELETE FROM declaration WHERE name IN ? AND app = ?", part, app)
    fresh = [(name, *job) for name, job in wanted.items() if stored.get(name) != job[1]]
    db.insert("declaration", ("name", "entrypoint", "body"), fresh, {"app": app})
