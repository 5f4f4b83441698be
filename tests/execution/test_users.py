import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.execution.rig import needs_root

NOBODY = pwd.getpwnam("nobody")


@pytest.fixture
def rig(make_rig, monkeypatch):
    monkeypatch.setenv("SECRET", "the daemon's")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield make_rig(Path(folder), reach={"NEXJOB_DB": "the daemon's"})


def test_only_a_root_daemon_can_run_jobs_as_someone_else(rig, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 12345)
    outcome = rig.run(rig.task(command="true", user="nobody"))
    assert outcome.error == "running a job as nobody needs a daemon that runs as root"


@needs_root
def test_a_command_has_that_users_identity_and_nothing_of_the_daemons(rig):
    command = "echo $(id -u) $(id -G) $HOME $LOGNAME $SECRET $NEXJOB_DB $(cat /dev/stdin) >/dev/stderr"
    printed = rig.shell(command, 7, user="nobody")
    assert printed == f"{NOBODY.pw_uid} {NOBODY.pw_gid} {NOBODY.pw_dir} nobody 7\n"


@needs_root
def test_the_folder_is_entered_with_that_users_rights(rig):
    (rig.root / "private").mkdir(0o700)
    outcome = rig.run(rig.task(command="true", user="nobody", cwd="private"))
    assert outcome.error == f"cannot enter the folder {rig.root}/private as nobody: Permission denied"


@needs_root
@pytest.mark.parametrize("isolate", [False, True])
def test_a_python_job_has_that_users_identity(rig, isolate):
    python = shutil.which("python3", path=os.defpath) or pytest.skip("no system Python")
    rig.write("import os\ndef job(): return os.getuid(), os.getgroups(), os.getenv('SECRET')")
    task = rig.task("jobs:job", user="nobody", python=python, isolate=isolate)
    assert rig.result(task) == [NOBODY.pw_uid, [NOBODY.pw_gid], None]


@needs_root
def test_an_interpreter_that_the_user_cannot_run_is_named(rig):
    python = rig.write("", "bin/python")
    python.chmod(0o700)
    outcome = rig.run(rig.task("jobs:job", user="nobody", python=str(python)))
    assert outcome.kind == "failed"
    assert f"cannot run {python} as nobody" in outcome.error
