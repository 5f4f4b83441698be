"""Files named on the command line, where - is stdin."""

import sys
from typing import BinaryIO

from nexjob_cli.cli import display
from nexjob_cli.config.files import cause_and_cure
from nexjob_cli.model.errors import InputError


def label_of(name: str) -> str:
    return "stdin" if name == "-" else name


def open_to_read(name: str) -> BinaryIO:
    if name == "-" and sys.stdin and sys.stdin.isatty():
        display.remark("Reading from the keyboard: end with Ctrl-D.")
    try:
        return open(0, "rb", closefd=False) if name == "-" else open(name, "rb")
    except OSError as error:
        raise InputError(f"cannot read {label_of(name)}: {cause_and_cure(error)}") from None
