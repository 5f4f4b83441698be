"""One attempt outside any daemon, set up by the code that a daemon uses. The database is never opened."""

import time
from collections.abc import Callable

from nexjob_cli.config import Location
from nexjob_cli.config.files import working_folder
from nexjob_cli.daemon.reach import reach
from nexjob_cli.daemon.reloader import load_to_run
from nexjob_cli.execution.foreground import run_foreground
from nexjob_cli.model.attempt import Outcome
from nexjob_cli.model.catalog import Catalog, FileSource
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.new_job import NewJob
from nexjob_cli.model.plan import Plan
from nexjob_cli.model.stencils import Occasion
from nexjob_cli.model.times import micros
from nexjob_cli.node.routes import Routes


def rehearse(location: Location, job: NewJob, python: str | None, write: Callable[[bytes], None]) -> Outcome:
    """Runs the job alone, without its workflow, and whatever its queue, window and limits would say."""
    file = load_to_run(location.config, python)
    catalog = Catalog([FileSource(file.app, file.jobs)], file.app.name)
    occasion = Occasion(micros(time.time()), working_folder(), file.app.timezone)
    [[draft]] = Plan([job._replace(only=True)], catalog, occasion).chunks()
    stencil, routes = draft.stencil, Routes(file)
    route = routes.of(0, stencil.lane)
    if route.refusal:
        raise InputError(f"a daemon would not run this: {route.refusal}")
    task = routes.task(route, 0, stencil.policy)
    if route.is_one_of_a_kind:
        task = routes.own_task(task, stencil.details or "")
    with reach(location) as variables:
        return run_foreground(task, draft.input, details=stencil.details, reach=variables, write=write)
