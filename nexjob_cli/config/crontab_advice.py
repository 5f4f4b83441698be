"""What someone who is leaving cron needs to be told."""

import re
import shlex
from collections.abc import Iterator, Mapping

from nexjob_cli.config.crontab import Entry
from nexjob_cli.model.cron import REBOOT
from nexjob_cli.model.cron_words import cron_warnings

HEADER = """\
# Imported from cron. These jobs behave as they did there. Keys that would improve on that:
#   timeout = "1h"                        stop a run that hangs
#   retries = 3                           try again after a failure
#   overlap = "skip"                      never start while the last run is still going
#   misfire = "once"                      catch up on a run that was missed while the machine was off
#   notify_on = ["failure", "recovery"]   alert on the exit code rather than on any output
"""

_VARIABLES = {
    "CRON_TZ": "CRON_TZ now sets the schedule's zone, as in cronie; Debian's cron ignored it",
    "RANDOM_DELAY": "RANDOM_DELAY became jitter, as in cronie; Debian's cron ignored it",
    "TZ": "TZ is passed to commands but, as in cron, does not move their schedules; set timezone for that",
    "MAILFROM": "MAILFROM does not change the sender of nexjob's mail",
    "LOGNAME": "LOGNAME was left out, as cron does not let a crontab change it",
}


def variable_warnings(env: Mapping[str, str]) -> Iterator[str]:
    for name, value in env.items():
        if value and name in _VARIABLES:
            yield _VARIABLES[name]
        if name.endswith(("PATH", "HOME")) and re.search(r"\$|(^|:)~", value):
            yield f"as in cron, nothing in the value of {name} is expanded"


def entry_warnings(entry: Entry, *, is_system: bool) -> Iterator[str]:
    command = entry.command.rstrip()
    if "/run/systemd/system" in command:
        yield "it tests for systemd and may do nothing under it; a timer probably does this work"
    if entry.cron == REBOOT or command.endswith("&"):
        yield "a daemon that it starts will stop when the nexjob service does; give that a unit of its own"
    if entry.cron != REBOOT:
        yield from cron_warnings(entry.cron)
    if entry.stdin is not None:
        yield "as in cron, % ends the command and the rest is its stdin; if that was a slip, mend the command"
    if "\\\\" in command:
        yield "its \\\\ was kept, but some crons pass it to the shell as one backslash; check it"
    if not is_system and re.match(r"(root|www-data|nobody)\s", command):
        yield "its command starts with a user's name; if this is a system crontab, give --system"


def steps_to_switch(system_files: list[str], users: list[str], *, as_root: bool) -> list[str]:
    """Cron goes off before the daemon comes on, so that no job ever runs in both."""
    steps = [
        "Save the jobs where no running daemon reads them yet, and check them: nexjob -c FILE check",
        *(f"Take the jobs out of cron: put # before each job line of {name}" for name in system_files),
    ]
    for user in users:
        crontab = f"crontab -u {shlex.quote(user)}" if as_root else "crontab"
        backup = shlex.quote(f"crontab.{user}.bak")
        steps.append(f"Take the jobs out of cron, keeping a copy: {crontab} -l > {backup} && {crontab} -r")
    install = (
        "sudo nexjob -c FILE systemd --install" if as_root else "nexjob -c FILE systemd --user --install"
    )
    steps.append(f"Only then start the daemon ({install}), or move the file into a running one's jobs.d")
    return steps
