"""A job's output: unchanged for a pipe, and for a terminal with nothing left that could disturb it."""

import codecs
import os
import re
from typing import Self, TextIO

from nexjob_cli.model.text import printable

_COLOUR = r"\x1b\[[0-9;:]{0,64}m"
_COLOUR_OR_CONTROL = rf"({_COLOUR})|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
_START_OF_COLOUR = r"\x1b(\[[0-9;:]{0,64})?\Z"


class OutputWriter:
    """A terminal keeps the job's colours, tabs and carriage returns. Other controls are spelled out."""

    def __init__(self, stream: TextIO) -> None:
        self.is_mid_line = False
        self._stream = stream
        self._is_terminal = stream.isatty()
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._held = ""
        self._is_coloured = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end_line()

    def write(self, data: bytes) -> None:
        if self._is_terminal:
            text = self._held + self._decoder.decode(data)
            unfinished = re.search(_START_OF_COLOUR, text)
            self._held = unfinished[0] if unfinished else ""
            self._show(text.removesuffix(self._held))
        else:
            self._stream.flush()
            self._stream.buffer.write(data)
            self.is_mid_line = not data.endswith(b"\n")
        self._stream.flush()

    def end_line(self, *, in_a_pipe_too: bool = False) -> None:
        """Leaves a terminal at the start of a line, in its own colours."""
        if self._is_terminal:
            self._show(self._held + self._decoder.decode(b"", final=True))
            self._stream.write("\x1b[0m" * self._is_coloured + "\n" * self.is_mid_line)
            self._stream.flush()
            self._held, self._is_coloured, self.is_mid_line = "", False, False
        elif in_a_pipe_too and self.is_mid_line:
            self.write(b"\n")

    def _show(self, text: str) -> None:
        self._stream.write(re.sub(_COLOUR_OR_CONTROL, self._harmless, text))
        if visible := re.sub(_COLOUR, "", text):
            self.is_mid_line = not visible.endswith("\n")

    def _harmless(self, found: re.Match[str]) -> str:
        if not found[1]:
            return printable(found[0])
        if os.environ.get("NO_COLOR"):
            return ""
        self._is_coloured = True
        return found[0]


def lines_of(data: bytes) -> list[str]:
    """The lines as a terminal would leave them, without colour."""
    text = re.sub(_COLOUR, "", data.decode(errors="backslashreplace")).rstrip()
    return [line.rstrip("\r").rpartition("\r")[2].expandtabs() for line in text.split("\n")] if text else []
