import shutil
import subprocess

import pytest

from nexjob_cli.config import Location, load
from nexjob_cli.config.location import SYSTEM_CONFIG, SYSTEM_DATABASE
from nexjob_cli.daemon.unit import Unit
from tests.support.project import NEXJOB

ODD = """a b %h $HOME "c" 'd' \\e"""


def settings(unit):
    return dict(line.split("=", 1) for line in unit.splitlines() if line[:1].isalpha())


def unit_for(location, program=NEXJOB):
    return Unit([str(program)], location, load(None), names_database=False, user=False).text()


def test_the_unit_runs_this_file_and_database_and_gives_jobs_time_to_stop(here):
    here.write("v1/jobs.toml", 'shutdown_timeout = "10m"\n[jobs.a]\ncommand = "true"\nkill_after = "1m"')
    (here.folder / "current").symlink_to("v1")
    unit = settings(here.run("systemd", "-c", "current/jobs.toml").stdout)
    assert unit["ExecStart"] == f"{NEXJOB} daemon --config {here.folder}/current/jobs.toml --db {here.db}"
    assert (unit["Type"], unit["KillMode"], unit["OOMPolicy"]) == ("notify", "mixed", "continue")
    assert 660 < int(unit["TimeoutStopSec"]) < 700


def test_the_system_database_gets_a_state_directory():
    unit = settings(unit_for(Location(SYSTEM_CONFIG, SYSTEM_DATABASE)))
    assert unit["StateDirectory"] == "nexjob"
    assert "--db" not in unit["ExecStart"] and "User" not in unit


def test_a_password_stays_out_of_the_unit(here):
    done = here.run("systemd", "--db", "postgresql://ada:hunter2@127.0.0.1/app")
    assert "postgresql://ada@127.0.0.1/app" in done.stdout and ".pgpass" in done.stderr
    assert "hunter2" not in done.stdout + done.stderr


def test_what_systemd_would_expand_stays_text():
    line = settings(unit_for(Location(f"/{ODD}/jobs.toml", "/x.db")))["ExecStart"]
    assert line.endswith(r''' --config "/a b %%h $$HOME \"c\" 'd' \\e/jobs.toml"''')


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_units(here, monkeypatch):
    folder = here.write(f"{ODD}/marker", "").parent
    (folder / "nexjob").symlink_to(NEXJOB)
    monkeypatch.chdir(folder)
    units = {
        "system": unit_for(Location(SYSTEM_CONFIG, SYSTEM_DATABASE)),
        "odd-paths": unit_for(Location(None, "/x.db"), folder / "nexjob"),
        "user": here.run("systemd", "--user", "--db", folder / "x.db").stdout,
    }
    paths = [here.write(f"{name}.service", text) for name, text in units.items()]
    done = subprocess.run(["systemd-analyze", "verify", *paths], capture_output=True, text=True)
    assert done.returncode == 0 and str(here.folder) not in done.stderr, done.stderr


def test_install_writes_a_user_unit_but_never_over_someone_elses(here, refusal):
    here.write("jobs.toml", 'app = "billing"')
    path = here.home / ".config/systemd/user/nexjob-billing.service"
    steps = here.run("systemd", "--user", "--install").stdout
    assert settings(path.read_text())["WantedBy"] == "default.target"
    assert "loginctl enable-linger" in steps and "systemctl --user enable --now nexjob-billing" in steps
    here.run("systemd", "--user", "--install")
    path.write_text("mine")
    assert "not written by nexjob" in refusal("systemd", "--user", "--install", code=1)
