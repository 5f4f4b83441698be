import json
from datetime import datetime
from pathlib import Path

from nexjob_cli import NewJob


def test_a_pipe_gets_one_plain_line_for_each_job_with_its_reason_or_error(project):
    project.client.enqueue(shell="exit 3", tags=["a", "b"])
    project.burst()
    project.client.enqueue("m:job")
    header, queued, failed = project.run("ls").stdout.splitlines()
    assert header.split() == ["ID", "NAME", "STATE", "QUEUE", "CREATED", "TOOK", "TAGS", "DETAIL"]
    assert queued.split()[:4] == ["2", "m:job", "queued", "default"]
    assert datetime.fromisoformat(queued.split()[4]).tzinfo
    assert queued[header.index("DETAIL") :].startswith("no daemon serves")
    assert failed.endswith("a,b   exited with code 3")


def test_each_filter_narrows_the_list(here):
    options = {"tags": ["a", "b"], "queue": "mail"}
    wanted, *_ = here.client.enqueue_many(
        [
            NewJob("m:job", **options),
            NewJob("m:other", **options),
            NewJob("m:job", delay="1h", **options),
            NewJob("m:job", **options | {"tags": ["a"]}),
            NewJob("m:job", **options | {"queue": "other"}),
        ]
    )
    here.client.enqueue("m:job", **options)
    filters = ["--tag", "a", "--tag", "b", "--queue", "mail", "--name", "m:job", "--state", "queued"]
    batch = here.client.get(wanted).batch
    assert [job["id"] for job in here.json("ls", *filters, "--batch", batch, "--since", "1h")] == [wanted]


def test_ls_stops_at_fifty_and_says_so_only_when_there_are_more(here):
    here.client.enqueue_many(NewJob("m:job") for _ in range(1200))
    some, exact = here.run("ls", "--json"), here.run("ls", "--limit", 1200)
    assert [job["id"] for job in json.loads(some.stdout)] == list(range(1200, 1150, -1))
    assert "there are more" in some.stderr
    assert (len(exact.stdout.splitlines()), exact.stderr) == (1201, "")
    assert len(here.json("ls", "--all")) == 1200


def test_an_empty_listing_names_the_database_and_does_not_create_it(here):
    text, as_json = here.run("ls"), here.run("ls", "--json")
    assert (text.stdout, as_json.stdout) == ("", "[]\n")
    assert here.db in text.stderr
    assert not Path(here.db).exists()


def test_status_shows_queues_nodes_and_schedules(project):
    project.write("jobs.toml", '[jobs.yearly]\ncommand = "true"\ncron = "@yearly"\n')
    project.client.enqueue("m:job", delay="1h")
    daemon = project.daemon()
    shown = project.run("status").stdout
    assert all(part in shown for part in ("1 scheduled", f":{daemon.pid}  alive", "\nyearly ", "no problems"))
    assert project.json("status", "--check")["counts"]["scheduled"] == 1


def test_only_status_check_fails_for_a_problem(here):
    assert "problem: no daemon is running" in here.run("status").stdout
    checked = here.run("status", "--check", check=False)
    assert (checked.returncode, checked.stdout.startswith("problem: no daemon")) == (1, True)
