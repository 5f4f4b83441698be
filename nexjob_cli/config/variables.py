"""Env files, and ${VAR} in the few keys that hold secrets."""

import io
import os
import re
from collections.abc import Mapping

from nexjob_cli.config.files import read_text
from nexjob_cli.model.errors import ConfigError, InputError

VARIABLE = re.compile(r"\$\{(\w+)(?::-([^${}]*))?\}")


def read_env_file(path: str) -> dict[str, str]:
    from dotenv.parser import parse_stream

    variables, problems = {}, []
    for entry in parse_stream(io.StringIO(read_text(path), newline=None)):
        text = entry.original.string
        if entry.error or "\0" in text or (entry.key and "=" in entry.key):
            line = entry.original.line + text.removesuffix(text.lstrip()).count("\n")
            problems.append(f"{path}: line {line} is not NAME=value; check its quotes")
        elif entry.key and entry.value is not None:
            variables[entry.key] = entry.value
    if problems:
        raise ConfigError(problems)
    return variables


def expand(text: str, from_files: Mapping[str, str]) -> str:
    """Replace each ${VAR} and ${VAR:-default}. The environment wins over env files."""

    def value_of(reference: re.Match[str]) -> str:
        name, default = reference.groups()
        value = os.environ.get(name) or from_files.get(name) or default
        if value is None:
            raise InputError(f"${{{name}}} is not set; export it, or add it to the env_file")
        return value

    return VARIABLE.sub(value_of, text)
