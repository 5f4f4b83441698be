"""Turns the store's queries into Postgres statements."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from nexjob_cli.model.codec import compact
from nexjob_cli.store.database import ROWS, row_columns
from nexjob_cli.store.schema import TABLES

# A queue's tables fill and empty faster than statistics follow, and a plan that suits an empty table
# takes minutes on a full one. So the planner is left with one way: index lookups, in the order written.
PLANNER_SETTINGS = (
    "jit=off",
    "max_parallel_workers_per_gather=0",  # starting them takes longer than any query here
    "enable_seqscan=off",
    "enable_bitmapscan=off",
    "enable_indexonlyscan=off",
    "enable_hashjoin=off",
    "enable_mergejoin=off",
    "enable_material=off",
    "enable_sort=off",
    "join_collapse_limit=1",
    "plan_cache_mode=force_generic_plan",
)
# Unlike =, ANY can use an index only on its left, which settles which table is looked up in which.
_LOOKUP = re.compile(r"\b(\w+\.(?:id|job)) = (\w+\.\w+)")
_TABLE = re.compile(rf"\b(FROM|JOIN|INTO|UPDATE|TABLE|ON)(\s+)({'|'.join(TABLES)})\b(?![.]| =)")
_PREPARABLE = re.compile(r"\s*(SELECT|WITH|INSERT|UPDATE|DELETE)\b")
_SHORT_TEXT = 200
_BETWEEN, _NULL = "\x1f", "\x1e"  # JSON never holds these, so joining it needs no escapes
_TYPES = {int: "bigint", float: "float8", bytes: "bytea"}


class Statement(NamedTuple):
    parts: tuple[str, ...]  # the text around its parameters
    lists: tuple[tuple[int, Callable[[Any], object]], ...]  # which parameters are lists, and how each is sent
    template: bytes  # with %s for each literal

    def values(self, parameters: Sequence[Any]) -> Sequence[object]:
        if not self.lists:
            return parameters
        values = list(parameters)
        for at, write in self.lists:
            values[at] = write(values[at])
        return values


class Prepared:
    """The statements that one server process has planned. Planning costs more than running most of them."""

    def __init__(self) -> None:
        self._calls: dict[tuple[object, ...], bytes] = {}
        self._numbers = count()

    def template(self, sql: str, parameters: Sequence[object]) -> bytes:
        key = (sql, *map(type, parameters))
        if call := self._calls.get(key):
            return call
        statement = translate(sql)
        if not _PREPARABLE.match(sql):
            return statement.template
        name = f"nexjob_{next(self._numbers)}"
        types = ", ".join(_TYPES.get(type(each), "unknown") for each in parameters)
        body = statement.parts[0] + "".join(f"${at}{part}" for at, part in enumerate(statement.parts[1:], 1))
        arguments = f"({','.join(['%s'] * len(parameters))})" if parameters else ""
        self._calls[key] = call = f"EXECUTE {name}{arguments}".encode()
        return f"PREPARE {name}{f'({types})' if types else ''} AS {body.replace('%', '%%')};".encode() + call

    def forget(self) -> None:
        """After statements were dropped unsent, or one failed, it is unknown which the server has."""
        self._calls.clear()

    @property
    def is_empty(self) -> bool:
        return not self._calls


@lru_cache(maxsize=1024)
def translate(sql: str) -> Statement:
    marks = enumerate(re.findall(r"\bIN \?|\?|ROWS\(", sql))
    lists = tuple((at, compact if mark == "ROWS(" else _array) for at, mark in marks if mark != "?")
    sql = _TABLE.sub(r"\1\2nexjob.\3", sql).replace("IN ?", "= ANY(?)")
    parts = tuple(ROWS.sub(_json_table, _LOOKUP.sub(r"\1 = ANY(ARRAY[\2])", sql)).split("?"))
    return Statement(parts, lists, "%s".join(part.replace("%", "%%") for part in parts).encode())


def as_series(values: Sequence[Any]) -> tuple[str, Sequence[object]] | None:
    """An expression that gives a row for each value, and its parameters. None where COPY does better."""
    if isinstance(values, range):
        return "generate_series(?, ?)", (values[0], values[-1])
    sample = next((value for value in values if value is not None), 0)
    if isinstance(sample, int):
        return "unnest(?::bigint[])", (_numbers(values),)
    if isinstance(sample, bytes) or len(sample) > _SHORT_TEXT:
        return None
    joined = _BETWEEN.join([_NULL if value is None else value for value in values])
    if joined.isascii() and joined.count(_BETWEEN) < len(values) and _NULL not in values:
        return "unnest(string_to_array(?, ?, ?))", (joined, _BETWEEN, _NULL)
    return "json_array_elements_text(?::json)", (compact(values),)  # fits any connection's encoding


def _json_table(found: re.Match[str]) -> str:
    columns = ", ".join(f"(r->>{at})::{kind} AS {name}" for at, name, kind in row_columns(found[1]))
    return f"(SELECT {columns} FROM jsonb_array_elements(?::jsonb) r)"


def _array(items: Sequence[object]) -> object:
    # psycopg adapts a list item by item, which costs more than the query does.
    return list(items) if items and isinstance(items[0], str) else _numbers(items)


def _numbers(items: Sequence[object]) -> str:
    return f"{{{compact(items)[1:-1]}}}"
