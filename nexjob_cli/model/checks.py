"""Checks on what callers hand in. What passes them can be stored faithfully by both databases."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from nexjob_cli.model.errors import InputError
from nexjob_cli.model.hints import quoted
from nexjob_cli.runner.values import MAX_TAG_LENGTH, MAX_TAGS, to_limited_json

T = TypeVar("T", bound=str)

MAX_BATCH = 1_000_000
MAX_NAME = 200
MAX_ID = 2**63 - 1

_ENTRYPOINT = re.compile(r"[\w-]+(\.[\w-]+)*(?<!\.py):[^\W\d]\w*(\.[^\W\d]\w*)*")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def text(what: str, value: object, longest: int = 256) -> str:
    if not isinstance(value, str) or not value:
        raise InputError(f"{what} must be text and not empty, but is {quoted(value)}")
    if len(value) > longest:
        raise InputError(f"{what} has {len(value):,} characters, and the limit is {longest:,}: shorten it")
    if _UNSTORABLE.search(value):
        raise InputError(f"{what} holds a NUL or bytes that are not UTF-8: {quoted(value)}")
    return value


def entrypoint(value: str) -> str:
    if not _ENTRYPOINT.fullmatch(value):
        raise InputError(f"{quoted(value)} is not an entrypoint: write it like package.module:function")
    return value


def integer(what: str, value: object, least: int = -(2**31), most: int = 2**31 - 1) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not least <= value <= most:
        raise InputError(f"{what} must be a whole number from {least} to {most}, but is {quoted(value)}")
    return value


def batch_size(jobs: int) -> None:
    if jobs > MAX_BATCH:
        raise InputError(f"a batch holds at most {MAX_BATCH:,} jobs: split it")


def flag(what: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{what} must be true or false, but is {quoted(value)}")
    return value


def choice(what: str, value: object, options: Collection[T]) -> T:
    for option in options:
        if isinstance(value, str) and value.strip().lower() == option:
            return option
    raise InputError(f"{what} must be one of {', '.join(options)}, but is {quoted(value)}")


def several(value: Any) -> tuple[Any, ...]:
    """A list, or one bare value standing for a list of one."""
    if value is None:
        return ()
    return tuple(value) if isinstance(value, Iterable) and not isinstance(value, str | dict) else (value,)


def tags(values: Iterable[object]) -> tuple[str, ...]:
    distinct = tuple(dict.fromkeys([text("a tag", value, MAX_TAG_LENGTH) for value in values]))
    if len(distinct) > MAX_TAGS:
        raise InputError(
            f"a job has {len(distinct)} tags, and the limit is {MAX_TAGS}: put the rest in the input"
        )
    return distinct


def context(given: object) -> dict[str, str]:
    if not isinstance(given, Mapping) or len(given) > MAX_TAGS:
        raise InputError(f"context must be a map of at most {MAX_TAGS} strings")
    return {
        text("a context key", key): value if value == "" else text(f"context {key}", value, 8192)
        for key, value in given.items()
    }


def storable(message: str, longest: int = 4000) -> str:
    """A job's own words, such as an error, made fit for a text column."""
    return _UNSTORABLE.sub(lambda found: ascii(found[0])[1:-1], message[:longest])


def input_json(value: object) -> str:
    try:
        return to_limited_json(value, "it")
    except (TypeError, ValueError) as error:
        hint = ": store it elsewhere, and pass a path or an id" if "the limit" in str(error) else ""
        raise InputError(f"the input cannot be stored: {error}{hint}") from None
