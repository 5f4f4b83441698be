from dataclasses import dataclass
from datetime import date
from typing import Literal, Protocol, TypedDict

import pydantic
import pytest

from nexjob_cli.runner.arguments import NO_INPUT, Binder
from nexjob_cli.runner.context import Abort


@dataclass
class Order:
    id: int
    due: date | None = None


class Line(TypedDict):
    count: int


class Card(pydantic.BaseModel, strict=True):
    expires: date


class Sized(Protocol):
    def __len__(self): ...


def record(order: Order, ctx, verbose=False): ...
def mapping(settings: dict[str, int] | None = None): ...
def typed(day: "date", lines: list[Line], card: Card | None = None, ratio: float = 1.0): ...
def loose(a: "OnlyForCheckers", b: Sized, c: int = None, d: Literal["x"] = "x"): ...  # noqa: F821, RUF013


def bind(function, value):
    return Binder(function, "jobs:job").bind(value)


@pytest.mark.parametrize(
    ("function", "value", "arguments"),
    [
        (lambda a=1: 0, NO_INPUT, {}),
        (lambda input, other=1: 0, {"other": 2}, {"input": {"other": 2}}),
        (lambda ctx, payload: 0, [1], {"payload": [1]}),
        (lambda input, other: 0, {"input": 1, "other": 2}, {"input": 1, "other": 2}),
        (lambda a, b=1: 0, {"a": 2}, {"a": 2}),
        (lambda **anything: 0, {"a": 2}, {"a": 2}),
        (lambda order, b=1: 0, {"id": 2}, {"order": {"id": 2}}),
        (lambda n: 0, 5, {"n": 5}),
        (record, {"id": "7", "due": "2030-01-02"}, {"order": Order(7, date(2030, 1, 2))}),
        (mapping, {"settings": 1}, {"settings": {"settings": 1}}),
        (loose, {"a": 1, "b": [], "c": None, "d": "x"}, {"a": 1, "b": [], "c": None, "d": "x"}),
    ],
)
def test_the_first_rule_that_fits_decides(function, value, arguments):
    assert bind(function, value) == arguments


def test_annotations_convert_each_argument():
    value = {"day": "2030-01-02", "lines": [{"count": "3"}], "card": {"expires": "2031-01-01"}, "ratio": 2}
    arguments = bind(typed, value)
    assert arguments == {
        "day": date(2030, 1, 2),
        "lines": [{"count": 3}],
        "card": Card(expires=date(2031, 1, 1)),
        "ratio": 2,
    }
    assert type(arguments["ratio"]) is float


@pytest.mark.parametrize(
    ("function", "value", "problem"),
    [
        (lambda a: 0, NO_INPUT, "missing field 'a'"),
        (lambda a, b: 0, {"a": 1}, "missing field 'b'"),
        (lambda a, b: 0, {"a": 1, "b": 2, "c": 3}, "unexpected field 'c'; it takes fields 'a', 'b'"),
        (lambda a, b: 0, [1, 2], "expected an object, not list"),
        (lambda: 0, {"a": 1}, "unexpected field 'a'; it takes no input"),
        (lambda ctx, **rest: 0, {"ctx": 1}, "unexpected field 'ctx'"),
        (record, {"id": "seven"}, "order.id: Input should be a valid integer"),
        (typed, {"day": "2030-01-02", "lines": [{}]}, "lines.0.count: Field required"),
    ],
)
def test_input_that_does_not_fit_names_the_field(function, value, problem):
    with pytest.raises(Abort, match=f"the input does not fit jobs:job: {problem}"):
        bind(function, value)
