"""Reading the files that users write, and deciding whether to trust them."""

import os
import re
import stat
from typing import Any

from nexjob_cli.model.errors import ConfigError

MAX_BYTES = 10 << 20

_CURES = {
    PermissionError: "try sudo",
    FileNotFoundError: "check the path",
    NotADirectoryError: "check the path",
    IsADirectoryError: "name a file in it",
}


def read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise unreadable(path, error) from None
    check_size(path, data)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError([f"{path}: line {line} is not UTF-8; save the file as UTF-8"]) from None


def read_toml(path: str) -> dict[str, Any]:
    import tomllib

    text = read_text(path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ConfigError([f"{path}: it is nested too deeply; flatten its arrays and tables"]) from None
    except ValueError as error:
        # The line itself is never shown, as it may hold a password.
        raise ConfigError([f"{path}: not valid TOML: {error}{_syntax_hint(str(error), text)}"]) from None


def _syntax_hint(message: str, text: str) -> str:
    place = re.search(r"\(at line (\d+)", message)
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    if "\N{NO-BREAK SPACE}" in line:
        return "; that line has a no-break space, as text from a web page does: retype its spaces"
    if "\r" in line.removesuffix("\r"):
        return "; save the file with LF or CRLF line ends"
    if message.startswith(("Invalid value", "Expected newline")):
        return '; text needs straight quotes, as in timeout = "5m"'
    if message.startswith("Invalid statement"):
        return "; each line must be key = value, a [table] or a # comment"
    if message.startswith(("Cannot overwrite", "Cannot declare")):
        return "; give each key and table only once"
    if message.startswith("Unescaped '\\'"):
        return "; text with a backslash goes in 'single quotes'"
    return ""


def check_size(name: str, data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise ConfigError([f"{name}: it is larger than the limit of 10 MiB; split it"])


def unreadable(path: str, error: OSError) -> ConfigError:
    return ConfigError([f"{path}: cannot read it: {cause_and_cure(error)}"])


def cause_and_cure(error: OSError) -> str:
    cure = next((f"; {text}" for kind, text in _CURES.items() if isinstance(error, kind)), "")
    return f"{error.strerror}{cure}"


def status_of(path: str) -> os.stat_result:
    try:
        return os.stat(path)
    except OSError as error:
        raise unreadable(path, error) from None


def check_trusted(path: str, included_by: str | None = None) -> None:
    """Refuse a file that someone else could have planted. An include may be as open as what includes it."""
    found = status_of(path)
    includer = status_of(included_by) if included_by else None
    otherwise = "" if includer else ", or name it with --config"
    if not stat.S_ISREG(found.st_mode):
        raise ConfigError([f"{path}: it is not a regular file; move it away"])
    if found.st_mode & stat.S_IWOTH and not (includer and includer.st_mode & stat.S_IWOTH):
        raise ConfigError([f"{path}: refused, as it is world-writable; run chmod o-w on it{otherwise}"])
    if found.st_uid not in (0, os.geteuid(), includer and includer.st_uid):
        raise ConfigError([f"{path}: refused, as it belongs to another user; chown it{otherwise}"])


def resolve(folder: str, path: str) -> str:
    """An absolute path with symlinks kept, so that a switched release is seen."""
    return os.path.normpath(os.path.join(folder, os.path.expanduser(path)))


def working_folder() -> str:
    """The working folder as the shell spells it, through any symlink."""
    try:
        physical = os.getcwd()
    except FileNotFoundError:
        raise ConfigError(["the working folder no longer exists; cd to one that does"]) from None
    logical = os.environ.get("PWD", "")
    return logical if os.path.isabs(logical) and os.path.realpath(logical) == physical else physical
