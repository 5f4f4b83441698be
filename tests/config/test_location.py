import os
import subprocess
import sys

import pytest

from nexjob_cli.config import locate, location
from nexjob_cli.model.errors import ConfigError, InputError


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setattr(location, "SYSTEM_CONFIG", str(tmp_path / "etc/jobs.toml"))
    for name in ("NEXJOB_CONFIG", "NEXJOB_DB", "DATABASE_URL"):
        monkeypatch.delenv(name, raising=False)


def test_with_no_file_the_database_is_the_users_and_nothing_is_created(tmp_path):
    assert locate()[:2] == (None, str(tmp_path / "data/nexjob/nexjob.db"))
    assert os.listdir(tmp_path) == ["work"]


def test_the_nearest_jobs_file_wins(write, monkeypatch):
    for name in ("etc/jobs.toml", "config/nexjob/jobs.toml", "work/jobs.toml"):
        path = write(name)
        assert locate().config == path
    monkeypatch.setenv("NEXJOB_CONFIG", write("variable.toml"))
    assert locate().config.endswith("variable.toml")
    assert locate(write("option.toml")).config.endswith("option.toml")


def test_the_most_direct_database_wins(write, monkeypatch, tmp_path):
    write("etc/jobs.toml")
    assert locate().database == "/var/lib/nexjob/nexjob.db"
    write("etc/jobs.toml", 'database = "file.db"')
    assert locate().database == str(tmp_path / "etc/file.db")
    monkeypatch.setenv("NEXJOB_DB", "variable.db")
    assert locate().database == str(tmp_path / "work/variable.db")
    assert locate(db="option.db").database == str(tmp_path / "work/option.db")


def test_a_broken_file_does_not_matter_when_the_database_is_named(write):
    path = write("work/jobs.toml", "not toml")
    assert locate(db="/x.db") == (path, "/x.db", True)


def test_the_symlink_that_led_to_the_file_is_kept(write, monkeypatch, tmp_path):
    write("releases/1/jobs.toml")
    (tmp_path / "current").symlink_to("releases/1")
    monkeypatch.chdir(tmp_path / "current")
    monkeypatch.setenv("PWD", str(tmp_path / "current"))
    assert locate().config == locate("jobs.toml").config == str(tmp_path / "current/jobs.toml")


def test_a_world_writable_file_is_refused_unless_it_is_named(write):
    path = write("work/jobs.toml")
    os.chmod(path, 0o666)
    with pytest.raises(ConfigError, match=r"world-writable.*--config"):
        locate()
    assert locate("jobs.toml").config == path


def test_another_users_file_is_refused_unless_it_is_named(write, monkeypatch):
    path = write("work/jobs.toml")
    if os.geteuid() == 0:
        os.chown(path, 54321, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 12345)
    with pytest.raises(ConfigError, match="belongs to another user"):
        locate()
    assert locate(path).config == path


@pytest.mark.parametrize(("name", "message"), [("missing.toml", "No such file"), (".", "is a folder")])
def test_a_named_file_must_be_there(name, message):
    with pytest.raises(ConfigError, match=message):
        locate(name, db="x.db")


def test_sqlite_urls_are_resolved(tmp_path):
    assert locate(db="sqlite:///x.db").database == str(tmp_path / "work/x.db")
    for url in (f"sqlite:///{tmp_path}/x.db", f"sqlite://{tmp_path}/x.db"):
        assert locate(db=url).database == str(tmp_path / "x.db")


@pytest.mark.parametrize(
    "database",
    [
        *(
            "mysql://ada:hunter2@db/app",
            "postgresql+psycopg://ada:hunter2@db/app",
            "postgres:/ada:hunter2@db",
        ),
        *("host=db password=hunter2", "ada:hunter2@db/app", ":memory:", "sqlite://x.db", "sqlite:///"),
    ],
)
def test_any_other_database_is_refused_without_showing_its_password(database):
    with pytest.raises(InputError, match="use a path") as refusal:
        locate(db=database)
    assert "hunter2" not in str(refusal.value)


def test_the_database_is_expanded_from_the_environment_or_else_the_env_file(write, monkeypatch):
    write("work/jobs.toml", 'database = "${DATABASE_URL}"\nenv_file = ".env"')
    write("work/.env", "OTHER=1")
    with pytest.raises(ConfigError, match=r"database: \$\{DATABASE_URL\} is not set"):
        locate()
    write("work/.env", "DATABASE_URL=postgres://db/file")
    assert locate().database == "postgres://db/file"
    monkeypatch.setenv("DATABASE_URL", "postgres://db/environment")
    assert locate().database == "postgres://db/environment"


def test_finding_the_database_imports_nothing_heavy(write):
    write("work/jobs.toml", 'database = "x.db"')
    script = "import sys, nexjob_cli.config as config; config.locate(); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert {"pydantic", "dotenv", "croniter", "tzlocal"}.isdisjoint(modules.split())
