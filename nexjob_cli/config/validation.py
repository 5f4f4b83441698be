"""Checks a table against the schema, one key at a time, so that one bad key hides no other problem."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar, cast

from nexjob_cli.config.findings import Place
from nexjob_cli.config.schema import DefaultsTable, IncludedFile, JobTable, MainFile, key_of
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.hints import did_you_mean

T = TypeVar("T")

_INVALID = object()
_HINTED_ERRORS = 100  # finding the nearest key is too slow to do for every line of a wrong file

# What other schedulers and queues call these keys.
_SYNONYMS = {
    "schedule": "cron",
    "interval": "every",
    "cmd": "command",
    "run": "command",
    "script": "command",
    "function": "entrypoint",
    "args": "input",
    "payload": "input",
    "after": "depends_on",
    "needs": "depends_on",
    "environment": "env",
    "workdir": "cwd",
    "tz": "timezone",
    "db": "database",
    "concurrency": "workers",
    "mailto": "notify",
}


def validate(table: type[T], raw: dict[str, Any], place: Place) -> T:
    """The valid keys of `raw`, parsed. The others are reported at `place`."""
    valid = {}
    for key, value in raw.items():
        if key not in table.__annotations__:
            (place / key).error(_unknown_key(table, key, value, place))
        elif (parsed := _reader(cast(Any, table), key)(value, place / key)) is not _INVALID:
            valid[key] = parsed
    return cast(T, valid)


@cache
def _reader(table: Any, key: str) -> Callable[[object, Place], object]:
    _, kind, inner, is_named = key_of(table, key)
    if kind:
        return partial(_read_value, kind.parse)
    return partial(_read_named_tables if is_named else _read_table, inner)


def _read_value(parse: Callable[[Any], object], value: object, place: Place) -> object:
    try:
        return parse(value)
    except InputError as error:
        place.error(error)
        return _INVALID


def _read_table(table: Any, value: object, place: Place) -> object:
    if not isinstance(value, dict):
        place.error(f"it must be a table, with keys such as {', '.join(list(table.__annotations__)[:4])}")
        return _INVALID
    valid = validate(table, value, place)
    for key in sorted(table.__required_keys__ - value.keys()):
        (place / key).error("this key is required")
    return valid if table.__required_keys__ <= valid.keys() else _INVALID


def _read_named_tables(table: Any, value: object, place: Place) -> object:
    if not isinstance(value, dict):
        place.error(f"each needs a table of its own, as in [{place.keys[-1]}.NAME]")
        return _INVALID
    tables = {}
    for name, each in value.items():
        if isinstance(each, dict):
            tables[name] = validate(table, each, place / name)
        else:
            (place / name).error(f"it must be a table; put keys under [{place.keys[-1]}.NAME]")
    return tables


def _unknown_key(table: type, key: str, value: object, place: Place) -> str:
    known = table.__annotations__
    if table is IncludedFile and key in MainFile.__annotations__:
        return "an included file holds only [jobs.*] and [defaults]; move this key to the main file"
    if table is DefaultsTable and key in JobTable.__annotations__:
        return "this key cannot have a default; move it to a job"
    if len(place.findings.errors) > _HINTED_ERRORS:
        return "unknown key"
    if key in MainFile.__annotations__ and not isinstance(value, dict):
        return "unknown key here; move it to the top of the main file, above every [table]"
    if key in JobTable.__annotations__ and not place.keys:
        return "unknown key here; move it under [jobs.NAME] or [defaults]"
    if hint := did_you_mean(_SYNONYMS.get(key, key), known) or did_you_mean(key, known):
        return f"unknown key{hint}"
    if table is JobTable and isinstance(value, dict):
        return 'unknown key; a name with a dot needs quotes, as in [jobs."db.backup"]'
    return "unknown key"


def check_names(names: dict[str, Any], check: Callable[[str], str], place: Place) -> None:
    for name in names:
        try:
            check(name)
        except InputError as error:
            (place / name).error(error)
