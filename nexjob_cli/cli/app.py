"""The top-level command, and the list of all others."""

from typing import Annotated, Any

import typer

from nexjob_cli.cli.mistakes import exit_on_mistakes
from nexjob_cli.cli.parsing import Group
from nexjob_cli.model.version import VERSION

# Each is module:name within cli.commands, and is a function or a Family. Only the one called is imported.
SECTIONS = {
    "Start jobs": {
        "enqueue": "enqueue:enqueue",
        "batch": "enqueue:batch",
        "run": "run:run",
        "daemon": "daemon:daemon",
    },
    "Watch jobs": {
        "ls": "ls:ls",
        "show": "show:show",
        "logs": "logs:logs",
        "wait": "wait:wait",
        "status": "status:status",
        "top": "top:top",
        "dashboard": "dashboard:dashboard",
    },
    "Control jobs": {
        "cancel": "control:cancel",
        "requeue": "control:requeue",
        "run-now": "control:run_now",
        "rm": "control:rm",
        "progress": "progress:progress",
        "queue": "queue:queue",
        "schedule": "schedule:schedule",
    },
    "Set up": {
        "init": "init:init",
        "check": "check:check",
        "import-crontab": "import_crontab:import_crontab",
        "systemd": "systemd:systemd",
        "db": "db:db",
    },
}


class _Root(Group):
    sections = SECTIONS

    def invoke(self, ctx: Any) -> Any:
        with exit_on_mistakes():  # ahead of typer's own handling, which would report a closed pipe as failure
            return super().invoke(ctx)


app = typer.Typer(name="nexjob", cls=_Root, context_settings={"help_option_names": ["-h", "--help"]})


def _print_version(ctx: typer.Context, wanted: bool) -> None:
    if wanted and not ctx.resilient_parsing:
        print(f"nexjob {VERSION}")
        raise typer.Exit


@app.callback()
def nexjob(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """One command that replaces cron and a job queue, on SQLite or Postgres.

    Examples:
      nexjob enqueue mymod:job --input '{"order": 7}' --tag tenant:acme
      nexjob daemon
      nexjob ls --tag tenant:acme
      nexjob enqueue --help
    """


def run() -> int:
    with exit_on_mistakes():
        return int(typer.main.get_command(app).main(prog_name="nexjob", standalone_mode=False) or 0)
