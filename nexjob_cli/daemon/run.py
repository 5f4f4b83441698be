"""Sets a daemon up, and runs it until it is told to stop."""

import gc
import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from nexjob_cli import telemetry
from nexjob_cli.config import Location
from nexjob_cli.daemon import logs
from nexjob_cli.daemon.doorbell import Doorbell
from nexjob_cli.daemon.pulse import Pulse
from nexjob_cli.daemon.reach import reach
from nexjob_cli.daemon.reloader import Reloader, load_to_run
from nexjob_cli.daemon.signals import Signals
from nexjob_cli.daemon.supervisor import Ending, Supervisor, Surroundings
from nexjob_cli.daemon.systemd import Notifier
from nexjob_cli.daemon.ticker import Ticker
from nexjob_cli.execution.executor import Executor
from nexjob_cli.model import address
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.errors import DatabaseError
from nexjob_cli.node.node import Node, Orders
from nexjob_cli.store.connect import connect
from nexjob_cli.store.migrations import NewerDatabaseError

log = logging.getLogger("nexjob")

_LEAST_PATIENCE = 3.0
_REJOIN_PAUSE = 0.5
_OBJECTS_BETWEEN_COLLECTIONS = 20_000


class DaemonOptions(NamedTuple):
    location: Location
    workers: int | None = None
    queues: tuple[str, ...] = ()
    python: str | None = None  # absolute
    burst: bool = False
    log_format: logs.LogFormat = "text"


def run_daemon(options: DaemonOptions) -> int:
    """Call from the main thread. Returns the exit code, or raises NexjobError if it cannot start."""
    doorbell, pulse_bell = Doorbell(), Doorbell()
    signals = Signals(doorbell)
    logs.set_up(options.log_format)
    file = load_to_run(options.location.config, options.python)
    for warning in file.warnings:
        log.warning("%s", warning)
    database = options.location.database
    reloader = Reloader(file, options.python, doorbell, is_found=options.location.is_found)
    around = Surroundings(
        signals, reloader, Notifier(), address.shown(database), options.burst, address.is_postgres(database)
    )
    with reach(options.location) as variables:
        serve = partial(_serve, options, around, variables, doorbell, pulse_bell)
        ending, file = serve(file)
        while ending is Ending.DISOWNED and not signals.stops:
            log.error("this node was given up for dead and its jobs were taken over: joining again")
            ending, file = _serve_again(serve, file, signals)
    if ending is Ending.CLEAN:
        log.info("stopped")
        return 0
    if ending is not Ending.OUTDATED:
        log.error("stopped with outcomes that could not be recorded: those jobs count as interrupted")
    return 1


def _serve_again(
    serve: Callable[[JobsFile], tuple[Ending, JobsFile]], file: JobsFile, signals: Signals
) -> tuple[Ending, JobsFile]:
    """Unlike a first start, this waits for the database, whose address is known to be right."""
    last_error = ""
    while not signals.stops:
        try:
            return serve(file)
        except NewerDatabaseError:
            raise
        except DatabaseError as error:
            if str(error) != last_error:
                log.error("%s; this is retried", error)
            last_error = str(error)
            time.sleep(_REJOIN_PAUSE)
    return Ending.CLEAN, file


def _serve(
    options: DaemonOptions,
    around: Surroundings,
    variables: Mapping[str, str],
    doorbell: Doorbell,
    pulse_bell: Doorbell,
    file: JobsFile,
) -> tuple[Ending, JobsFile]:
    """One identity's life. Leaving it kills whatever that identity started."""
    database, token = options.location.database, os.urandom(8).hex()
    node = _kind_of_node()(file, token, queues=options.queues, workers=options.workers)
    db = connect(database, patience=max(_LEAST_PATIENCE, file.lease))
    db.node_token = token
    with ExitStack() as cleanup:
        ticker = cleanup.enter_context(closing(Ticker[Orders](db, database, doorbell)))
        pulse = cleanup.enter_context(closing(Pulse(database, node, doorbell, pulse_bell)))
        node.join(db)
        pulse.start()
        executor = Executor(
            workers=node.profile.workers, token=token, key_prefix=db.identity, reach=variables
        )
        cleanup.callback(executor.close)
        executor.watch(doorbell.fileno(), doorbell.answer)
        _calm_the_collector()
        supervisor = Supervisor(node, executor, ticker, pulse, around)
        return supervisor.run(), supervisor.file


def _calm_the_collector() -> None:
    """A busy tick makes thousands of objects that die without cycles, and each would be scanned twice."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def _kind_of_node() -> type[Node]:
    if telemetry.is_on():
        from nexjob_cli.daemon.traced import TracedNode

        return TracedNode
    if telemetry.is_configured():
        log.warning("OTEL_* is set, but nothing is sent: install nexjob with the `otel` extra")
    return Node
