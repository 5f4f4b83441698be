import re

import psycopg

from nexjob_cli import Client, JobContext, NewJob
from tests.docs.examples import DOCS, Page


def test_the_python_reference(postgres_project):
    page, client = Page("python.md", postgres_project), postgres_project.client
    postgres_project.daemon()
    page.check_scripts("checkout.py", "batch.py", "in_transaction.py", "concurrent_checkout.py")
    (announced,) = client.ids(name="exports:announce")
    assert postgres_project.wait_for(announced).result == "3 rows for acme"
    assert b"exports:announce took" in client.output(announced)


def test_the_python_reference_names_every_option_and_only_real_methods():
    text = (DOCS / "python.md").read_text()
    members = [name for name in dir(JobContext) if not name.startswith("_")]
    assert [name for name in (*NewJob._fields[2:], *members) if f"`{name}" not in text] == []
    table = text.partition("| method | returns |")[2].partition("\n\n")[0]
    methods = re.findall(r"`(\w+)", " ".join(row.split("|")[1] for row in table.splitlines()[1:]))
    assert methods and [name for name in methods if not hasattr(Client, name)] == []


def test_the_testing_guide(sqlite_project, tmp_path):
    page = Page("testing.md", sqlite_project)
    assert "3 passed" in page.python("-m", "pytest", "-q", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    assert not (tmp_path / "nexjob.db").exists()


def test_the_migration_guide(sqlite_project):
    page = Page("from-celery.md", sqlite_project)
    sqlite_project.daemon()
    assert "02:30" in page.run_shell_blocks()
    page.check_scripts("checkout.py")
    (triggered,) = sqlite_project.client.ids(name="reconcile")
    assert sqlite_project.wait_for(triggered).result == "reconciled"


def test_two_services_share_a_database(project):
    page = Page("services.md", project)
    for daemon in [project.daemon("-c", f"{app}/jobs.toml", ready=False) for app in ("billing", "mail")]:
        daemon.wait_for_log(r"\bready\b")
    assert "send-mail" in page.run_shell_blocks()
    (sent,) = project.client.ids(app="mail", queue="mail.default")
    assert project.wait_for(sent).result == "Invoice 7, for request r-1"
    direct = Client(project.db, app="billing").enqueue(
        "tasks:send", "Hello", queue="mail.default", context={"request": "r-2"}
    )
    assert project.wait_for(direct).result == "Hello, for request r-2"


BROWSER = """
import time, web
from fastapi.testclient import TestClient

with TestClient(web.app) as browser:
    job = browser.post("/signups", params={"email": "ann@example.com"}).json()["job"]
    while (status := browser.get(f"/jobs/{job}").json())["state"] in ("queued", "running"):
        time.sleep(0.02)
    print(status["result"], browser.get("/jobs/999").status_code)
"""


def test_the_fastapi_guide(postgres_project):
    page = Page("django-and-fastapi.md", postgres_project)
    # In place of Django's file. Only the commit's wake-up can start the job in time.
    postgres_project.write("jobs.toml", 'poll_interval = "1h"\nlease = "1h"')
    postgres_project.daemon()
    with psycopg.connect(postgres_project.db, autocommit=True) as connection:
        connection.execute("CREATE TABLE signup (email text)")
        url = "postgresql+psycopg:" + postgres_project.db.partition(":")[2]
        assert page.python("-c", BROWSER, DATABASE_URL=url) == "welcomed ann@example.com 404\n"
        assert connection.execute("SELECT * FROM signup").fetchall() == [("ann@example.com",)]
