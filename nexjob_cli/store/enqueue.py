"""Enqueues a graph of drafts."""

from collections.abc import Iterable, Sequence

from nexjob_cli.model.draft import Draft
from nexjob_cli.store.database import Database
from nexjob_cli.store.insertion import Insertion
from nexjob_cli.store.transitions import advance


def enqueue(db: Database, chunks: Iterable[Sequence[Draft]], *, one_batch: bool = False) -> Sequence[int]:
    """The id of each draft, in order."""
    insertion = Insertion(db, one_batch=one_batch)
    for chunk in chunks:
        insertion.add(chunk)
    if insertion.undecided:
        advance(db, insertion.undecided)
    return insertion.ids
