"""Turning JSON values into what an annotation asks for. pydantic loads only when one must change."""

from __future__ import annotations

import inspect
import json
import sys
import types
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

Misfit = Callable[[str], BaseException]
_UNIONS = (Union, types.UnionType)
_JSON_TYPES = (str, int, float, bool, list, dict, type(None))


def resolve_annotation(annotation: Any, function: Callable[..., object]) -> Any:
    """Any, if there is none or it names something that exists only for type checkers."""
    if annotation is inspect.Parameter.empty:
        return Any
    module = sys.modules.get(getattr(function, "__module__", ""))
    names = getattr(inspect.unwrap(function), "__globals__", None) or getattr(module, "__dict__", {})
    holder = types.SimpleNamespace(__annotations__={"value": annotation})
    try:
        return get_type_hints(holder, names, include_extras=True)["value"]
    except Exception:
        return Any


def is_record(annotation: Any) -> bool:
    """Whether it describes a whole JSON object: a dict, TypedDict, dataclass, NamedTuple or model."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return is_record(arguments[0])
    if origin in _UNIONS:
        return all(is_record(choice) for choice in arguments if choice is not type(None))
    kind = origin or annotation
    return isinstance(kind, type) and (
        issubclass(kind, Mapping)
        or any(hasattr(kind, sign) for sign in ("__dataclass_fields__", "model_validate", "_fields"))
    )


def converter_for(parameter: inspect.Parameter, annotation: Any) -> Callable[[Any, Misfit], Any] | None:
    if annotation is Any or annotation is object:
        return None
    already_fits = _test_for(annotation)
    validator = cache(lambda: _validator_for(parameter.name, annotation))

    def convert(value: Any, misfit: Misfit) -> Any:
        if already_fits(value) or (value is None and parameter.default is None):
            return value
        if annotation is float and type(value) is int:
            return float(value)
        return validator()(value, misfit)

    return convert


def _test_for(annotation: Any) -> Callable[[Any], bool]:
    """A test that passes only the values that pydantic would hand back unchanged."""
    origin = get_origin(annotation)
    if annotation is Any or annotation is object:
        return lambda value: True
    if annotation in _JSON_TYPES:
        return lambda value: type(value) is annotation
    if origin is Literal:
        return lambda value: any(type(value) is type(c) and value == c for c in get_args(annotation))
    tests = [_test_for(argument) for argument in get_args(annotation)]
    if origin in _UNIONS:
        return lambda value: any(test(value) for test in tests)
    if origin is list and len(tests) == 1:
        return lambda value: type(value) is list and all(map(tests[0], value))
    if origin is dict and len(tests) == 2:
        return lambda value: (
            type(value) is dict and all(map(tests[0], value)) and all(map(tests[1], value.values()))
        )
    return lambda value: False


def _validator_for(name: str, annotation: Any) -> Callable[[Any, Misfit], Any]:
    try:
        from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError
        from pydantic._internal import _generate_schema
    except ImportError:
        raise ImportError(
            f"converting the input for {name!r} to {inspect.formatannotation(annotation)} needs pydantic 2, "
            f"which {sys.executable} lacks; install it there, or remove the annotation"
        ) from None
    # Before Python 3.12 pydantic refuses typing.TypedDict, over inherited settings that it cannot see.
    vars(_generate_schema)["_SUPPORTS_TYPEDDICT"] = True
    try:
        adapter = TypeAdapter(annotation)
    except PydanticSchemaGenerationError:  # a protocol, say: there is nothing to check it against
        return lambda value, misfit: value

    def validate(value: Any, misfit: Misfit) -> Any:
        try:
            return adapter.validate_json(json.dumps(value))  # as JSON, or strict models would refuse dates
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, (name, *e['loc'])))}: {e['msg']}" for e in error.errors()]
            raise misfit("; ".join(problems)) from None

    return validate
