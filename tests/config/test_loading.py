import glob
import os
import pickle

import pytest

from nexjob_cli.config import load
from nexjob_cli.model.declaration import Declaration, JobsFile, Queue, Rate, Resource
from nexjob_cli.model.launch import Launch
from nexjob_cli.model.policy import Backoff, Policy
from nexjob_cli.model.timing import Timing
from nexjob_cli.model.window import Window

EVERYTHING = """
    app = "billing"
    workers = 3
    timezone = "europe/berlin"
    shutdown_timeout = "1m"
    poll_interval = 2
    lease = 00:00:20
    python = "env/bin/python"
    pythonpath = "src"
    setup = ["django:setup"]
    middleware = ["billing.db:session"]
    only_declared = true
    retention = { succeeded = "1d", failed = "forever" }
    resources.stripe = { max_concurrent = 3, rate = "100/m" }

    [queues.night]
    workers = 2
    priority = -1
    max_per_group = 1
    window = { start = 22:00:00, end = "6:00", days = ["FRI", "monday-wed"] }

    [jobs.charge]
    entrypoint = "billing.jobs:charge"
    input = { since = 2031-01-31 }
    description = "Takes the money"
    version = 3
    upgrades = { 2 = "billing:to_3", 1 = "billing:to_2" }
    cron = "0 9 * * *"
    enabled = false
    queue = "money"
    tags = "urgent"
    priority = 5
    retries = 7
    backoff = { initial = "30s", multiplier = 3, max = "2h", jitter = 0 }
    window = { start = "09:00", end = "24:00" }
    resources = "stripe"
    max_concurrent = 2
    timezone = "Asia/Tokyo"
    jitter = "5m"
    overlap = "Queue"
    misfire = "all"
    timeout = "2m"
    kill_after = 0
    deadline = "1h"
    cwd = "~/work"
    env = { PORT = 8080, DEBUG = true, RAW = "${HOME}" }
    isolate = true
    user = "ada"
    inherit_env = true
    max_memory = "1GiB"
    output_limit = "2k"
    on_failure = "billing:page"
    notify_on = "success"
    notify_after = 3
"""


def test_every_key_reaches_its_value(loaded, tmp_path):
    file = loaded(EVERYTHING)
    assert (file.workers, file.shutdown_timeout, file.poll_interval, file.lease) == (3, 60, 2, 20)
    assert (file.only_declared, file.keep_succeeded, file.keep_failed) == (True, 86400, None)
    assert (file.app.default_queue, file.app.timezone) == ("billing.default", "Europe/Berlin")
    assert file.app.resources == {"stripe": Resource(3, Rate(100, 60))}
    assert file.app.queues == {
        "money": Queue(),
        "night": Queue(2, -1, 1, Window(79200, 21600, "Europe/Berlin", (0, 1, 2, 4))),
    }
    assert file.jobs["charge"] == Declaration(
        name="charge",
        entrypoint="billing.jobs:charge",
        description="Takes the money",
        input='{"since":"2031-01-31"}',
        version=3,
        queue="money",
        tags=("urgent",),
        priority=5,
        deadline=3600,
        policy=Policy(7, Backoff(30, 3, 7200, 0), 120, 0, True, "billing:page", (), ("success",), 3),
        window=Window(32400, 86400, "Asia/Tokyo"),
        resources=("stripe",),
        max_concurrent=2,
        timing=Timing("Asia/Tokyo", "0 9 * * *", None, "queue", "all", 300, False),
    )
    assert file.launches["charge"] == Launch(
        root=str(tmp_path),
        entrypoint="billing.jobs:charge",
        cwd="~/work",
        env=(("PORT", "8080"), ("DEBUG", "true"), ("RAW", "${HOME}")),
        inherit_env=True,
        user="ada",
        python="env/bin/python",
        pythonpath=("src",),
        setup=("django:setup",),
        middleware=("billing.db:session",),
        upgrades=((1, "billing:to_2"), (2, "billing:to_3")),
        max_memory=1 << 30,
        output_limit=2048,
    )
    assert pickle.loads(pickle.dumps(file)) == file


def test_no_file_means_the_defaults_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert load(None) == JobsFile(Launch(str(tmp_path)))


def test_a_file_saved_on_windows_reads_the_same(loaded):
    file = loaded(b'\xef\xbb\xbf[jobs.a]\r\ncommand = """one\r\ntwo"""\r\n')
    assert file.launches["a"].command == "one\ntwo"


def test_entrypoints_retry_by_default_and_commands_do_not(loaded):
    file = loaded('jobs = { a.entrypoint = "m:f", b.command = ["ls", "-l", "-l"] }')
    declarations = [*file.jobs.values(), file.app.entrypoint_defaults, file.app.command_defaults]
    assert [each.policy.retries for each in declarations] == [4, 0, 4, 0]
    assert file.launches["b"].command == ("ls", "-l", "-l")


def test_a_job_overrides_defaults_which_also_apply_to_ad_hoc_jobs(loaded):
    file = loaded("""
        [defaults]
        retries = 2
        timeout = "1m"
        on_failure = "m:page"
        env = { A = "default", B = "default" }
        backoff = { multiplier = 3 }
        [jobs.a]
        command = "true"
        timeout = "none"
        on_failure = ""
        env = { B = "job" }
        backoff = { initial = "2h" }
    """)
    assert file.jobs["a"].policy == Policy(retries=2, backoff=Backoff(7200, 3, 7200))
    assert dict(file.launches["a"].env) == {"A": "default", "B": "job"}
    expected = Policy(retries=2, backoff=Backoff(multiplier=3), timeout=60, on_failure="m:page")
    assert file.app.command_defaults.policy == file.app.entrypoint_defaults.policy == expected
    assert dict(file.default_launch.env) == {"A": "default", "B": "default"}


def test_an_includes_defaults_lie_over_the_main_files_for_its_own_jobs_only(loaded, write, tmp_path):
    write("jobs.d/more.toml", 'defaults.retries = 2\njobs.b = { command = "true", depends_on = "a" }')
    file = loaded('defaults = { retries = 1, priority = 9 }\njobs.a.command = "true"')
    assert [(job.policy.retries, job.priority) for job in file.jobs.values()] == [(1, 9), (2, 9)]
    assert (file.app.command_defaults.policy.retries, file.launches["b"].root) == (1, str(tmp_path))


def test_includes_are_found_once_each_even_in_a_folder_named_like_a_pattern(write):
    write("[prod]/a.toml", 'jobs.a.command = "true"')
    assert list(load(write("[prod]/jobs.toml", 'include = ["*.toml", "a.toml"]')).jobs) == ["a"]


def test_every_file_that_matters_is_watched_and_dates_the_whole(write, tmp_path):
    paths = [write("jobs.toml", 'env_file = ".env"'), write(".env"), write("jobs.d/a.toml")]
    for second, path in enumerate([tmp_path / "jobs.d", *paths]):
        os.utime(path, (second, second))
    file = load(paths[0])
    assert [path for pattern in file.watched for path in glob.glob(pattern)] == paths
    assert file.modified_at == 3_000_000
    os.remove(paths[2])
    assert load(paths[0]).modified_at > file.modified_at


def test_env_beats_the_jobs_env_file_which_beats_the_shared_one(loaded, write):
    write(".env", b"\xef\xbb\xbfA=shared\r\nexport B='shared'\r\nC=shared # a comment\r\n")
    write("job.env", "B=pa${ss}\nC=file")
    file = loaded('env_file = ".env"\njobs.a = { command = "true", env_file = "job.env", env.C = "env" }')
    assert dict(file.launches["a"].env) == {"A": "shared", "B": "pa${ss}", "C": "env"}


def test_destinations_are_expanded_but_only_their_ids_are_public(loaded, write):
    text = """
        env_file = ".env"
        jobs.a = { command = "true", notify = "json://${KEY}", ping = "${URL:-https://p}" }
    """
    without_secret = loaded(text)
    write(".env", "KEY=hunter2")
    file = loaded(text)
    policy = file.jobs["a"].policy
    assert file.destinations == {policy.notify[0]: "json://hunter2", policy.ping: "https://p"}
    assert "hunter2" not in repr((file.jobs, file.app))
    assert without_secret.jobs == file.jobs


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('env_file = "missing.env"', "missing.env: cannot read it"),
        ('env_file = "bad.env"', "bad.env: line 3 is not NAME=value"),
        ('defaults.notify = "${UNSET_URL}"', "defaults.notify: ${UNSET_URL} is not set"),
        ('defaults.ping = "${UNSET_URL:-hunter2}"', "defaults.ping: once expanded"),
    ],
)
def test_what_only_a_node_needs_is_a_fault_and_does_not_stop_a_client(loaded, write, text, fault):
    write("bad.env", "A=1\n\nPASSWORD='hunter2\n")
    [found] = loaded(text).faults
    assert fault in found
    assert "hunter2" not in found


def test_dependents_stop_at_jobs_with_a_schedule_of_their_own(loaded):
    file = loaded("""
        jobs.dump.command = "true"
        jobs.upload = { command = "true", depends_on = "dump", when = "always" }
        jobs.report = { command = "true", depends_on = "dump", every = "1h" }
    """)
    assert (file.jobs["dump"].dependents, file.jobs["upload"].when) == (("upload",), "always")


def test_a_long_chain_of_dependencies_loads(loaded):
    chain = "".join(f'jobs.j{n + 1} = {{ command = "true", depends_on = "j{n}" }}\n' for n in range(2000))
    assert len(loaded(f'jobs.j0 = {{ command = "true", cron = "@daily" }}\n{chain}').jobs) == 2001
