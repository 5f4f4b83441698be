"""The Python API: a client, and enqueueing. Its other methods are in the *_methods modules."""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, Unpack, overload

from nexjob_cli.client.browsing import BrowsingMethods
from nexjob_cli.client.control_methods import ControlMethods
from nexjob_cli.client.enqueueing import enqueue_all
from nexjob_cli.client.reading_methods import ReadingMethods
from nexjob_cli.client.setting import Setting, harnesses
from nexjob_cli.client.status_methods import StatusMethods
from nexjob_cli.config import locate
from nexjob_cli.model import address
from nexjob_cli.model.declaration import JobsFile
from nexjob_cli.model.new_job import NewJob, Target
from nexjob_cli.model.times import to_datetime
from nexjob_cli.store.connect import Clock

if TYPE_CHECKING:
    from nexjob_cli.client.signatures import Options, T, Takes, TakesKeywords, TakesNothing


class Client(ReadingMethods, ControlMethods, StatusMethods, BrowsingMethods):
    """Enqueues, reads and controls jobs. One client can be shared between threads and across forks.

    `db` and `config` are found as the command finds them. `app` is for a caller with no jobs file
    that must choose between apps that declare the same name.
    """

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        config: str | os.PathLike[str] | None = None,
        *,
        app: str | None = None,
        clock: Clock | None = None,
    ) -> None:
        self._db, self._config, self._app, self._clock = db, config, app, clock
        self._own_setting = None if self._harness else self._locate()

    def __repr__(self) -> str:
        return f"Client(db={self.database!r})"

    def __getstate__(self) -> dict[str, object]:
        """A copy in another process opens connections of its own."""
        return {**vars(self), "_own_setting": None}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close idle connections. The client opens new ones if it is used again."""
        if self._own_setting:
            self._own_setting.pool.close()

    @property
    def database(self) -> str:
        """The database's path or URL, without a password."""
        return address.shown(self._setting.location.database)

    @property
    def jobs_file(self) -> JobsFile | None:
        return self._setting.file

    def now(self) -> datetime:
        """The time by the database's clock."""
        return to_datetime(self._setting.pool.now())

    @overload
    def enqueue(self, target: Takes[T], input: T, **options: Unpack[Options]) -> int: ...
    @overload
    def enqueue(self, target: TakesNothing, input: None = None, **options: Unpack[Options]) -> int: ...
    @overload
    def enqueue(self, target: TakesKeywords, input: dict[str, Any], **options: Unpack[Options]) -> int: ...
    @overload
    def enqueue(self, target: str | None = None, input: object = None, **options: Unpack[Options]) -> int: ...

    def enqueue(
        self, target: Target | None = None, input: object = None, *, connection: object = None, **options: Any
    ) -> int:
        """Store a job durably and return its id. The options are the fields of `NewJob`.

        With `connection`, it is stored in the caller's Postgres transaction, or not at all.
        """
        job = NewJob(target, input, **options)
        return enqueue_all(self._setting, [job], self._joinable(connection), numbered=False)[0]

    def enqueue_many(self, jobs: Iterable[NewJob], *, connection: object = None) -> builtins.list[int]:
        """Store all of the jobs as one batch, or none of them. Returns their ids in order."""
        return [*enqueue_all(self._setting, jobs, self._joinable(connection), numbered=True)]

    def enqueue_packed(self, jobs: Iterable[NewJob]) -> Sequence[int]:
        """As `enqueue_many`, for a great many jobs: each id takes 8 bytes, a fifth of what a list needs."""
        return enqueue_all(self._setting, jobs, None, numbered=True)

    def _joinable(self, connection: object) -> object:
        """A harness has a store of its own, which no transaction of the caller's can reach."""
        return None if connection is None or self._harness else connection

    @property
    def _harness(self) -> Setting | None:
        """Looked up at each call, since an application's client is often older than its tests."""
        for setting in reversed(harnesses):
            if not self._db or self._db == setting.location.database:
                return setting
        return None

    @property
    def _setting(self) -> Setting:  # type: ignore[override]
        if harness := self._harness:
            return harness.as_app(self._app)
        self._own_setting = self._own_setting or self._locate()
        return self._own_setting

    def _locate(self) -> Setting:
        return Setting(locate(self._config, self._db), self._app, self._clock)
