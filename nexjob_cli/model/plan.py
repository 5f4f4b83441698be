"""Turns the jobs that a caller asks for into drafts, with every parent ahead of its children."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import length_hint
from typing import Any, NamedTuple

from nexjob_cli.model import checks
from nexjob_cli.model.catalog import Catalog, Declared
from nexjob_cli.model.draft import Draft, Stencil
from nexjob_cli.model.errors import InputError, RecordError
from nexjob_cli.model.hints import did_you_mean
from nexjob_cli.model.new_job import NewJob
from nexjob_cli.model.stencils import Occasion, stencil_for
from nexjob_cli.model.workflow import steps_of
from nexjob_cli.runner.values import entrypoint_of

_CHUNK_JOBS = 5000
_CHUNK_BYTES = 8 << 20
_OPTIONS = slice(2, NewJob._fields.index("after"))
# Options that describe the named job itself, and so do not spread to the other steps of its workflow.
_OWN_OPTIONS: dict[str, Any] = dict.fromkeys(
    ("queue", "retries", "timeout", "key", "unique_for", "input_version", "isolate")
)


class _Step(NamedTuple):
    stencil: Stencil
    input: str | None  # the declared one
    parents: tuple[int, ...] = ()  # places among the steps


class _Recipe(NamedTuple):
    steps: list[_Step]
    named: int  # the place of the job that was asked for

    @property
    def is_timeless(self) -> bool:
        """Whether it would come out the same at another time, and in another folder."""
        stencils = [step.stencil for step in self.steps]
        return all(s.run_at is None and s.deadline is None and s.lane.kind != "command" for s in stencils)


@dataclass(slots=True)
class _Request:
    index: int
    recipe: _Recipe
    input: str | None
    ref: str | None
    after_ids: tuple[int, ...]
    after_refs: tuple[str, ...]
    missing: int = 0


class Plan:
    """One enqueue. Iterate `chunks()` once; then `requested` picks out the jobs that were asked for."""

    def __init__(
        self, jobs: Iterable[NewJob], catalog: Catalog, occasion: Occasion, *, keep: bool = False
    ) -> None:
        """With `keep`, what it works out about each kind of job is left in the catalog, for the next plan."""
        self.asked = 0
        self.size = 0
        self._jobs = jobs
        self._catalog = catalog
        self._occasion = occasion
        self._recipes: dict[object, _Recipe] = {}
        self._kept: dict[object, _Recipe] = catalog.kept if keep and not occasion.context else {}
        self._positions = array("I")  # of the jobs asked for; empty while those are all that there is
        self._targets: dict[tuple[Any, str | None], Declared] = {}
        self._refs: dict[str, int | None] = {}  # None while it waits for a ref further on
        self._held_back: dict[str, list[_Request]] = {}
        self._chunk: list[Draft] = []

    def chunks(self, numbered: bool = False) -> Iterator[list[Draft]]:
        checks.batch_size(length_hint(self._jobs))
        weight = 0
        for index, job in enumerate(self._jobs):
            try:
                weight += self._add(index, job)
            except InputError as error:
                raise (RecordError(index, str(error)) if numbered else error) from None
            if len(self._chunk) >= _CHUNK_JOBS or weight > _CHUNK_BYTES or index == checks.MAX_BATCH:
                checks.batch_size(max(self.size, index + 1))
                if self._chunk:  # or all of them wait for a ref further on
                    yield self._chunk
                self._chunk, weight = [], 0
        checks.batch_size(self.size)
        if self._held_back:
            self._refuse_unresolved()
        if self._chunk:
            yield self._chunk

    def requested(self, of_drafts: Sequence[int]) -> Sequence[int]:
        """Given a number for each draft, those of the jobs that were asked for, in that order."""
        return array("q", map(of_drafts.__getitem__, self._positions)) if self._positions else of_drafts

    @property
    def first_position(self) -> int:
        return self.requested(range(self.size))[0]

    def _add(self, index: int, job: NewJob) -> int:
        if not isinstance(job, NewJob):
            raise InputError(f"expected a NewJob, but got a {type(job).__name__}")
        recipe = self._recipe(job)
        input = None if job.input is None else checks.input_json(job.input)
        self.asked += 1
        if job.after is None and job.ref is None and len(recipe.steps) == 1:
            step = recipe.steps[0]
            self._chunk.append(Draft(step.stencil, input or step.input))
            if self._positions:
                self._positions.append(self.size)
            self.size += 1
        else:
            self._positions.extend(range(len(self._positions), self.asked))
            self._link(_Request(index, recipe, input, self._reserve(job.ref), *_split_after(job.after)))
        return len(input) if input else 0

    def _recipe(self, job: NewJob) -> _Recipe:
        signature: Any = (job.target, job[_OPTIONS])
        try:
            known = self._recipes.get(signature)
        except TypeError:  # a list or a dict among the options
            if (signature := _frozen(*signature)) is None:
                return self._make_recipe(job)
            known = self._recipes.get(signature)
        if known is None:
            exact = (signature, *map(type, signature[1]))  # True equals 1, but is no priority
            if (known := self._kept.get(exact)) is None:
                known = self._make_recipe(job)
                if known.is_timeless:
                    _remember(self._kept, exact, known)
            _remember(self._recipes, signature, known)
        return known

    def _make_recipe(self, job: NewJob) -> _Recipe:
        app, named = self._resolve(job)
        if checks.flag("only", job.only) & checks.flag("downstream", job.downstream):
            raise InputError("give only or downstream, not both")
        if job.only or not (named.depends_on or named.dependents):
            return _Recipe([_Step(stencil_for(job, app, named, self._occasion), named.input)], 0)
        declared = steps_of(named, lambda name: self._catalog.step(app, name), downstream=job.downstream)
        places = {step.name: place for place, step in enumerate(declared)}
        steps = []
        for step in declared:
            parents = tuple(places[name] for name in step.depends_on if name in places)
            options = job if step is named else job._replace(**_OWN_OPTIONS)
            # `after` and `when` hold back the first steps. The rest follow their declared parents.
            options = options._replace(when=None if parents else job.when or "success")
            steps.append(_Step(stencil_for(options, app, step, self._occasion), step.input, parents))
        return _Recipe(steps, places[named.name])

    def _resolve(self, job: NewJob) -> Declared:
        if (job.target is not None) + (job.shell is not None) + (job.exec is not None) != 1:
            raise InputError("give exactly one of a target, shell and exec")
        queue = None if job.queue is None else checks.text("queue", job.queue, checks.MAX_NAME)
        if job.target is None:
            app = self._catalog.owner(queue)
            return Declared(app, app.command_defaults)
        target = target_name(job.target)
        if (target, queue) not in self._targets:
            self._targets[target, queue] = self._catalog.find(target, queue)
        return self._targets[target, queue]

    def _reserve(self, ref: str | None) -> str | None:
        if ref is not None:
            if checks.text("ref", ref) in self._refs:
                raise InputError(f"the ref {ref!r} is used twice")
            self._refs[ref] = None
        return ref

    def _link(self, request: _Request) -> None:
        for ref in request.after_refs:
            if self._refs.get(ref) is None:
                request.missing += 1
                self._held_back.setdefault(ref, []).append(request)
        ready = [] if request.missing else [request]
        for each in ready:
            self._emit(each)
            if each.ref is not None:
                self._refs[each.ref] = self._positions[each.index]
                for waiting in self._held_back.pop(each.ref, ()):
                    waiting.missing -= 1
                    if not waiting.missing:
                        ready.append(waiting)

    def _emit(self, request: _Request) -> None:
        first = self.size
        after = tuple(place for ref in request.after_refs if (place := self._refs[ref]) is not None)
        drafts = []
        for place, step in enumerate(request.recipe.steps):
            earlier = [place - at for at in step.parents] or [first + place - at for at in after]
            stored = () if step.parents else request.after_ids
            drafts.append(Draft(step.stencil, request.input or step.input, stored, tuple(earlier)))
        named = drafts[request.recipe.named]
        for draft in drafts:
            draft.step_of = None if draft is named else named
        self._positions[request.index] = first + request.recipe.named
        self._chunk += drafts
        self.size += len(drafts)

    def _refuse_unresolved(self) -> None:
        for ref, waiting in self._held_back.items():
            if ref not in self._refs:
                hint = did_you_mean(ref, self._refs)
                raise RecordError(waiting[0].index, f"no job here has the ref {ref!r}{hint}")
        raise InputError(f"these refs wait for each other: {', '.join(sorted(self._held_back)[:10])}")


def _remember(recipes: dict[object, _Recipe], signature: object, recipe: _Recipe) -> None:
    if len(recipes) >= _CHUNK_JOBS:
        recipes.clear()
    recipes[signature] = recipe


def _frozen(target: object, options: Iterable[Any]) -> object:
    """A signature that later changes to the caller's lists and dicts leave alone, if there is one."""
    frozen = [
        tuple(each) if type(each) is list else (dict, *each.items()) if type(each) is dict else each
        for each in options
    ]
    try:
        hash(signature := (target, tuple(frozen)))
    except TypeError:
        return None
    return signature


def target_name(target: object) -> str:
    if callable(target):
        try:
            target = entrypoint_of(target)
        except (TypeError, ValueError) as error:
            raise InputError(str(error)) from None
    return checks.text("the target", target, checks.MAX_NAME)


def _split_after(after: object) -> tuple[tuple[int, ...], tuple[str, ...]]:
    given = checks.several(after)
    ids = [checks.integer("a job id", each, 1, checks.MAX_ID) for each in given if not isinstance(each, str)]
    return tuple(dict.fromkeys(ids)), tuple(dict.fromkeys(each for each in given if isinstance(each, str)))
