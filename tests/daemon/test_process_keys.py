"""Who a job runs as, where, and with what."""

import grp
import json
import os
import pwd
from urllib.parse import urlsplit

from tests.daemon.helpers import output_of
from tests.execution.rig import needs_root

FILE = """
    env_file = "shared.env"
    [jobs]
    env = { command = "echo $A $B $C $DAEMONS", env_file = "own.env", env = { C = "table" } }
    bare = { command = ["env"], inherit_env = false }
    place = { command = "echo ${PWD##*/} $0 $(cat)", cwd = "sub", shell = "/bin/bash", stdin = "in" }
    percent = { command = "date -u -d @0 +%H:%M" }
    input = { command = "cat; echo $NEXJOB_JOB_NAME $NEXJOB_INPUT", input = { a = "$(x)" } }
"""


def write_file(project):
    project.write("shared.env", "A=shared\nB=shared\nC=shared")
    project.write("own.env", "B=own\nC=own")
    project.write("sub/keep", "")
    project.write("jobs.toml", FILE)


def test_each_key_takes_effect_under_a_daemon_and_the_same_under_nexjob_run(sqlite_project):
    project, env = sqlite_project, {"DAEMONS": "inherited"}
    write_file(project)
    ran = {name: project.run("run", name, env=env).stdout for name in ("env", "place")}
    assert not os.path.exists(project.db)
    ids = {name: project.client.enqueue(name) for name in ("env", "bare", "place", "percent", "input")}
    project.burst(env=env)
    printed = {name: output_of(project, job_id) for name, job_id in ids.items()}
    assert printed["env"] == ran["env"] == "shared own table inherited\n"
    assert printed["place"] == ran["place"] == "sub /bin/bash in\n"
    assert printed["percent"] == "00:00\n"
    assert [json.loads(part) for part in printed["input"].split("input")] == [{"a": "$(x)"}] * 2
    bare = dict(line.split("=", 1) for line in printed["bare"].splitlines())
    assert (bare["PATH"], bare["SHELL"], "DAEMONS" in bare) == ("/usr/bin:/bin", "/bin/sh", False)


def test_a_job_past_max_memory_fails(sqlite_project):
    sqlite_project.write(
        "hog.py", "import time\ndef job():\n    kept = b'x' * (80 << 20)\n    time.sleep(100)"
    )
    sqlite_project.write("jobs.toml", '[jobs.hog]\nentrypoint = "hog:job"\nmax_memory = "50M"\nretries = 0')
    hog = sqlite_project.client.enqueue("hog")
    sqlite_project.burst()
    assert "max_memory" in sqlite_project.wait_for(hog, "failed").error


def test_only_declared_leaves_ad_hoc_jobs_queued_and_says_why(project):
    project.write("work.py", "def declared(): pass\ndef other(): pass")
    project.write("jobs.toml", 'only_declared = true\n[jobs.known]\nentrypoint = "work:declared"')
    refused = [project.client.enqueue(shell="true"), project.client.enqueue("work:other")]
    known = project.client.enqueue("work:declared")
    project.daemon()
    project.wait_for(known, "succeeded")
    for job in map(project.client.get, refused):
        assert (job.state, job.attempt, "only_declared" in job.reason) == ("queued", 0, True)


def test_a_job_that_calls_nexjob_reaches_the_same_database_without_seeing_its_password(project):
    secret = {"NEXJOB_DASHBOARD_TOKEN": "the-dashboards-token"}
    job_id = project.client.enqueue(shell="env; cd /; nexjob enqueue --shell true --tag child")
    daemon = project.daemon(env=secret | {"PATH": os.defpath})
    printed = output_of(project, job_id)
    assert project.client.ids(tags=["child"]) == [int(printed.split()[-1])]
    for hidden in filter(None, (urlsplit(project.db).password, *secret.values())):
        assert hidden not in printed + daemon.log


@needs_root
def test_a_root_daemon_runs_a_job_as_another_user_with_their_groups_and_none_of_its_secrets(project):
    # Someone with supplementary groups, if this machine has anyone.
    names = [name for group in grp.getgrall() for name in group.gr_mem if name != "root"]
    user = pwd.getpwnam(names[0] if names else "nobody")
    project.write(
        "jobs.toml", f'[jobs.who]\ncommand = "id -u; id -G; env"\nuser = "{user.pw_name}"\ncwd = "/"'
    )
    job_id = project.client.enqueue("who")
    project.burst(env={"SECRET": "the daemon's"})
    uid, groups, *variables = output_of(project, job_id).splitlines()
    assert int(uid) == user.pw_uid
    assert set(map(int, groups.split())) == set(os.getgrouplist(user.pw_name, user.pw_gid))
    assert {f"HOME={user.pw_dir}", f"LOGNAME={user.pw_name}"} <= set(variables)
    assert not [line for line in variables if line.startswith(("SECRET", "NEXJOB_DB", "NEXJOB_CONFIG"))]
