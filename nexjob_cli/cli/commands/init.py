"""`init`."""

import shlex
from typing import Annotated

from nexjob_cli import config
from nexjob_cli.cli import display
from nexjob_cli.cli.display.cells import Styled, dim
from nexjob_cli.cli.options import argument
from nexjob_cli.model.hints import listed

_NEXT_STEPS = {
    "nexjob check": "see what the file means",
    "nexjob enqueue hello": "add a job",
    "nexjob daemon": "run jobs and schedules, until Ctrl-C",
    "nexjob ls": "see what ran",
}


def init(folder: Annotated[str, argument("FOLDER", "Where to write. Default: here.")] = ".") -> None:
    """Write a first jobs file and a Python job.

    They run as they are. Nothing is overwritten.

    Examples:
      nexjob init
    """
    paths = config.write_starter(folder)
    display.remark(f"Wrote {listed([*map(str, paths)])}. Next:")
    if folder != ".":
        display.remark(Styled(f"  cd {shlex.quote(folder)}", "bold"))
    for command, purpose in _NEXT_STEPS.items():
        display.remark(Styled(f"  {command:24}", "bold"), dim(f"# {purpose}"))
