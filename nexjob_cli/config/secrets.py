"""The parts of a jobs file that come from outside it and must not be shown: env files and destinations."""

import re
from hashlib import sha256

from nexjob_cli.config.files import resolve
from nexjob_cli.config.findings import Place
from nexjob_cli.config.variables import VARIABLE, expand, read_env_file
from nexjob_cli.model.errors import InputError

MAIL_RECIPIENT = re.compile(r"\w[\w.+=%'$-]*(@[\w.-]+)?")  # never what sendmail would take for an option

_SHAPES = {
    "notify": (
        rf"[A-Za-z][\w+.-]*://.*|{MAIL_RECIPIENT.pattern}",
        "each must be one Apprise URL, mail address or local user; give several as a list",
    ),
    "ping": (r"(?i)https?://\S+", "it must be a URL that starts with http:// or https://"),
}


class Secrets:
    """A client may lack these, so what is missing is a fault rather than an error."""

    def __init__(self, root: str, env_files: tuple[str, ...], place: Place) -> None:
        self.env_files: dict[str, dict[str, str]] = {}  # by path
        self.destinations: dict[str, str] = {}  # by id
        self._root = root
        self.shared = self.variables(env_files, place)

    def variables(self, env_files: tuple[str, ...], place: Place) -> dict[str, str]:
        variables: dict[str, str] = {}
        for name in env_files:
            path = resolve(self._root, name)
            if path not in self.env_files:
                self.env_files[path] = {}
                try:
                    self.env_files[path] = read_env_file(path)
                except InputError as error:
                    place.fault(error)
            variables |= self.env_files[path]
        return variables

    def add_destination(self, written: str, place: Place) -> None:
        shape, rule = _SHAPES[place.keys[-1]]
        try:
            destination = expand(written, self.shared).strip()
        except InputError as error:
            place.fault(error)
            return
        if re.fullmatch(shape, destination):
            self.destinations[destination_id(written)] = destination
        elif VARIABLE.search(written):
            place.fault(f"once expanded, {rule}")
        else:
            place.error(rule)


def destination_id(written: str) -> str:
    """From the text before expansion, so that it is the same on clients and nodes."""
    return sha256(written.encode()).hexdigest()[:12]
