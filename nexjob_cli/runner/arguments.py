"""Fitting a job's input to its function's signature."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from inspect import Parameter
from typing import Any

from .context import Abort
from .conversion import converter_for, is_record, resolve_annotation

NO_INPUT: Any = object()
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Binder:
    """Studies a signature once, so that each attempt pays only for a few set operations."""

    def __init__(self, function: Callable[..., object], entrypoint: str) -> None:
        self._entrypoint = entrypoint
        everything = _parameters_of(function)
        named = [p for p in everything if p.kind not in _VARIADIC and p.name != "ctx"]
        annotations = {p.name: resolve_annotation(p.annotation, function) for p in named}
        self.wants_context = any(p.name == "ctx" for p in everything)
        self.positional = [p for p in everything if p.kind is Parameter.POSITIONAL_ONLY]
        self._names = annotations.keys()
        self._required = {p.name for p in named if p.default is Parameter.empty}
        self._takes_any_name = any(p.kind is Parameter.VAR_KEYWORD for p in everything)
        self._converters = {
            p.name: convert for p in named if (convert := converter_for(p, annotations[p.name]))
        }
        first = named[0].name if named else ""
        takes_whole = first in ("input", "payload") or is_record(annotations.get(first))
        self._whole = first if takes_whole and self._required <= {first} else None

    def bind(self, value: Any) -> dict[str, Any]:
        """The arguments by name, `ctx` aside. Raises Abort if the input does not fit."""
        if value is NO_INPUT:
            arguments = {}
        elif self._whole:
            arguments = {self._whole: value}
        elif type(value) is dict and (
            value.keys() <= self._names or (self._takes_any_name and not self._clashes(value))
        ):
            arguments = value
        elif len(self._required) == 1:
            arguments = dict.fromkeys(self._required, value)
        else:
            raise self._misfit(self._surplus(value))
        if not arguments.keys() >= self._required:
            missing = [name for name in self._names if name in self._required and name not in arguments]
            raise self._misfit(f"missing {_fields(missing)}")
        if self._converters:
            for name, convert in self._converters.items():
                if name in arguments:
                    arguments[name] = convert(arguments[name], self._misfit)
        return arguments

    def _clashes(self, value: dict[str, Any]) -> bool:
        return self.wants_context and "ctx" in value

    def _surplus(self, value: object) -> str:
        takes = f"it takes {_fields(list(self._names))}" if self._names else "it takes no input"
        if isinstance(value, dict):
            return f"unexpected {_fields([name for name in value if name not in self._names])}; {takes}"
        return f"expected an object, not {type(value).__name__}; {takes}" if self._names else takes

    def _misfit(self, problem: str) -> Abort:
        return Abort(f"the input does not fit {self._entrypoint}: {problem}")


def _parameters_of(function: Callable[..., object]) -> list[Parameter]:
    options: dict[str, Any] = {}
    if sys.version_info >= (3, 14):  # or a name imported only for type checkers would raise
        from annotationlib import Format

        options["annotation_format"] = Format.FORWARDREF
    try:
        return list(inspect.signature(function, **options).parameters.values())
    except ValueError:  # some built-in functions have no signature
        return [Parameter("keywords", Parameter.VAR_KEYWORD)]


def _fields(names: list[str]) -> str:
    return ("field " if len(names) == 1 else "fields ") + ", ".join(map(repr, names))
