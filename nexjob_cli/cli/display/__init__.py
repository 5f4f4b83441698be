"""All that commands print. Data goes to stdout and remarks to stderr; rich is loaded only for a terminal."""

import json
import sys
from collections.abc import Iterable
from functools import cache
from typing import TextIO

from nexjob_cli.cli.display.cells import Cell, Styled
from nexjob_cli.cli.display.plain import Screen
from nexjob_cli.model.job import View


def stdout() -> Screen:
    return _screen(sys.stdout)


def stderr() -> Screen:
    return _screen(sys.stderr)


@cache
def _screen(stream: TextIO) -> Screen:
    if not stream.isatty():
        return Screen(stream)
    from nexjob_cli.cli.display.terminal import Terminal

    return Terminal(stream)


def remark(*parts: Cell) -> None:
    sys.stdout.flush()  # so that the two streams keep their order when they share a file
    stderr().line(*parts)


def warning(message: str) -> None:
    remark(Styled("warning: ", "bold yellow"), message)


def error(message: str) -> None:
    stderr().line(Styled("error: ", "bold red"), message)


def print_ids(ids: Iterable[int]) -> None:
    sys.stdout.writelines(f"{each}\n" for each in ids)
    sys.stdout.flush()


def print_json(value: object, indent: int | None = 2) -> None:
    print(_encoded(value, indent))


def print_json_array(items: Iterable[object]) -> None:
    """Streams them. In a pipe each has one line, which keeps the array greppable."""
    indent, separator = 2 if sys.stdout.isatty() else None, "["
    for item in items:
        print(separator, _encoded(item, indent), sep="\n", end="")
        separator = ","
    print("[]" if separator == "[" else "\n]")


def _encoded(value: object, indent: int | None) -> str:
    text = json.dumps(value, default=View.to_json, ensure_ascii=False, indent=indent)
    if text.replace("\n", "").isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text)
