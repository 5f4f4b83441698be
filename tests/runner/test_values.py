import json
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID

import pydantic
import pytest

from nexjob_cli.runner.values import entrypoint_of, result_json, to_json, to_limited_json


class Receipt(pydantic.BaseModel):
    total: Decimal = pydantic.Field(alias="Total")


@dataclass
class Order:
    id: UUID
    at: datetime
    receipt: Receipt

    def method(self):
        pass


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def test_rich_values_become_the_json_that_converts_back_to_them():
    order = Order(UUID(int=1), datetime(2030, 1, 2, tzinfo=UTC), Receipt(Total=Decimal("1.10")))
    assert pydantic.TypeAdapter(Order).validate_json(to_json(order)) == order


def test_json_is_compact_ascii():
    assert to_json({"a": ["é\0\ud800", None]}) == r'{"a":["\u00e9\u0000\ud800",null]}'


@pytest.mark.parametrize("value", [float("nan"), [float("inf")], Decimal("NaN")])
def test_nan_and_infinity_are_refused(value):
    with pytest.raises(ValueError, match="not JSON"):
        to_json(value)


def test_cycles_and_unknown_types_are_refused():
    cycle = []
    cycle.append(cycle)
    with pytest.raises(ValueError, match="contains itself"):
        to_json(cycle)
    with pytest.raises(TypeError, match="type bytes"):
        to_json(b"")


def test_the_limits_are_exact():
    assert to_limited_json(nested(100), "it")
    assert to_limited_json("[" * (2**20 - 2), "it")
    with pytest.raises(ValueError, match="limit of 100"):
        to_limited_json(nested(101), "it")
    with pytest.raises(ValueError, match="limit of 1 MiB"):
        to_limited_json("x" * (2**20 - 1), "it")


@pytest.mark.parametrize("value", [{1}, float("nan"), "x" * 2**21, nested(200)], ids=type)
def test_a_result_that_cannot_be_stored_becomes_a_marked_short_repr(value):
    text = json.loads(result_json(value))
    assert text.startswith("<repr, because ")
    assert repr(value)[:50] in text
    assert len(text) < 2500


def test_a_function_is_named_by_its_module():
    assert entrypoint_of(json.dumps) == "json:dumps"


def test_functions_that_a_worker_cannot_import_are_refused():
    def inner():
        pass

    script = {"__name__": "__main__"}
    exec("def job(): pass", script)
    bound = Order(None, None, None).method
    for function, words in [
        (lambda: 0, "lambda"),
        (inner, "inside"),
        (script["job"], "__main__"),
        (bound, "bound"),
    ]:
        with pytest.raises(ValueError, match=words):
            entrypoint_of(function)
