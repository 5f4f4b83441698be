"""Names for imported jobs: what the line runs, whatever its place in the file."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from zlib import crc32

from nexjob_cli.config.crontab import Entry

# Commands that only prepare or guard the one that matters.
_PREAMBLE = re.compile(r"cd|test|\[\[?|\.|source|export|set|sleep|umask|command|which|true|exit|fi|done|for")
# Words after which the command that matters follows.
_WRAPPER = re.compile(
    r"if|then|else|do|!|exec|env|sudo|nice|ionice|nohup|flock|timeout|time|chronic|cronic|run-one|run-parts"
    r"|bundle|poetry|uv|run|(ba|da|z|k)?sh|(python|php|ruby|perl|node)[0-9.]*"
)
_WRAPPER_ARGUMENT = re.compile(r"-.*|.*=.*|[0-9.]+[smhd]?|.*\.(lock|lockfile|lck|pid)|/(var/)?(run/)?lock/.*")
_SCRIPT_SUFFIX = re.compile(r"\.(sh|bash|py|php|rb|pl|js)$")
_LONGEST = 40


def job_names(entries: Sequence[Entry]) -> list[str]:
    """Lines that run the same program are told apart by a hash of each, and identical lines by number."""
    names = [_name_of(entry.command) for entry in entries]
    uses = Counter(names)
    seen: Counter[str] = Counter()
    unique = []
    for name, entry in zip(names, entries, strict=True):
        if uses[name] > 1:
            line = repr((entry.cron, entry.user, entry.command, entry.stdin))
            name = f"{name}-{crc32(line.encode()) & 0xFFFF:04x}"
        seen[name] += 1
        unique.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return unique


def _name_of(command: str) -> str:
    without_redirections = re.sub(r"[0-9&]?[<>]+&?\s*[^\s;&|)]*|\s#.*|[\"']", "", command[:2000])
    simple_commands = [
        words for part in re.split(r"[;&|()`]|[{}](?!\S)", without_redirections) if (words := part.split())
    ]
    candidates = [_essential(words) for words in simple_commands] + simple_commands
    program, *arguments = next(filter(None, candidates), ["job"])
    name = _SCRIPT_SUFFIX.sub("", PurePosixPath(program).name)
    if arguments and re.fullmatch(r"[A-Za-z][A-Za-z_:-]+", arguments[0]):
        name += f"-{arguments[0]}"
    name = re.sub(r"[^A-Za-z0-9]+|(?<=[a-z])(?=[A-Z])", "-", name).lower()[:_LONGEST].strip("-")
    return name if re.search("[a-z]", name) else "job"


def _essential(words: list[str]) -> list[str]:
    for index, word in enumerate(words):
        program = PurePosixPath(word).name or word
        if _PREAMBLE.fullmatch(program):
            break
        names_a_user = index > 0 and words[index - 1] == "-u" and "sudo" in " ".join(words[:index])
        if not (_WRAPPER.fullmatch(program) or _WRAPPER_ARGUMENT.fullmatch(word) or names_a_user):
            return words[index:]
    return []
