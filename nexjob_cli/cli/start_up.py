"""Keeps the time before a command's own work short."""

import gc
from collections.abc import Callable, Iterable
from typing import Any


def end_start_up() -> None:
    """What was imported lives until exit, so the collector need not look at it, either now or then."""
    gc.freeze()
    gc.enable()


def convert_only_as_needed(parameters: Iterable[Any]) -> None:
    """Typer builds a pydantic validator for each parameter, even an absent one or plain text.

    That and importing pydantic are a third of a short command's time.
    """
    for each in parameters:
        each.get_runtime_param = _Converter(each.get_runtime_param, each.type_descriptor.item_type is str)


class _Converter:
    def __init__(self, build: Callable[[], Any], is_text: bool) -> None:
        self._build = build
        self._is_text = is_text

    def __call__(self) -> "_Converter":
        return self

    def coerce(self, value: Any, **place: Any) -> Any:
        if value is None or self._is_text:
            return list(value) if isinstance(value, tuple) else value
        return self._build().coerce(value, **place)
