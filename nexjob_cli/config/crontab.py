"""Reads a crontab as Debian's cron does, with cronie's additions."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

from nexjob_cli.config.files import check_size
from nexjob_cli.model.cron import DAY, FIELDS, WEEKDAY, Field
from nexjob_cli.model.errors import ConfigError, InputError
from nexjob_cli.model.times import zone_name
from nexjob_cli.model.timing import normal_cron

_ASSIGNMENT = re.compile(r"""(["']?)([^\s="']+)\1[ \t]*=[ \t]*(.*)""")
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_COLUMN_HEADINGS = re.compile(r"(?i)\bdom\b|\bday of week\b|\* +\* |user-name")
_MOST_VARIABLES = 1000  # each job keeps a copy


class Entry(NamedTuple):
    place: str  # file:line
    cron: str
    user: str
    command: str
    stdin: str | None
    env: dict[str, str]  # the assignments above its line
    mail_only_on_failure: bool
    comment: str | None


def parse_crontab(name: str, data: bytes, owner: str | None) -> list[Entry]:
    """With no owner it is a system crontab, whose lines name their users."""
    check_size(name, data)
    entries, problems = [], []
    env: dict[str, str] = {}
    for number, line, comment in _lines(data):
        place = f"{name}:{number}"
        try:
            if _NOT_TEXT.search(line):
                raise InputError("this line is not UTF-8; save the file as UTF-8")
            if assignment := _ASSIGNMENT.fullmatch(line):
                if len(env) == _MOST_VARIABLES:
                    raise InputError(f"a crontab may set at most {_MOST_VARIABLES:,} variables")
                env = env | {assignment[2]: _value(assignment[2], assignment[3])}
            else:
                entries.append(_entry(place, line, owner, env, comment))
        except InputError as error:
            problems.append(f"{place}: {error}")
    if problems:
        raise ConfigError(problems)
    return entries


def _lines(data: bytes) -> Iterator[tuple[int, str, str | None]]:
    """Each line that means something, with the comment above it if that reads as a description."""
    comments: list[str] = []
    # Cron does not decode at all, so a comment in another encoding must not be an error.
    for number, raw in enumerate(re.split(r"\r\n?|\n", data.decode("utf-8-sig", "surrogateescape")), 1):
        line = raw.strip(" \t")
        if line.startswith("#"):
            comments.append(" ".join(line.strip("#").split()))
            continue
        if line.strip():
            yield number, line, _description(comments)
        comments = []


def _description(comments: list[str]) -> str | None:
    prose = [text for text in comments if text[:1].isalpha() and not _COLUMN_HEADINGS.search(text)]
    text = " ".join(prose)
    return text if 0 < len(prose) <= 2 and text.isprintable() and "=" not in text else None


def _value(name: str, written: str) -> str:
    is_quoted = len(written) > 1 and written[0] == written[-1] and written[0] in "'\""
    value = written[1:-1] if is_quoted else written
    if name == "CRON_TZ" and value:
        zone_name(value)
    if name == "RANDOM_DELAY" and not re.fullmatch(r"[0-9]{0,4}", value):
        raise InputError("RANDOM_DELAY must be a number of minutes")
    return value


def _entry(place: str, line: str, owner: str | None, env: dict[str, str], comment: str | None) -> Entry:
    line = line.removeprefix("-")  # it only keeps the run out of cron's log
    if not re.match(r"[0-9*@~]", line):
        # The line is not shown, as it may hold a password.
        hint = "remove the word export" if line.startswith("export ") else "put # before a comment"
        raise InputError(f"this is neither a schedule with a command nor NAME=value; {hint}")
    width = 1 if line.startswith("@") else 5
    words = line.split(maxsplit=width if owner else width + 1)
    cron = _schedule(words[:width], seed=crc32(line.encode()))
    if len(words) <= (width if owner else width + 1):
        raise InputError("a command must follow the schedule" + ("" if owner else " and the user"))
    if re.match(r"[*?](/[0-9]+)?\s", f"{words[width]} "):
        raise InputError("the schedule has more than five fields; remove one")
    if not owner and not re.fullmatch(r"\w[\w.$-]*", words[width]):
        raise InputError("a user must follow the schedule; if this is a user's crontab, give --user NAME")
    command, stdin = _split_at_percent(re.sub(r"^-n\s+", "", words[-1]))
    if not command.strip():
        raise InputError("the command is empty, as % ends it; write \\% for a percent sign")
    only_on_failure = bool(re.match(r"-n\s", words[-1]))
    return Entry(place, cron, owner or words[width], command, stdin, env, only_on_failure, comment)


def _schedule(words: list[str], seed: int) -> str:
    if len(words) == len(FIELDS):
        words = [_with_picks(word, field, seed) for word, field in zip(words, FIELDS, strict=True)]
    return normal_cron(" ".join(words))


def _with_picks(text: str, field: Field, seed: int) -> str:
    """cronie picks from a~b at random. Here the line decides, so that an import can be repeated."""

    def pick(span: re.Match[str]) -> str:
        low, high = int(span[1] or field.low), int(span[2] or {DAY: 28, WEEKDAY: 6}.get(field, field.high))
        if not field.low <= low <= high <= field.high:
            return span[0]
        return str(low + crc32(field.name.encode(), seed) % (high - low + 1))

    return re.sub(r"(?<![^,])([0-9]{0,2})~([0-9]{0,2})(?![^,])", pick, text)


def _split_at_percent(text: str) -> tuple[str, str | None]:
    """The first unescaped % ends the command. The rest is stdin, where each further one is a newline."""
    unescaped = re.sub(r"\\.|%", lambda found: {"%": "\n", "\\%": "%"}.get(found[0], found[0]), text)
    command, _, stdin = unescaped.partition("\n")
    return command, (stdin.removesuffix("\n") + "\n" if stdin else None)
