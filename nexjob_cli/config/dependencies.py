"""Links declared jobs to their dependents, and refuses graphs that cannot run as written."""

from collections import defaultdict
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from nexjob_cli.config.findings import Place
from nexjob_cli.config.rules import require_known
from nexjob_cli.model.declaration import Declaration
from nexjob_cli.model.workflow import steps_of

_MOST_REPORTED = 20  # of each kind: every further one costs another pass over the graph


def linked(declared: Mapping[str, Declaration], places: Mapping[str, Place]) -> dict[str, Declaration]:
    parents = {
        name: [
            each for each in job.depends_on if require_known("job", each, places, places[name] / "depends_on")
        ]
        for name, job in declared.items()
        if job.depends_on
    }
    acyclic = _break_cycles(parents, places)
    dependents = defaultdict(list)
    jobs = dict(declared)
    for name, names in parents.items():
        jobs[name] = jobs[name]._replace(depends_on=tuple(names))
        for parent in names if jobs[name].timing is None else ():
            dependents[parent].append(name)
    for name, names in dependents.items():
        jobs[name] = jobs[name]._replace(dependents=tuple(names))
    if acyclic:
        _check_started_once(jobs, places)
    return jobs


def _break_cycles(parents: dict[str, list[str]], places: Mapping[str, Place]) -> bool:
    """Reports each cycle and cuts it, so that the next can be found. True once none is left."""
    for _ in range(_MOST_REPORTED):
        try:
            TopologicalSorter(parents).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            shown = cycle if len(cycle) <= 12 else [*cycle[:10], "...", cycle[-1]]
            (places[cycle[0]] / "depends_on").error(f"a cycle: {' -> '.join(shown)}; remove one of its links")
            parents[cycle[0]].remove(cycle[1])
        else:
            return True
    return False


def _check_started_once(jobs: Mapping[str, Declaration], places: Mapping[str, Place]) -> None:
    started_by: dict[str, str] = {}
    reported = 0
    for name, job in jobs.items():
        if not (job.timing and job.timing.enabled) or reported == _MOST_REPORTED:
            continue
        steps = (
            steps_of(job, jobs.__getitem__, downstream=False) if job.depends_on or job.dependents else [job]
        )
        shared = [step.name for step in steps if started_by.setdefault(step.name, name) != name]
        if shared:
            reported += 1
            places[shared[-1]].error(
                f"the schedules of {started_by[shared[-1]]!r} and {name!r} would both start it; "
                "schedule only the last job instead, which starts all that it depends on"
            )
