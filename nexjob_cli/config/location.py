"""Finding the jobs file and the database."""

import os
import re
from typing import NamedTuple

from nexjob_cli.config.files import check_trusted, read_toml, resolve, status_of, working_folder
from nexjob_cli.config.variables import VARIABLE, expand, read_env_file
from nexjob_cli.model.errors import ConfigError, InputError

SYSTEM_CONFIG = "/etc/nexjob/jobs.toml"
SYSTEM_DATABASE = "/var/lib/nexjob/nexjob.db"

_FORMS = "use a path, sqlite:///path or postgresql://user@host/name"


class Location(NamedTuple):
    config: str | None  # absolute, with symlinks kept
    database: str  # an absolute SQLite path, or a Postgres URL
    is_found: bool = False  # the jobs file was not named


def locate(
    config: str | os.PathLike[str] | None = None, db: str | os.PathLike[str] | None = None
) -> Location:
    """Nothing is created, and the file is read only if the database is not named otherwise."""
    named_file = _named_config(config or os.environ.get("NEXJOB_CONFIG"))
    path = named_file or _found_config()
    if named := db or os.environ.get("NEXJOB_DB"):
        database = _database(os.fspath(named), "")
    else:
        database = (path and _database_in_file(path)) or _default_database(path)
    return Location(path, database, is_found=path != named_file)


def _named_config(named: str | os.PathLike[str] | None) -> str | None:
    if not named:
        return None
    path = os.path.expanduser(named)
    # The kernel takes ".." from the real folder, not from the symlink that led there.
    path = os.path.abspath(path) if os.path.isabs(path) or ".." in path else resolve(working_folder(), path)
    if os.path.isdir(path):
        raise ConfigError([f"{path}: it is a folder; name the jobs file in it"])
    status_of(path)
    return path


def _found_config() -> str | None:
    from platformdirs import user_config_dir

    here, users = (
        os.path.join(folder, "jobs.toml") for folder in (working_folder(), user_config_dir("nexjob"))
    )
    for path in (here, users, SYSTEM_CONFIG):
        if os.path.lexists(path):
            check_trusted(path)
            return path
    return None


def _default_database(config: str | None) -> str:
    from platformdirs import user_data_dir

    return SYSTEM_DATABASE if config == SYSTEM_CONFIG else os.path.join(user_data_dir("nexjob"), "nexjob.db")


def _database_in_file(path: str) -> str | None:
    document, folder = read_toml(path), os.path.dirname(path)
    written = document.get("database")
    if written is None:
        return None
    try:
        if not isinstance(written, str):
            raise InputError(f"it must be text; {_FORMS}")
        variables: dict[str, str] = {}
        if any(not os.environ.get(name) for name, _ in VARIABLE.findall(written)):
            names = document.get("env_file", [])
            for name in names if isinstance(names, list) else [names]:
                variables |= read_env_file(resolve(folder, str(name)))
        return _database(expand(written, variables), folder)
    except InputError as error:
        raise ConfigError([f"{path}: database: {error}"]) from None


def _database(given: str, folder: str) -> str:
    """No message here quotes more than the scheme, since the rest may hold a password."""
    text = given.strip()
    if url := re.match(r"([A-Za-z][\w+.-]{1,30}):(/+)", text):
        scheme = url[1].lower()
        if scheme in ("postgres", "postgresql") and len(url[2]) >= 2:
            return scheme + text[len(scheme) :]
        if scheme != "sqlite" or len(url[2]) < 3:
            raise InputError(f"the database cannot start with {url[0]}; {_FORMS}")
        text = _sqlite_path(text[len("sqlite:///") :], folder)
    if re.search(r"(?:^|\s)(?:host|dbname|user|password|service)\s*=|^[^/@:]*:[^/@]*@|://", text):
        raise InputError(f"the database looks like connection settings, but is not a URL; {_FORMS}")
    if not text or "\0" in text or text == ":memory:":
        raise InputError(f"the database must be a file or a server; {_FORMS}")
    return os.path.abspath(resolve(folder, text))


def _sqlite_path(path: str, folder: str) -> str:
    """As in SQLAlchemy, three slashes are relative. People also write sqlite:///var/x.db, and mean /var."""
    parent = os.path.dirname(path)
    meant_absolute = not os.path.isdir(resolve(folder, parent)) and os.path.isdir(f"/{parent}")
    return f"/{path}" if meant_absolute else path
