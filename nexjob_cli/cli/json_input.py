"""Strict JSON from an argument or a file, in bounded memory. Each mistake is given with its place."""

import codecs
import io
import json
import os
import re
from collections.abc import Iterator
from typing import BinaryIO, NoReturn

from nexjob_cli.cli.files import label_of, open_to_read
from nexjob_cli.model.errors import InputError
from nexjob_cli.runner.values import MAX_JSON_BYTES, MAX_JSON_DEPTH

# The most text that one value may take. Escapes and indentation do not count towards the real limit.
_WINDOW = 7 * MAX_JSON_BYTES
_USUAL_WINDOW = 256 * 1024  # until a value needs more
_CHUNK = 256 * 1024
_NEAR_THE_END = 16  # a word or a number that stops here may have been cut short

_SPACE = re.compile(r"[ \t\n]*")
_LINE_END = re.compile(r"[ \t]*(\n|\Z)")
_NOT_UTF_8 = "[\udc80-\udcff]"
_STRING_OR_CONSTANT = r'"(?:[^"\\]|\\.)*+"|(NaN|-?Infinity)'
_QUOTING_HINT = """put the JSON in single quotes, with double quotes inside: --input '{"name": "text"}'"""


class _NotANumber(Exception):
    pass


def _refuse_constant(name: str) -> NoReturn:
    raise _NotANumber


_decoder = json.JSONDecoder(parse_constant=_refuse_constant)


def read_input(given: str) -> object:
    """The value of --input: JSON, @FILE or -."""
    if given == "-" or given.startswith("@"):
        name = os.path.expanduser(given.removeprefix("@"))
        with open_to_read(name) as file:
            return JsonReader(file, label_of(name)).only_value()
    hint = f"to read that file, write --input @{given}" if os.path.isfile(given) else _QUOTING_HINT
    return JsonReader(io.BytesIO(os.fsencode(given)), "--input", hint).only_value()


def count_object_lines(file: BinaryIO) -> int:
    """How many records a JSON Lines file has at least, found without parsing. Leaves it where it was."""
    start, count = file.tell(), 0
    if file.read(64).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
        count = 1 + sum(chunk.count(b"}\n{") + chunk.count(b"}\r\n{") for chunk in _chunks_from(file, start))
    file.seek(start)
    return count


def _chunks_from(file: BinaryIO, start: int) -> Iterator[bytes]:
    file.seek(start)
    while chunk := file.read(_CHUNK) + file.readline(_WINDOW) + file.read(1):  # so as not to split a match
        yield chunk


class JsonReader:
    """Holds a window on the text, with room for the next whole value."""

    def __init__(self, file: BinaryIO, label: str, hint: str | None = None) -> None:
        self._file = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")
        self._label, self._hint = label, hint
        self._text, self._at, self._has_all = "", 0, False
        self._window = _USUAL_WINDOW
        self._passed = 0  # characters that have left the window
        self._line, self._line_start, self._counted_to = 1, 0, 0

    @property
    def characters_read(self) -> int:
        return self._passed + self._at

    def only_value(self) -> object:
        if not self._peek():
            raise InputError(f"{self._label} is empty: expected JSON, such as {{}}")
        value = self._value()
        if self._peek():
            self._invalid("expected one value, but there is more")
        return value

    def records(self) -> Iterator[tuple[int, object]]:
        """Each value of JSON Lines or of one JSON array, with the line that it starts on."""
        return self._elements() if self._peek() == "[" and not self._is_one_of_many() else self._lines()

    def _lines(self) -> Iterator[tuple[int, object]]:
        while self._peek():
            yield self._count_lines(self._at), self._value()
            if not _LINE_END.match(self._text, self._at):
                self._invalid("expected the line to end: give one value a line, or one array of them all")

    def _elements(self) -> Iterator[tuple[int, object]]:
        self._at += 1
        mark = self._peek()
        while mark != "]":
            yield self._count_lines(self._at), self._value()
            if (mark := self._peek()) == ",":
                self._at += 1
                self._peek()
            elif mark != "]":
                self._invalid("expected ',' or ']'")
        self._at += 1
        if self._peek():
            self._invalid("there is more after the end of the array")

    def _is_one_of_many(self) -> bool:
        """Whether the array here is the first of several lines, each a record."""
        if self._text.find("\n", self._at, len(self._text) - _NEAR_THE_END) < 0:
            self._widen()
        end = self._text.find("\n", self._at)
        if end < 0 or self._text[end:].isspace():
            return False
        try:
            json.loads(self._text[self._at : end])
        except (ValueError, RecursionError):
            return False
        return True

    def _peek(self) -> str:
        """Skips space, and returns the next character, or "" at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            assert space
            self._at = space.end()
            if self._has_all or len(self._text) - self._at > self._window:
                return self._text[self._at : self._at + 1]
            self._read_more()

    def _widen(self) -> bool:
        """False if there is no more to be seen."""
        if self._has_all or self._window == _WINDOW:
            return False
        self._window = _WINDOW
        self._peek()
        return True

    def _read_more(self) -> None:
        self._count_lines(self._at)
        size = max(_CHUNK, self._window // 4)
        more = self._file.read(size)
        self._text, self._has_all = self._text[self._at :] + more, len(more) < size
        self._line_start -= self._at
        self._passed += self._at
        self._at = self._counted_to = 0
        if not more.isascii() and (bad := re.search(_NOT_UTF_8, self._text)):
            self._refuse("this is not UTF-8 text: save it as UTF-8", bad.start())

    def _value(self) -> object:
        try:
            value, end = _decoder.raw_decode(self._text, self._at)
        except json.JSONDecodeError as error:
            if self._widen():
                return self._value()
            is_cut_off = error.pos > len(self._text) - _NEAR_THE_END or error.msg.startswith("Unterminated")
            if is_cut_off and not self._has_all:
                self._refuse("input is larger than the limit of 1 MiB: pass a path or an id instead")
            self._invalid(_cause(error), error.pos)
        except _NotANumber:
            found = next(m for m in re.compile(_STRING_OR_CONSTANT).finditer(self._text, self._at) if m[1])
            self._refuse(f"{found[1]} is not JSON: use null or a string", found.start())
        except RecursionError:
            self._refuse(f"input is nested deeper than the limit of {MAX_JSON_DEPTH} levels: flatten it")
        except ValueError:
            self._refuse("a number here has too many digits: write it as a string")
        if end > len(self._text) - _NEAR_THE_END and self._widen():
            return self._value()
        self._at = end
        return value

    def _count_lines(self, position: int) -> int:
        if breaks := self._text.count("\n", self._counted_to, position):
            self._line += breaks
            self._line_start = self._text.rindex("\n", self._counted_to, position) + 1
        self._counted_to = position
        return self._line

    def _invalid(self, cause: str, position: int | None = None) -> NoReturn:
        self._refuse("; ".join(filter(None, [f"invalid JSON: {cause}", self._hint])), position)

    def _refuse(self, problem: str, position: int | None = None) -> NoReturn:
        position = self._at if position is None else position
        line = self._count_lines(position)
        raise InputError(f"{self._label}: line {line}, column {position - self._line_start + 1}: {problem}")


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos : error.pos + 20].partition("\n")[0]
    if error.pos >= len(error.doc):
        return "it ends too early; a closing bracket or a value is missing"
    if rest.startswith(("//", "/*", "#", "```")):
        return f"JSON has no comments or Markdown, so remove {rest!r}"
    if rest.startswith(("}", "]")) and error.doc[: error.pos].rstrip().endswith(","):
        return f"remove the comma before {rest[0]!r}"
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    return cause[0].lower() + cause[1:] + (f" at {rest!r}" if rest else "")
