"""Each system at its best. Scenarios vary them with `dataclasses.replace`."""

from dataclasses import dataclass, replace

from tests.benchmarks.environments import Environment, NpmEnvironment, OwnEnvironment, PipEnvironment
from tests.benchmarks.stores import Store


@dataclass(frozen=True)
class System:
    """`program` takes the command line in programs/driver.py; `daemon` runs jobs until it is killed."""

    name: str
    environment: Environment
    store: Store
    program: str
    daemon: str
    workers: int = 2
    processes: int = 1
    note: str = ""
    # A peer's job counts once it has run; nexjob's only once it is recorded too.
    must_confirm: bool = False
    # A peer gets planner statistics before a drain; nexjob has to do without.
    gets_statistics: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} ({self.note})" if self.note else self.name


OWN = OwnEnvironment()

NEXJOB_SQLITE = System(
    "nexjob",
    OWN,
    Store.SQLITE,
    program="python nexjob_app.py",
    daemon="nexjob daemon --workers {workers}",
    must_confirm=True,
)
NEXJOB_POSTGRES = replace(NEXJOB_SQLITE, store=Store.POSTGRES)

HUEY = System(
    "huey",
    PipEnvironment("huey", "3.6.1"),
    Store.SQLITE,
    program="python huey_app.py",
    daemon="huey_consumer huey_app.huey --workers {workers} --worker-type process --no-periodic --quiet",
)
HUEY_FAST_POLL = replace(HUEY, daemon=f"{HUEY.daemon} --delay 0.01 --backoff 1", note="10 ms poll")

PGQUEUER = System(
    "pgqueuer",
    PipEnvironment("pgqueuer", "1.6.0", "asyncpg", "uvloop"),
    Store.POSTGRES,
    program="python pgqueuer_app.py",
    daemon="python pgqueuer_app.py serve {workers} 1000",
    gets_statistics=True,
)

GRAPHILE_WORKER = System(
    "graphile-worker",
    NpmEnvironment("graphile-worker", "0.17.3"),
    Store.POSTGRES,
    program="node graphile_app.cjs",
    daemon="node graphile_app.cjs serve {workers}",
    workers=1,
    gets_statistics=True,
)
GRAPHILE_WORKER_BATCHED = replace(
    GRAPHILE_WORKER, daemon=f"{GRAPHILE_WORKER.daemon} 500", workers=24, processes=2, note="batched"
)

RQ = System(
    "rq",
    PipEnvironment("rq", "3.1.0"),
    Store.REDIS,
    program="python rq_app.py",
    daemon="python rq_app.py serve {workers}",
    workers=8,
)

DBOS = System(
    "dbos",
    PipEnvironment("dbos", "3.9.0"),
    Store.POSTGRES,
    program="python dbos_app.py",
    daemon="python dbos_app.py serve",
)
# A recovered job goes back through its queue, which is polled every second by default.
DBOS_FAST_POLL = replace(DBOS, daemon=f"{DBOS.daemon} 0.01", note="10 ms poll")

XARGS = System(
    "xargs",
    OWN,
    Store.NONE,
    program="python xargs_app.py",
    daemon="xargs --arg-file commands --null -n1 -P{workers} /bin/sh -c",
)

TYPER = System("typer", OWN, Store.NONE, program="python typer_app.py", daemon="", note="does nothing")
