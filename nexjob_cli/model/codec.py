"""Stores the model's named tuples as JSON objects.

Defaults are left out and unknown keys are ignored, so a field can be added without a migration.
A default that has been released must therefore never change.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from nexjob_cli.model.declaration import Declaration, Queue, Resource
from nexjob_cli.model.durations import Rate
from nexjob_cli.model.policy import Backoff, Policy
from nexjob_cli.model.timing import Timing
from nexjob_cli.model.window import Window

T = TypeVar("T")

compact = json.JSONEncoder(separators=(",", ":")).encode


def encode(value: object) -> str:
    return compact(_plain(value))


def decode(kind: type[T], text: str) -> T:
    return _build(kind, json.loads(text))


def _plain(value: Any) -> Any:
    if hasattr(value, "_fields"):
        defaults = value._field_defaults
        return {
            name: _plain(item)
            for name, item in zip(value._fields, value, strict=True)
            if name not in defaults or item != defaults[name]
        }
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return value


def _build(kind: type[T], data: dict[str, Any]) -> T:
    fields = {}
    for name in data.keys() & kind._fields:  # type: ignore[attr-defined]
        item = data[name]
        if isinstance(item, dict):
            item = _NESTED[name](item)
        fields[name] = tuple(item) if isinstance(item, list) else item
    return kind(**fields)


def _build_each(kind: type[T], data: dict[str, Any]) -> dict[str, T]:
    return {name: _build(kind, item) for name, item in data.items()}


_NESTED: dict[str, Callable[[dict[str, Any]], object]] = {
    "backoff": partial(_build, Backoff),
    "command_defaults": partial(_build, Declaration),
    "entrypoint_defaults": partial(_build, Declaration),
    "policy": partial(_build, Policy),
    "queues": partial(_build_each, Queue),
    "rate": partial(_build, Rate),
    "resources": partial(_build_each, Resource),
    "timing": partial(_build, Timing),
    "window": partial(_build, Window),
}
