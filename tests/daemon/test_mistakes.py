import os

import pytest

from tests.support.ports import LOOPBACK, free_port


def refused(project, code, *args):
    done = project.run(*args, check=False)
    assert (done.returncode, done.stdout) == (code, "")
    assert len(done.stderr.splitlines()) <= 3
    return done.stderr


@pytest.mark.parametrize(
    ("args", "cause"), [(["mymod:job", "--input", "{order: 7}"], "JSON"), (["bakup"], "'backup'")]
)
def test_bad_json_and_an_unknown_job_name_the_cause_and_store_nothing(project, args, cause):
    project.write("jobs.toml", '[jobs.backup]\ncommand = "true"')
    assert cause in refused(project, 2, "enqueue", *args)
    assert project.client.ids() == []


def test_a_daemon_does_not_start_on_a_bad_file(sqlite_project):
    sqlite_project.write("jobs.toml", '[jobs.backup]\ncommand = "true"\nretrys = 2')
    message = refused(sqlite_project, 2, "daemon")
    assert "jobs.backup.retrys" in message and "retries" in message
    assert not os.path.exists(sqlite_project.db)


def test_an_unreachable_database_is_named_without_its_password(sqlite_project):
    url = f"postgresql://app:s3cret@{LOOPBACK}:{free_port()}/jobs"
    message = refused(sqlite_project, 1, "enqueue", "--shell", "true", "--db", url)
    assert "refused" in message and "s3cret" not in message
