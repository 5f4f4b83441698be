"""The Django guide, as a real project in an environment of its own that has no nexjob."""

import importlib.metadata
import subprocess
import sys

import psycopg
from psycopg.conninfo import conninfo_to_dict

from nexjob_cli.model.address import is_postgres
from tests.docs.examples import Page

PACKAGES = ("django", "asgiref", "sqlparse", "psycopg", "psycopg_binary", "typing_extensions")

PREPARE = """
import importlib.util, django
from django.core.management import call_command

assert importlib.util.find_spec("nexjob_cli") is None
django.setup()
call_command("makemigrations", "shop")
call_command("migrate", "shop")
from shop.models import Order
Order.objects.bulk_create([Order(), Order()])
"""

PLACE_ORDERS = """
import contextlib, django
django.setup()
from django.db import transaction
from shop.orders import place_order

with contextlib.suppress(ZeroDivisionError), transaction.atomic():
    print(place_order())
    1 / 0
print(place_order())

from nexjob_cli.testing import JobTestHarness
with JobTestHarness("jobs.toml") as harness, transaction.atomic():  # as in a TestCase
    place_order()
    assert [job.result for job in harness.drain()] == [1]
"""


def make_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for name in PACKAGES:
        installed = importlib.metadata.distribution(name)
        for entry in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            (packages / entry).symlink_to(installed.locate_file(entry))
    return folder / "bin/python"


def database_settings(address):
    if not is_postgres(address):
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.sqlite3"}
    options = conninfo_to_dict(address) | {"application_name": "shop"}
    lasting = {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": options.pop("dbname"),
        "OPTIONS": options,
    } | lasting


def test_a_django_project_runs_orm_jobs_and_enqueues_with_its_transactions(project):
    page, client = Page("django-and-fastapi.md", project), project.client
    python = make_environment(project.folder / ".venv")
    page.run(python, "-m", "django", "startproject", "mysite", ".")
    settings = f"INSTALLED_APPS += ['shop']\nDATABASES = {{'default': {database_settings(project.db)}}}\n"
    project.write("mysite/settings.py", project.read("mysite/settings.py") + settings)
    project.write("shop/__init__.py", "")
    page.run(python, "-c", PREPARE, DJANGO_SETTINGS_MODULE="mysite.settings")
    project.daemon("--workers", 1)

    page.run_shell_blocks()
    assert [job.result for job in client.list()] == [1]
    if not is_postgres(project.db):
        return

    with psycopg.connect(project.db) as connection:
        dropped = connection.execute(
            "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity "
            "WHERE application_name = 'shop' AND datname = current_database()"
        )
        assert dropped.fetchall() == [(True,)], "the warm worker had kept its connection"
    after_the_drop = project.wait_for(client.enqueue("shop.jobs:ship", 2))
    assert (after_the_drop.result, after_the_drop.attempt) == (1, 1)

    undone, kept = page.python("-c", PLACE_ORDERS, DJANGO_SETTINGS_MODULE="mysite.settings").split()
    assert project.wait_for(int(kept)).result == 1
    assert client.get(int(undone)) is None
