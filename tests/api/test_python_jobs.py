"""Python jobs on their whole way: from a client, through the store and a real daemon, and back."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest

from nexjob_cli import InputError
from tests.support.waiting import wait_until

TASKS = """
import contextlib, dataclasses, datetime, os, pathlib, time

@dataclasses.dataclass
class Order:
    number: int
    placed: datetime.datetime

def prepare():
    os.environ["PREPARED"] = "yes"

@contextlib.contextmanager
def tenant(ctx):
    ctx.state["tenant"] = ctx.context.get("tenant")
    yield

def typed(order: Order):
    return [order.number, order.placed.year]

async def describe(ctx):
    return [ctx.name, ctx.queue, ctx.tags, ctx.parent_results, ctx.state, os.environ["PREPARED"]]

def fan_out(ctx):
    first = ctx.enqueue(typed, Order(ctx.attempt, datetime.datetime(2030, 1, 1)))
    ctx.enqueue(describe, after=[first], tags=["last"])
    if ctx.attempt == 1:
        ctx.retry(after="1h")

def delegate(ctx):
    from nexjob_cli import Client

    Client().enqueue("relay", context={"step": "2"})
    ctx.enqueue(exec=["true"], tags=["delegated"])

def variable():
    return os.environ.get("NEXJOB_CONTEXT")

def give_up(ctx):
    print(ctx.idempotency_key)
    if ctx.attempt == 1:
        ctx.retry(after=0)
    ctx.abort("no such card")

def linger(ctx):
    try:
        ctx.progress(40, "waiting")
        time.sleep(100)
    finally:
        print("cancelled:", ctx.cancelled)

def resumable(ctx):
    seen = [*(ctx.checkpoint or []), ctx.attempt]
    ctx.save_checkpoint(seen)
    if ctx.attempt == 1:
        os.kill(os.getpid(), 9)
    if ctx.attempt == 2:
        pathlib.Path("saved").touch()
        time.sleep(100)
    return seen

def versioned(cents: int):
    return cents

def to_cents(old):
    return {"cents": old["euros"] * 100}
"""

JOBS = """
setup = ["tasks:prepare"]
middleware = ["tasks:tenant"]

[defaults]
backoff = { initial = 0.01 }

[jobs.versioned]
entrypoint = "tasks:versioned"
version = 2
upgrades = { 1 = "tasks:to_cents" }

[jobs.relay]
command = "nexjob enqueue tasks:variable --tag delegated"

[jobs.report]
command = "nexjob progress 70 'nearly there' && sleep 100"
"""


def test_one_daemon_gives_python_jobs_all_that_they_are_promised(project):
    project.write("tasks.py", TASKS)
    project.write("jobs.toml", JOBS)
    project.daemon()
    for check in (typed_input, follow_ups, context, abort_and_requeue, progress, versions, new_code):
        check(project, project.client)


def typed_input(project, client):
    fits = client.enqueue("tasks:typed", {"number": "7", "placed": datetime(2031, 5, 6, tzinfo=UTC)})
    misfit = client.enqueue("tasks:typed", {"number": 7, "placed": "soon"})
    assert project.wait_for(fits).result == [7, 2031]
    failed = project.wait_for(misfit, "failed")
    assert failed.attempt == 1 and "order.placed" in failed.error


def follow_ups(project, client):
    job = client.enqueue("tasks:fan_out", context={"tenant": "acme"})
    assert project.wait_for(job, "retrying").run_at > client.now()
    assert client.list(limit=1)[0].id == job, "a failed attempt's follow-ups are not stored"
    client.run_now(job)
    project.wait_for(job, "succeeded")
    (last,) = client.ids(tags="last")
    expected = ["tasks:describe", "default", ["last"], {"tasks:typed": [2, 2030]}, {"tenant": "acme"}, "yes"]
    assert project.wait_for(last).result == expected


def context(project, client):
    client.enqueue("tasks:delegate", context={"tenant": "acme"})
    wait_until(lambda: len(client.ids(tags="delegated", state="succeeded")) == 2)
    assert {job.name: job.context for job in client.list(tags="delegated")} == {
        "true": {"tenant": "acme"},
        "tasks:variable": {"tenant": "acme", "step": "2"},
    }
    later = client.wait_all([client.enqueue("tasks:variable") for _ in range(10)], timeout=20)
    assert {(client.get(job).state, client.get(job).result) for job in later} == {("succeeded", None)}


def abort_and_requeue(project, client):
    first, other = client.enqueue("tasks:give_up"), client.enqueue("tasks:give_up")
    failed = project.wait_for(first, "failed")
    assert (failed.attempt, failed.error) == (2, "no such card")
    copy = project.wait_for(client.requeue(first)).id
    last = project.wait_for(client.requeue(copy)).id
    (key,) = {client.output(job, attempt) for job in (first, copy, last) for attempt in (1, 2)}
    assert key.strip() and key != client.output(project.wait_for(other).id)


def progress(project, client):
    function, command = client.enqueue("tasks:linger"), client.enqueue("report")
    assert wait_until(lambda: client.get(function).progress) == {"percent": 40, "message": "waiting"}
    assert wait_until(lambda: client.get(command).progress) == {"percent": 70, "message": "nearly there"}
    client.cancel_many(ids=[function, command])
    project.wait_for(function, "cancelled")
    assert b"cancelled: True" in client.output(function)


def versions(project, client):
    future = client.enqueue("versioned", {"micros": 1}, input_version=3)
    old, new = client.enqueue("versioned", {"euros": 2}, input_version=1), client.enqueue("versioned", 5)
    assert [project.wait_for(job).result for job in (old, new)] == [200, 5]
    assert client.get(old).input == {"euros": 2}
    wait_until(lambda: "version 3" in (client.get(future).reason or ""))
    assert client.get(future).attempt == 0


def new_code(project, client):
    project.write("tasks.py", TASKS.replace("return cents", "return -cents"))
    wait_until(lambda: project.wait_for(client.enqueue("versioned", 5)).result == -5, what="the new code")


@pytest.mark.parametrize("value", ["{", "[]", '{"tenant": 7}'])
def test_a_bad_inherited_context_is_refused(sqlite_project, monkeypatch, value):
    monkeypatch.setenv("NEXJOB_CONTEXT", value)
    with pytest.raises(InputError, match="NEXJOB_CONTEXT"):
        sqlite_project.client.enqueue("tasks:variable")


def test_a_checkpoint_outlives_its_worker_and_its_daemon(project):
    project.write("tasks.py", TASKS)
    project.write("jobs.toml", JOBS)
    daemon = project.daemon()
    job = project.client.enqueue("tasks:resumable")
    wait_until((project.folder / "saved").exists)
    daemon.kill()
    project.daemon()
    assert project.wait_for(job).result == [1, 2, 3]


def test_jobs_run_in_the_projects_own_environment_which_has_no_nexjob(project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / ".venv"], check=True)
    project.write(
        "tasks.py",
        """
        import importlib.util, sys

        def where(ctx):
            return [sys.prefix, importlib.util.find_spec("nexjob_cli"), ctx.attempt]
        """,
    )
    project.write("broken.py", "import pydantic")
    job, broken = project.client.enqueue("tasks:where"), project.client.enqueue("broken:job", retries=0)
    project.burst()
    assert project.client.get(job).result == [str(project.folder / ".venv"), None, 1]
    assert str(project.folder / ".venv") in project.client.get(broken).error
