"""The part of the Python API for screens that refresh: no call's cost grows with the number of jobs."""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from graphlib import TopologicalSorter
from typing import Unpack

from nexjob_cli.client import reasons
from nexjob_cli.client.filters import Filters, job_id, selection_of
from nexjob_cli.client.scene import Scene
from nexjob_cli.client.setting import Setting
from nexjob_cli.model.job import Selection
from nexjob_cli.model.sights import FailureGroup, Failures, Glance, Graph, Step
from nexjob_cli.model.times import to_datetime
from nexjob_cli.store import batches, search, sights
from nexjob_cli.store.database import Database

_MOST_PARENTS = 20
_MOST_STEPS = 40
_WIDEST_FAN = 12
# Words with a digit in them are ids, addresses and times, but for exit codes and HTTP statuses.
_PARTICULARS = re.compile(r"(?<![\w-])(?<!code )(?<!HTTP )(?<!status )[^\W\d]*\d[\w-]*")


class BrowsingMethods:
    _setting: Setting

    def glance(
        self, *, limit: int = 50, before: int | None = None, **filters: Unpack[Filters]
    ) -> list[Glance]:
        """As `list`, but with at most 20 parents for each job, and with what each was requeued as."""
        selection = selection_of(filters, self._setting)
        with self._setting.pool.reading() as db:
            ids = search.newest(db, selection, limit, before and job_id(before))
            found = reasons.load_explained(Scene(db, self._setting), ids, _MOST_PARENTS)
            wide = {job.id: job for job in found if len(job.parents) == _MOST_PARENTS}
            for job, count in sights.unfinished_parents(db, list(wide)).items() if wide else ():
                wide[job].reason = f"{count:,} of its parents {'is' if count == 1 else 'are'} unfinished"
            copies = sights.copies(db, ids)
        return [Glance(job, copies.get(job.id)) for job in found]

    def failures(
        self, queues: Collection[str] = (), *, limit: int = 200, before: int | None = None
    ) -> Failures:
        """Of the latest `limit` failed jobs, those not yet requeued, grouped by name and error."""
        selection = Selection(states=("failed",), queues=tuple(queues))
        with self._setting.pool.reading() as db:
            ids = search.newest(db, selection, limit, before and job_id(before))
            failed = sorted(sights.errors(db, ids), reverse=True)
        groups: dict[tuple[str, str, str], FailureGroup] = {}
        for job, name, queue, error, finished_at in failed:
            at = to_datetime(finished_at)
            group = groups.setdefault(
                (name, queue, _kind_of(error)), FailureGroup(name, queue, error, at, at)
            )
            group.ids.append(job)
            group.first_at, group.last_at = min(group.first_at, at), max(group.last_at, at)
        largest_first = sorted(groups.values(), key=lambda group: -len(group.ids))
        return Failures(largest_first, ids[-1] if len(ids) == limit else None)

    def graph(self, id: int, queues: Collection[str] = ()) -> Graph:
        """The job's batch, parents and children. With no batch or a large one, the jobs nearest to it."""
        with self._setting.pool.reading() as db:
            batch = batches.of_job(db, job_id(id))
            mates = [] if batch is None else batches.some_jobs(db, batch, _MOST_STEPS + 1)
            if not 1 < len(mates) <= _MOST_STEPS:
                return _explore(db, [id], queues, roams=True)
            parents, children = sights.links(db, [id], _WIDEST_FAN)[id]
            return _explore(db, list(dict.fromkeys([id, *mates, *parents, *children])), queues, roams=False)


@lru_cache(maxsize=1024)
def _kind_of(error: str) -> str:
    return _PARTICULARS.sub("#", error.partition("\n")[0])


def _explore(db: Database, frontier: Sequence[int], queues: Collection[str], *, roams: bool) -> Graph:
    steps: dict[int, Step] = {}
    edges: set[tuple[int, int]] = set()
    seen, complete = set(frontier), True
    while frontier:
        labels = sorted(sights.labels(db, frontier), key=lambda label: frontier.index(label.job))
        room = _MOST_STEPS - len(steps)
        shown = [label for label in labels if not queues or label.queue in queues][:room]
        complete &= len(shown) == len(labels)
        links = sights.links(db, [label.job for label in shown], _WIDEST_FAN + 1)
        for job, name, _, state in shown:
            steps[job] = Step(job, name, state, [])
            parents, children = links[job]
            complete &= max(len(parents), len(children)) <= _WIDEST_FAN
            edges.update((parent, job) for parent in parents[:_WIDEST_FAN])
            edges.update((job, child) for child in children[:_WIDEST_FAN])
        frontier = sorted({job for edge in edges for job in edge} - seen) if roams else []
        seen.update(frontier)
    for parent, child in sorted(edges):
        if parent in steps and child in steps:
            steps[child].parents.append(parent)
    order = TopologicalSorter({job: steps[job].parents for job in sorted(steps)}).static_order()
    return Graph([steps[job] for job in order], complete)
