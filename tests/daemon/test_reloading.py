import signal

from tests.daemon.helpers import UNTIL_RELEASED, output_of
from tests.support.waiting import wait_until


def says(word, name="say"):
    return f'[jobs.{name}]\ncommand = "echo {word}"\n'


def said(project, name="say"):
    return output_of(project, project.client.enqueue(name)).strip()


def wait_for_reloads(daemon, count):
    wait_until(lambda: daemon.log.count(" reloaded /") >= count, what=f"reload {count}")


def test_sighup_and_a_new_include_each_reload_while_a_job_runs_on(project):
    project.write("jobs.toml", f'{says("one")}[jobs.slow]\ncommand = "{UNTIL_RELEASED}"')
    slow = project.client.enqueue("slow")
    daemon = project.daemon()
    project.wait_for(slow, "running")
    project.write("jobs.toml", says("two"))
    daemon.signal(signal.SIGHUP)
    wait_for_reloads(daemon, 1)
    assert said(project) == "two"
    project.write("jobs.d/more.toml", says("three", "more"))
    wait_for_reloads(daemon, 2)
    assert said(project, "more") == "three"
    project.write("release", "")
    assert project.wait_for(slow, "succeeded").attempt == 1


def test_a_switched_symlink_is_followed(sqlite_project):
    project = sqlite_project
    for release in ("one", "two"):
        project.write(f"{release}/jobs.toml", f'[jobs.say]\ncommand = "echo {release} $(cat word)"')
        project.write(f"{release}/word", release)
    (project.folder / "current").symlink_to("one")
    daemon = project.daemon("--config", "current/jobs.toml")
    assert said(project) == "one one"
    (project.folder / "next").symlink_to("two")
    (project.folder / "next").replace(project.folder / "current")
    wait_for_reloads(daemon, 1)
    assert said(project) == "two two"


def test_the_last_good_file_stays_and_a_mended_one_is_noticed(sqlite_project):
    project = sqlite_project
    project.client.close()  # made with no file, so that it goes by what the daemon publishes
    path = project.write("jobs.toml", says("good"))
    daemon = project.daemon()
    for spoil, complaint in (
        (lambda: path.write_text("[jobs.say"), "not valid TOML"),
        (lambda: path.write_text(""), "it is empty"),
        (path.unlink, "No such file"),
        (lambda: path.write_text('app = "other"'), "needs a restart"),
        (lambda: path.chmod(0o666), "world-writable"),
        (lambda: (path.write_text(f'env_file = "env"\n{says("$WORD")}'), path.chmod(0o644)), "env: cannot"),
    ):
        spoil()
        daemon.signal(signal.SIGHUP)
        daemon.wait_for_log(f"last good one stays.*{complaint}")
        assert said(project) == "good"
    project.write("env", "WORD=mended")
    wait_for_reloads(daemon, 1)
    assert said(project) == "mended"
