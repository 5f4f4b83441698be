import os
import pwd

from nexjob_cli.config import import_crontabs
from tests.daemon.helpers import Mailbox, output_of
from tests.execution.rig import needs_root

ME = pwd.getpwuid(os.geteuid())
CRONTAB = r"""
WORD = "first $HOME"
0 0 1 1 * echo $WORD $SECRET $PWD $LOGNAME $SHELL $PATH
WORD=second
MAILTO=ops@example.com
0 0 2 1 * printf '\%s ' $WORD; date -u -d @0 +\%H:\%M; cat; exit 1%one%two
0 0 3 1 * false
MAILTO=""
0 0 4 1 * uname
"""


def run_every_job(project, env):
    ids = [project.client.trigger_schedule(name) for name in project.client.jobs_file.jobs]
    project.burst(env=env)
    return ids


def test_it_behaves_as_it_did_under_cron(project):
    project.run("import-crontab", "--user", ME.pw_name, "-o", "jobs.toml", input=CRONTAB)
    mailbox = Mailbox(project)
    ids = run_every_job(project, mailbox.env | {"SECRET": "the daemon's"})
    printed = [project.client.output(job_id).decode() for job_id in ids]
    assert printed[0] == f"first $HOME {ME.pw_dir} {ME.pw_name} /bin/sh /usr/bin:/bin\n"
    assert printed[1] == "second 00:00\none\ntwo\n"
    assert [project.client.get(job_id).attempt for job_id in ids] == [1, 1, 1, 1]
    mail = {message["To"]: message.get_content() for message in mailbox.messages()}
    assert len(mailbox.messages()) == 2  # for output, whatever the exit code
    assert mail[ME.pw_name].endswith(printed[0]) and mail["ops@example.com"].endswith(printed[1])


@needs_root
def test_a_system_account_with_no_home_runs_its_jobs_all_the_same(sqlite_project):
    crontab = b'MAILTO=""\n@yearly nobody id -un\n'
    sqlite_project.write("jobs.toml", import_crontabs([("crontab", crontab)], system=True, user=None).toml)
    [job_id] = run_every_job(sqlite_project, {})
    assert output_of(sqlite_project, job_id) == "nobody\n"
