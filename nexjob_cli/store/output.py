"""What attempts printed, kept as chunks of bytes."""

from collections.abc import Sequence

from nexjob_cli.model.attempt import Chunk
from nexjob_cli.store.database import Database


def append(db: Database, chunks: Sequence[Chunk], *, maybe_written: bool) -> None:
    """`maybe_written` says that an earlier try's commit may have gone through."""
    rows = [(chunk.attempt.job, chunk.attempt.number, chunk.offset, chunk.data) for chunk in chunks]
    stale = [(chunk.attempt.job, chunk.attempt.number, *chunk.drop) for chunk in chunks if chunk.drop]
    if maybe_written:
        stale += [(job, attempt, start, start + 1) for job, attempt, start, _ in rows]
    for span in stale:
        db.execute("DELETE FROM output WHERE job = ? AND attempt = ? AND start >= ? AND start < ?", *span)
    db.insert("output", ("job", "attempt", "start", "data"), rows)


def discard(db: Database, attempts: Sequence[tuple[int, int]]) -> None:
    printed = set(db.ids("SELECT job FROM output WHERE job IN ?", [job for job, _ in attempts]))
    for job, attempt in attempts:
        if job in printed:
            db.execute("DELETE FROM output WHERE job = ? AND attempt = ?", job, attempt)


def read(db: Database, job: int, attempt: int, offset: int, chunks: int = 64) -> tuple[bytes, int]:
    """Output from `offset` on, with a mark for what was left out, and the offset to go on from."""
    parts = []
    for start, data in db.rows(
        "SELECT start, data FROM output WHERE job = ? AND attempt = ? AND start >= ? ORDER BY start LIMIT ?",
        job,
        attempt,
        offset,
        chunks,
    ):
        if start > offset:
            parts.append(f"\n[nexjob: {start - offset:,} bytes of output left out]\n".encode())
        parts.append(data)
        offset = start + len(data)
    return b"".join(parts), offset


def tail(db: Database, job: int, attempt: int, size: int) -> bytes:
    kept, offset = b"", 0
    while True:
        data, offset = read(db, job, attempt, offset)
        if not data:
            return kept if len(kept) <= size else b"[...]" + kept[-size:]
        kept = (kept + data)[-size - 1 :]
