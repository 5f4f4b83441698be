"""One command that replaces cron and a job queue.

Names are imported on first use, so that each command and each job pays only for what it needs.
"""

from typing import TYPE_CHECKING

from nexjob_cli.model.lazy import importer
from nexjob_cli.model.version import VERSION as __version__  # noqa: F401

if TYPE_CHECKING:
    from nexjob_cli.client.asynchronous import AsyncClient
    from nexjob_cli.client.client import Client
    from nexjob_cli.model.errors import ConfigError, DatabaseError, InputError, NexjobError, NotFoundError
    from nexjob_cli.model.job import Job
    from nexjob_cli.model.new_job import NewJob
    from nexjob_cli.runner.context import JobContext

__all__ = [
    "AsyncClient",
    "Client",
    "ConfigError",
    "DatabaseError",
    "InputError",
    "Job",
    "JobContext",
    "NewJob",
    "NexjobError",
    "NotFoundError",
]

_MODULES = {
    "AsyncClient": "client.asynchronous",
    "Client": "client.client",
    "Job": "model.job",
    "JobContext": "runner.context",
    "NewJob": "model.new_job",
}

__getattr__ = importer(__name__, dict.fromkeys(__all__, "model.errors") | _MODULES)
