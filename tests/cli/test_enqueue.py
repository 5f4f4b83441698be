import json
from datetime import timedelta

import pytest

CHAIN = """
    [jobs.dump]
    command = "printf dumped"
    [jobs.upload]
    command = "echo uploading; exit $(cat)"
    depends_on = ["dump"]
"""


def test_the_id_is_printed_alone_and_the_options_reach_the_job(project):
    parent = project.client.enqueue("m:parent")
    done = project.run(
        *("enqueue", "m:job", "--input", '{"order": 7}', "--tag", "a", "-t", "b", "--queue", "mail"),
        *("--priority", "-5", "--group", "acme", "--retries", "2", "--key", "k", "--context", "trace=a=b"),
        *("--in", "1h", "--deadline", "30m", "--after", parent),
    )
    job = project.client.get(int(done.stdout))
    assert done.stdout == f"{job.id}\n"
    assert (job.name, job.input, job.tags, job.queue) == ("m:job", {"order": 7}, ["a", "b"], "mail")
    assert (job.priority, job.group, job.retries, job.key) == (-5, "acme", 2, "k")
    assert (job.context, job.parents) == ({"trace": "a=b"}, [parent])
    assert job.deadline - job.run_at == timedelta(minutes=30)
    assert "warning: no daemon serves the queue 'mail'" in done.stderr


def test_input_comes_from_a_file_or_stdin(here):
    (here.folder / "in.json").write_bytes('\ufeff{\r\n"name": "Zoë"}\r\n'.encode())
    assert here.json("enqueue", "m:job", "--input", "@in.json")["input"] == {"name": "Zoë"}
    assert here.json("enqueue", "m:job", "--input", "-", input="[0]")["input"] == [0]


def test_exec_takes_the_words_after_the_dashes_as_they_are(here):
    assert here.json("enqueue", "--shell", "echo a | wc")["name"] == "echo a | wc"
    job_id = here.enqueue("--exec", "--", "ls", "--db", "a b")
    assert here.client.get(job_id).name == "ls --db 'a b'"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "say what to run"),
        (["m:job", "--input", "{order:", "7}"], "put the JSON in single quotes"),
        (["m:job", "--input", "@missing.json"], "missing.json: No such file or directory; check the path"),
        (["m:job", "--input", "@/dev/zero"], "/dev/zero: line 1, column 1"),
        (["echo", "hello"], "--exec -- PROGRAM"),
        (["--shell", "echo", "hello"], "the whole command in quotes"),
        (["m:job", "--context", "acme"], "KEY=VALUE"),
        (["m:job", "--from", "-", "--key", "k"], "all the records one job"),
        (["m:job", "--from", "-", "--input", "1"], "not both"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_names_its_fix_and_stores_nothing(here, refusal, args, message):
    assert message in refusal("enqueue", *args)
    assert here.client.list() == []


def test_a_key_that_is_held_gives_the_same_id_and_says_so(here):
    first = here.client.enqueue("m:job", key="k")
    done = here.run("enqueue", "m:job", "--key", "k")
    assert done.stdout == f"{first}\n"
    assert "already has that key" in done.stderr


def test_a_workflow_lists_its_steps_on_stderr(here):
    here.write("jobs.toml", CHAIN)
    done = here.run("enqueue", "upload")
    assert done.stdout == "2\n"
    assert "  1 dump\n  2 upload  after dump\n" in done.stderr


def test_from_prints_an_id_for_each_record_in_order(project):
    done = project.run("enqueue", "m:job", "--from", "-", "--tag", "bulk", input='{"n": 0}\n{"n": 1}\n')
    jobs = [project.client.get(int(line)) for line in done.stdout.splitlines()]
    assert [(job.input, job.tags) for job in jobs] == [({"n": 0}, ["bulk"]), ({"n": 1}, ["bulk"])]


def test_batch_links_records_by_ref_and_reads_numbers_as_exports_write_them(here):
    records = [
        {"shell": "true", "after": "first", "priority": 2.0, "only": None},
        {"target": "m:job", "ref": "first", "retries": "1"},
    ]
    child, parent = here.json("batch", "-", input=json.dumps(records))
    assert (child["parents"], child["priority"], parent["retries"]) == ([parent["id"]], 2, 1)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ('{"shel": "true"}', "line 3: unknown key 'shel'"),
        ('{"shell": "true", "in": "soon"}', "line 3: 'soon' is not a duration"),
        ('{"shell": "true", "after": "nobody"}', "line 3: no job here has the ref 'nobody'"),
    ],
    ids=["key", "value", "ref"],
)
def test_a_bad_record_is_named_by_its_line_and_the_others_are_not_stored(here, refusal, bad, message):
    here.write("all.jsonl", f'{{"shell": "true"}}\n\n{bad}\n{{"shell": "true"}}\n')
    assert f"all.jsonl: {message}" in refusal("batch", "all.jsonl")
    assert here.client.list() == []


def test_wait_prints_the_id_then_why_it_waits_then_the_output(project):
    waiting = project.start("enqueue", "--shell", "echo hello", "--wait")
    waiting.wait_for_log("job 1 is queued: no daemon serves")
    assert waiting.stdout == "1\n"
    project.burst()
    assert (waiting.wait(), waiting.stdout) == (0, "1\nhello\n")
    assert waiting.log.count("no daemon serves") == 1


def test_wait_covers_the_whole_batch_and_reports_the_failure(here):
    here.write("jobs.toml", CHAIN)
    here.daemon()
    done = here.run("enqueue", "dump", "--input", "3", "--wait", check=False)
    assert (done.returncode, done.stdout) == (1, "1\ndumped\nuploading\n")
    assert "job 2 (upload) failed: exited with code 3" in done.stderr


def test_wait_streams_every_attempt_and_keeps_json_apart_from_it(here):
    here.write(
        "jobs.toml",
        """
        [jobs.flaky]
        command = 'echo try $NEXJOB_ATTEMPT; test $NEXJOB_ATTEMPT = 2'
        retries = 1
        backoff = { initial = "10ms" }
        """,
    )
    here.daemon()
    done = here.run("enqueue", "flaky", "--wait", "--json")
    assert json.loads(done.stdout)["state"] == "succeeded"
    assert [line for line in done.stderr.splitlines() if line.startswith("try")] == ["try 1", "try 2"]


def test_a_file_with_too_many_records_is_refused_before_any_is_read(sqlite_project):
    sqlite_project.write("many.jsonl", "{not even JSON}\n" * 1_000_001)
    done = sqlite_project.run("enqueue", "m:f", "--from", "many.jsonl", check=False)
    assert done.returncode == 2
    assert "at most 1,000,000 jobs" in done.stderr
