"""What reading a jobs file turns up, and where. Reading goes on past a problem, to list them all."""

import json
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from nexjob_cli.model.errors import ConfigError

_MOST_LISTED = 200


@dataclass(slots=True)
class Findings:
    errors: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # these stop a node, but not a client
    warnings: list[str] = field(default_factory=list)


class Place(NamedTuple):
    """A key's path in a file. `place / "key"` is the place one level down."""

    findings: Findings
    file: str
    keys: tuple[str, ...] = ()

    def __truediv__(self, key: str) -> "Place":
        return Place(self.findings, self.file, (*self.keys, key))

    def __str__(self) -> str:
        return f"{self.file}: {'.'.join(map(_as_in_toml, self.keys))}"

    def error(self, message: object) -> None:
        self.findings.errors.append(f"{self}: {message}")

    def fault(self, message: object) -> None:
        self.findings.faults.append(f"{self}: {message}")

    def warn(self, message: object) -> None:
        self.findings.warnings.append(f"{self}: {message}")


def refusal(errors: list[str]) -> ConfigError:
    more = [f"and {len(errors) - _MOST_LISTED:,} more"] if len(errors) > _MOST_LISTED else []
    return ConfigError(errors[:_MOST_LISTED] + more)


def _as_in_toml(key: str) -> str:
    shown = key if len(key) <= 80 else f"{key[:77]}..."
    return (
        shown if re.fullmatch(r"[\w-]+", shown) else json.dumps(shown, ensure_ascii=not shown.isprintable())
    )
