import re
import subprocess

from nexjob_cli import NewJob
from tests.support.project import NEXJOB
from tests.support.waiting import wait_until


def test_show_has_the_input_the_result_the_attempts_and_the_end_of_the_output(project):
    project.write("m.py", "def job(n):\n    print(*range(n), sep='\\n')\n    return {'double': 2 * n}\n")
    job_id = project.client.enqueue("m:job", {"n": 30})
    project.burst()
    shown = project.run("show", job_id).stdout
    assert re.search(r'input +\{"n": 30\}\nresult +\{"double": 60\}\n', shown)
    assert re.search(r"\n1 +succeeded ", shown)
    assert shown.endswith("has it all\n" + "".join(f"{n}\n" for n in range(20, 30)))
    job = project.json("show", job_id)
    assert (job["result"], [each["outcome"] for each in job["attempts"]]) == ({"double": 60}, ["succeeded"])


def test_show_draws_a_batch_with_each_job_once(here):
    parents = {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"]}
    here.client.enqueue_many(NewJob(f"m:{ref}", ref=ref, after=after) for ref, after in parents.items())
    assert here.run("show", 2).stdout.endswith(
        "Batch 1  4 jobs\n"
        "1 m:a  queued\n"
        "├─ 2 m:b  waiting  ← this job\n"
        "└─ 3 m:c  waiting\n"
        "   └─ 4 m:d  waiting  also after 2\n"
    )


def test_show_draws_only_the_near_jobs_of_a_large_batch(here):
    here.client.enqueue_many([NewJob("m:a", ref="a"), *[NewJob("m:b", after="a")] * 1000])
    shown = here.run("show", 1).stdout
    assert shown.count("m:b") == 10
    assert "990 more children" in shown and "nexjob ls --batch 1" in shown


def test_a_job_that_is_not_there_is_exit_1(refusal):
    for command in ("show", "logs", "wait"):
        assert "there is no job 9" in refusal(command, 9, code=1)
    assert "no job named 'backup' has run" in refusal("logs", "backup", code=1)


def test_logs_of_a_name_are_the_bytes_of_its_latest_job_that_ran(here):
    here.write("jobs.toml", """[jobs.odd]\ncommand = 'printf "$NEXJOB_JOB_ID\\377\\033[2J\\r\\n\\0"'\n""")
    here.client.enqueue_many([NewJob("odd"), NewJob("odd"), NewJob("odd", delay="1h")])
    here.burst()
    here.client.cancel(3)
    printed = subprocess.check_output([NEXJOB, "logs", "odd"], cwd=here.folder, env=here.env)
    assert printed == b"2\xff\x1b[2J\r\n\0"


def test_logs_follow_a_job_to_its_end(here):
    command = "echo one; until test -e go; do sleep 0.05; done; echo two"
    job_id = here.client.enqueue(shell=command, cwd=str(here.folder))
    following = here.start("logs", job_id, "-f")
    here.daemon()
    wait_until(lambda: following.stdout == "one\n")
    here.write("go", "")
    assert (following.wait(), following.stdout) == (0, "one\ntwo\n")


def test_wait_exits_0_only_if_all_succeeded(here):
    good, bad = here.client.enqueue(shell="true"), here.client.enqueue(shell="false")
    here.burst()
    assert [job["state"] for job in here.json("wait", good)] == ["succeeded"]
    done = here.run("wait", good, bad, check=False)
    assert done.returncode == 1
    assert "job 2 (false) failed: exited with code 1" in done.stderr


def test_a_wait_that_times_out_says_what_held_the_job(here):
    done = here.run("wait", here.client.enqueue("m:job"), "--timeout", "10ms", check=False)
    assert done.returncode == 1
    assert "no daemon serves" in done.stderr and "job 1 is still queued after 10ms" in done.stderr
