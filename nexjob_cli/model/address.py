"""A database's address: a SQLite path, or a Postgres URL whose password must stay out of sight."""

import re
from urllib.parse import unquote

_USER_PASSWORD = re.compile(r"(?<=://)([^:@/]*):(.*)@(?=[^@]*$)", re.DOTALL)
_QUERY_PASSWORD = re.compile(r"(?<=[?&])(ssl)?password=([^&]*)(&|$)")
_WELL_FORMED = re.compile(r"postgres(ql)?://([^@/]*@)?[^@/?]*(/[^@?]*)?(\?.*)?")


def is_postgres(address: str) -> bool:
    return address.startswith(("postgres://", "postgresql://"))


def is_well_formed(url: str) -> bool:
    """False when a stray @ or / would make part of the password look like a host, and so be quoted."""
    return _WELL_FORMED.fullmatch(url) is not None


def split_password(address: str) -> tuple[str, str | None]:
    """The address without its password, and the password."""
    if not is_postgres(address):
        return address, None
    base, mark, query = address.rpartition("?")
    if not (mark and "=" in query and is_well_formed(address)):
        base, mark, query = address, "", ""
    passwords = [found[2] for found in _USER_PASSWORD.finditer(base)]
    passwords += [found[2] for found in _QUERY_PASSWORD.finditer(mark + query) if not found[1]]
    public = _USER_PASSWORD.sub(r"\1@", base) + _QUERY_PASSWORD.sub("", mark + query).rstrip("?&")
    return public, unquote(passwords[-1]) if passwords else None


def shown(address: str) -> str:
    return split_password(address)[0]
