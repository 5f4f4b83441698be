"""Python values as the text that is stored: JSON for data, `module:function` for functions."""

from __future__ import annotations

import json
import sys

TYPE_CHECKING = False  # clients import this file, and `typing` is slow to load
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MAX_JSON_BYTES = 1 << 20
MAX_JSON_DEPTH = 100
MAX_DIGITS = 4300  # Python reads no longer integer, unless a process has lifted that limit for itself
MAX_REPR = 2000
MAX_TAGS = 64
MAX_TAG_LENGTH = 256


def to_json(value: object) -> str:
    """Compact ASCII JSON. Raises ValueError for NaN, infinity or a cycle, and TypeError for other types."""
    try:
        return "".join(_encode(value, 0))
    except RecursionError:
        raise ValueError(f"the value contains itself or is nested over {MAX_JSON_DEPTH} deep") from None
    except ValueError as error:
        if "Out of range float" in str(error):
            raise ValueError("NaN and Infinity are not JSON; use None or a string") from None
        raise


def to_limited_json(value: object, what: str) -> str:
    """As `to_json`, but also refuses what is too large or too deep to store. `what` names it in errors."""
    text = to_json(value)
    if len(text) <= 2 * MAX_JSON_DEPTH:  # too short to pass any limit
        return text
    if len(text) > MAX_JSON_BYTES and _is_too_large(text):
        raise ValueError(f"{what} is {len(text):,} bytes of JSON, over the limit of 1 MiB")
    if _too_deep(text):
        raise ValueError(f"{what} is nested deeper than the limit of {MAX_JSON_DEPTH}")
    if len(text) > MAX_DIGITS and _has_long_number(text):
        raise ValueError(f"{what} holds a number of over {MAX_DIGITS:,} digits; use a string")
    return text


def result_json(value: object) -> str:
    """What is stored for a return value. It never raises, since the job has already done its work."""
    try:
        return to_limited_json(value, "the result")
    except Exception as error:
        return to_json(f"<repr, because {shorten(str(error), 200)}> {_short_repr(value)}")


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def entrypoint_of(function: Callable[..., object]) -> str:
    """The `module:name` by which a worker finds `function`."""
    module = getattr(function, "__module__", None)
    name = getattr(function, "__qualname__", None)
    if not callable(function) or not module or not name:
        raise TypeError(f"{function!r} is not a named function; pass one, or a string such as 'mymod:job'")
    if "<lambda>" in name:
        raise ValueError("a worker cannot import a lambda; use a function at the top level of a module")
    if "<locals>" in name:
        raise ValueError(
            f"a worker cannot import {name}, which is defined inside a function; "
            "move it to the top level of its module"
        )
    if module == "__main__":
        raise ValueError(
            f"a worker cannot import {name} from __main__; "
            f"move it to a module, or name it as a string such as 'mymod:{name}'"
        )
    if not isinstance(getattr(function, "__self__", sys), (type, type(sys))):
        raise ValueError(f"a worker cannot rebuild the object that {name} is bound to; use a plain function")
    return f"{module}:{name}"


def _plain(value: Any) -> object:
    """One step from a rich value towards JSON. Its module is already loaded, so the imports cost nothing."""
    if hasattr(type(value), "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if hasattr(type(value), "__dataclass_fields__"):
        from dataclasses import fields

        return {field.name: getattr(value, field.name) for field in fields(value)}
    if _is(value, "datetime", "date") or _is(value, "datetime", "time"):
        return value.isoformat()
    if _is(value, "datetime", "timedelta"):
        return value.total_seconds()
    if _is(value, "enum", "Enum"):
        return value.value
    if _is(value, "decimal", "Decimal"):
        return str(value) if value.is_finite() else float("nan")
    if _is(value, "uuid", "UUID") or _is(value, "pathlib", "PurePath"):
        return str(value)
    raise TypeError(f"a value of type {type(value).__name__} is not JSON")


def _is(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_too_large(text: str) -> bool:
    """Escapes take up to three times the room of the text that they stand for, and do not count."""
    if len(text) > 3 * MAX_JSON_BYTES:
        return True
    unescaped = json.dumps(json.loads(text), ensure_ascii=False, separators=(",", ":"))
    return len(unescaped.encode(errors="surrogatepass")) > MAX_JSON_BYTES


def _too_deep(text: str) -> bool:
    if text.count("[") + text.count("{") <= MAX_JSON_DEPTH:
        return False
    level = [json.loads(text)]
    for _ in range(MAX_JSON_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    return bool(level)


def _has_long_number(text: str) -> bool:
    if getattr(sys, "get_int_max_str_digits", int)() == MAX_DIGITS:  # then the encoder has refused any
        return False
    numbers: list[str] = []
    json.loads(text, parse_int=numbers.append)
    return any(len(number.lstrip("-")) > MAX_DIGITS for number in numbers)


def _short_repr(value: object) -> str:
    try:
        return shorten(repr(value), MAX_REPR)
    except Exception:
        return object.__repr__(value)


# What JSONEncoder.encode builds afresh on every call, at twice the cost of encoding a small value.
_encode = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
    None, _plain, json.encoder.encode_basestring_ascii, None, ":", ",", False, False, False
)
