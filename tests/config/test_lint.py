import shutil

import pytest

from nexjob_cli.config import lint


@pytest.mark.parametrize(
    ("job", "warning"),
    [
        ('command = "true", user = "no-such-user"', "no user 'no-such-user'"),
        ('command = "ls\N{NO-BREAK SPACE}-l"', "no-break space"),
        ('command = "true", cwd = "gone"', "gone does not exist"),
        ('command = "true", shell = "/bin/no-such-shell"', "the shell /bin/no-such-shell is missing"),
        ('command = ["ls"], env.PATH = "/nowhere"', "the program ls is missing"),
        ('entrypoint = "m:f", python = "env/bin/python"', "env/bin/python is missing"),
        (
            'command = "true", notify = "nosuchservice://hunter2"',
            "not accept the nosuchservice:// URL in notify",
        ),
        ('command = "true", cron = "*/90 * * * *"', "starts again each hour"),
        ('command = "true", overlap = "allow"', "no effect without cron or every"),
    ],
)
def test_what_would_go_wrong_here_is_a_warning(loaded, job, warning):
    [found] = lint(loaded(f"jobs.a = {{ {job} }}"))
    assert "jobs.a" in found
    assert warning in found
    assert "hunter2" not in found


def test_mail_needs_sendmail(loaded, monkeypatch):
    file = loaded('defaults.notify = "ops@example.com"')
    monkeypatch.setattr(
        shutil, "which", lambda program, path=None: None if program == "sendmail" else program
    )
    assert "needs sendmail" in lint(file)[0]
    monkeypatch.setattr(shutil, "which", lambda program, path=None: program)
    assert lint(file) == []


def test_a_handler_that_only_declared_would_block_is_a_warning(loaded):
    text = 'only_declared = true\ndefaults.on_failure = "alerts:page"\n'
    assert "declare it as a job" in lint(loaded(text))[0]
    assert lint(loaded(text + 'jobs.page.entrypoint = "alerts:page"')) == []


def test_a_warning_that_holds_for_many_jobs_is_given_once(loaded):
    [warning] = lint(
        loaded("".join(f'jobs.j{n} = {{ command = "true", cwd = "gone" }}\n' for n in range(10)))
    )
    assert warning.startswith("jobs.j0, jobs.j1, jobs.j2 and 7 more: ")
