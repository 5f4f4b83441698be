"""The kinds of value in a jobs file: each is a parser, and the JSON Schema that editors check it by."""

import re
from collections.abc import Callable
from datetime import time
from typing import Annotated, Any, NamedTuple, TypeVar, get_args

from nexjob_cli.model import checks
from nexjob_cli.model.cron import WEEKDAY, parse_weekdays
from nexjob_cli.model.durations import Rate, parse_duration, parse_rate, parse_size
from nexjob_cli.model.errors import InputError
from nexjob_cli.model.hints import quoted
from nexjob_cli.model.lane import ALERT_QUEUE
from nexjob_cli.model.times import time_of_day, zone_name
from nexjob_cli.model.timing import normal_cron, parse_period

T = TypeVar("T")

_LARGEST = 2**31 - 1
_NO_LIMIT = ("forever", "never", "none")
_STRING = {"type": "string"}
_STRING_OR_NUMBER = {"type": ["string", "number"]}
_STRINGS = {"type": ["string", "array"], "items": _STRING}


class Kind(NamedTuple):
    parse: Callable[[Any], object]  # raises InputError
    schema: dict[str, Any]


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise InputError("it must be text, in quotes")
    if "\0" in value:
        raise InputError("it must not hold a NUL character")
    return value


def _filled(value: object) -> str:
    if not _text(value).strip():
        raise InputError("it must not be empty")
    return _text(value)


def name(value: object) -> str:
    if re.search(r"[\x00-\x1f\x7f-\x9f]", _filled(value)):
        raise InputError("a name must not hold control characters")
    return checks.text("the name", value, checks.MAX_NAME)


def job_name(value: object) -> str:
    if ":" in name(value):
        raise InputError("a job's name must not hold ':', which marks an entrypoint")
    return name(value)


def queue_name(value: object) -> str:
    if value == ALERT_QUEUE:
        raise InputError(f"the queue {ALERT_QUEUE} is reserved for alerts; pick another name")
    return name(value)


def _app_name(value: object) -> str:
    return checks.text("the name", name(value), checks.MAX_NAME - len(".default"))


def entrypoint(value: object) -> str:
    return checks.entrypoint(name(value))


def _command(value: object) -> str | tuple[str, ...]:
    if not isinstance(value, list):
        return _filled(value)
    if not value or not all(isinstance(word, str) for word in value):
        raise InputError('it must be text, or a list of text such as ["sleep", "5"]')
    return (_filled(value[0]), *map(_text, value[1:]))


def _env(value: object) -> dict[str, str]:
    if not isinstance(value, dict):
        raise InputError('it must be a table, such as { LANG = "C.UTF-8" }')
    for key, each in value.items():
        if not key or "=" in key or "\0" in key:
            raise InputError("a variable's name must not be empty or hold '='")
        if not isinstance(each, str | int):
            raise InputError(f"the value of {quoted(key)} must be text, in quotes")
    return {key: str(each).lower() if isinstance(each, int) else _text(each) for key, each in value.items()}


def _upgrades(value: object) -> dict[int, str]:
    if not isinstance(value, dict) or not all(re.fullmatch(r"[1-9][0-9]{0,8}", key) for key in value):
        raise InputError('it must map versions to entrypoints, such as { 1 = "billing:v1_to_v2" }')
    return {int(version): entrypoint(upgrade) for version, upgrade in value.items()}


def _span(value: Any) -> float:
    if not (seconds := parse_duration(value)):
        raise InputError("it must be longer than 0")
    return seconds


def _unless_unlimited(parse: Callable[[Any], T]) -> Callable[[Any], T | None]:
    return lambda value: (
        None if isinstance(value, str) and value.strip().lower() in _NO_LIMIT else parse(value)
    )


def _memory(value: Any) -> int:
    if (size := parse_size(value)) < 1 << 20:
        raise InputError(f'{size} bytes is too little for any process; give a unit, such as "512MiB"')
    return size


def _time_of_day(value: object) -> int:
    seconds = time_of_day(f"{value:%H:%M:%S}" if isinstance(value, time) else str(value))
    if seconds is None:
        raise InputError(f'{quoted(value)} is not a time of day; write it like "22:00"')
    return seconds


def _days(value: object) -> tuple[int, ...]:
    """Monday is 0. Numbers are refused, because cron and Python count from different days."""
    names = ",".join(map(str, checks.several(value))).replace(" ", "").lower()
    try:
        if not re.search(r"[0-9]", names):
            return tuple(sorted((weekday - 1) % 7 for weekday in parse_weekdays(names)))
    except InputError:
        pass
    known = ", ".join(day[:3].lower() for day in WEEKDAY.words)
    raise InputError(f'{quoted(value)} is not a list of days; use {known}, or a range such as "mon-fri"')


def _list_of(parse: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    return lambda value: tuple(dict.fromkeys(map(parse, checks.several(value))))


def _number(kind: str, least: float, most: float) -> Kind:
    types, words = ((int,), "a whole number") if kind == "integer" else ((int, float), "a number")

    def parse(value: Any) -> object:
        if not least <= _of_type(value, types, words) <= most:
            raise InputError(f"it must be at most {most}" if value > most else f"it must be at least {least}")
        return value if kind == "integer" else float(value)

    return Kind(parse, {"maximum": most, "minimum": least, "type": kind})


def _of_type(value: Any, types: tuple[type, ...], words: str) -> Any:
    if type(value) not in types:
        raise InputError(f"it must be {words}{', without quotes' if isinstance(value, str) else ''}")
    return value


def choice_of(options: Any) -> Kind:
    return Kind(lambda value: checks.choice("it", value, get_args(options)), {"enum": [*get_args(options)]})


def choices_of(options: Any) -> Kind:
    one = {"enum": [*get_args(options)]}
    parse = _list_of(lambda value: checks.choice("each", value, get_args(options)))
    return Kind(parse, {"anyOf": [one, {"type": "array", "items": one}]})


Count = Annotated[int, _number("integer", 0, _LARGEST)]
Positive = Annotated[int, _number("integer", 1, _LARGEST)]
Priority = Annotated[int, _number("integer", -_LARGEST, _LARGEST)]
Multiplier = Annotated[float, _number("number", 1, 1000)]
Fraction = Annotated[float, _number("number", 0, 1)]
Flag = Annotated[bool, Kind(lambda value: _of_type(value, (bool,), "true or false"), {"type": "boolean"})]

Verbatim = Annotated[str, Kind(lambda value: _of_type(value, (str,), "text"), _STRING)]
Text = Annotated[str, Kind(_text, _STRING)]
Filled = Annotated[str, Kind(_filled, _STRING)]
Texts = Annotated[tuple[str, ...], Kind(_list_of(_filled), _STRINGS)]
AppName = Annotated[str, Kind(_app_name, _STRING)]
QueueName = Annotated[str, Kind(queue_name, _STRING)]
Tags = Annotated[tuple[str, ...], Kind(lambda value: checks.tags(checks.several(value)), _STRINGS)]
Entrypoint = Annotated[str, Kind(entrypoint, _STRING)]
Entrypoints = Annotated[tuple[str, ...], Kind(_list_of(entrypoint), _STRINGS)]
Upgrades = Annotated[dict[int, str], Kind(_upgrades, {"type": "object", "additionalProperties": _STRING})]
Command = Annotated[str | tuple[str, ...], Kind(_command, _STRINGS)]
Input = Annotated[str, Kind(checks.input_json, {})]
Env = Annotated[
    dict[str, str],
    Kind(_env, {"type": "object", "additionalProperties": {"type": ["string", "integer", "boolean"]}}),
]

Duration = Annotated[float, Kind(parse_duration, _STRING_OR_NUMBER)]
Span = Annotated[float, Kind(_span, _STRING_OR_NUMBER)]
TimeLimit = Annotated[float | None, Kind(_unless_unlimited(_span), _STRING_OR_NUMBER)]
KeepFor = Annotated[float | None, Kind(_unless_unlimited(parse_duration), _STRING_OR_NUMBER)]
Period = Annotated[float, Kind(parse_period, _STRING_OR_NUMBER)]
Cron = Annotated[str, Kind(lambda value: normal_cron(_text(value)), _STRING)]
Zone = Annotated[str, Kind(lambda value: zone_name(_text(value)), _STRING)]
TimeOfDay = Annotated[int, Kind(_time_of_day, _STRING)]
Days = Annotated[tuple[int, ...], Kind(_days, _STRINGS)]
Size = Annotated[int, Kind(parse_size, _STRING_OR_NUMBER)]
Memory = Annotated[int | None, Kind(_unless_unlimited(_memory), _STRING_OR_NUMBER)]
StartRate = Annotated[Rate, Kind(parse_rate, _STRING)]
