"""Alerts as ordinary command jobs."""

import sys

from nexjob_cli.execution import send_alert
from nexjob_cli.model.launch import Launch


def alert_launch(destination: str, base: Launch) -> Launch:
    """Sends the alert that it gets as input. Of `base` it keeps the folder and variables, such as a proxy."""
    # The job's own Python settings are not meant for nexjob's interpreter.
    env = tuple((name, value) for name, value in base.env if not name.startswith("PYTHON"))
    return Launch(
        root=base.root,
        command=(sys.executable, "-P", send_alert.__file__),
        env=(*env, (send_alert.DESTINATION_VARIABLE, destination)),  # not argv, which every user can read
    )
