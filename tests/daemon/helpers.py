import email
import email.policy
import os

from tests.support.waiting import wait_until

UNTIL_RELEASED = "while [ ! -e release ]; do sleep 0.02; done"


def output_of(project, job_id):
    """What the job printed, once it has succeeded."""
    project.wait_for(job_id, "succeeded")
    return project.client.output(job_id).decode()


def wait_for_jobs(project, count=1, **filters):
    """The matching jobs, oldest first, once there are that many."""

    def enough():
        jobs = project.client.list(**filters)
        return jobs[::-1] if len(jobs) >= count else None

    return wait_until(enough, what=f"{count} jobs with {filters}")


class Mailbox:
    """A stand-in sendmail, which a daemon finds if it is started with `env`."""

    def __init__(self, project):
        self._folder = project.folder / "mail"
        script = f'#!/bin/sh\ncd {self._folder}\n(echo "X-Arguments: $*"; cat) > $$ && mv $$ $$.eml\n'
        project.write("mail/sendmail", script).chmod(0o755)
        self.env = {"PATH": f"{self._folder}:{os.environ['PATH']}", "no_proxy": "*"}

    def messages(self):
        paths = sorted(self._folder.glob("*.eml"), key=os.path.getmtime)
        return [email.message_from_bytes(path.read_bytes(), policy=email.policy.default) for path in paths]
