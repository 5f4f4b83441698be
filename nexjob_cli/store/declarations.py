"""Reads what daemons have published about their jobs files."""

from collections.abc import Callable, Collection, Mapping, Sequence

from nexjob_cli.model.catalog import Declared
from nexjob_cli.model.codec import decode
from nexjob_cli.model.declaration import App, Declaration
from nexjob_cli.store.database import Row


class Published:
    """A source for a Catalog. It remembers what it found, so make a new one to see changes."""

    def __init__(self, query: Callable[..., list[Row]]) -> None:
        self._query = query
        self._apps: dict[str, App] | None = None
        self._matches: dict[str, list[Declared]] = {}

    def apps(self) -> Mapping[str, App]:
        return self._read_apps() if self._apps is None else self._apps

    def matching(self, target: str) -> Sequence[Declared]:
        self.prefetch([target])
        return self._matches.get(target, ())

    def prefetch(self, targets: Collection[str]) -> None:
        if not (missing := [target for target in set(targets) if target not in self._matches]):
            return
        rows = self._query(
            """
            SELECT name, app, body FROM declaration WHERE name IN ?
            UNION ALL SELECT entrypoint, app, body FROM declaration WHERE entrypoint IN ?
            """,
            missing,
            missing,
        )
        apps = self.apps()
        if any(app not in apps for _, app, _ in rows):
            apps = self._read_apps()
        # An unknown name is not remembered: it is an error, and may be declared a moment later.
        found: dict[str, list[Declared]] = {target: [] for target in missing if ":" in target}
        for target, app, body in rows:
            found.setdefault(target, []).append(Declared(apps[app], decode(Declaration, body)))
        self._matches |= found

    def names(self) -> Sequence[str]:
        return [name for (name,) in self._query("SELECT name FROM declaration")]

    def _read_apps(self) -> dict[str, App]:
        self._apps = {name: decode(App, body) for name, body in self._query("SELECT name, body FROM app")}
        return self._apps
