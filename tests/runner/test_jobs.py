import json
import signal

import pytest


def test_a_result_is_stored_as_json_and_a_large_one_arrives_whole(rig):
    rig.write("def job(text, /): return {'echo': text}")
    for text in ["é", "x" * 900_000]:
        assert rig.result(rig.task("jobs:job"), text) == {"echo": text}


def test_an_exception_is_summarised_and_its_traceback_shows_only_the_jobs_code(rig):
    outcome = rig.call("def job():\n    raise ValueError('no card')")
    assert (outcome.kind, outcome.error) == ("failed", "ValueError: no card")
    printed = rig.output(outcome.attempt).decode()
    assert printed.count("File ") == 1
    assert f'File "{rig.root}/jobs.py", line 2' in printed


@pytest.mark.parametrize("isolate", [False, True])
def test_a_job_that_ends_its_process_fails_only_that_attempt(rig, isolate):
    rig.write("""
        import os, resource, signal, sys
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        def job(code): return eval(code)
    """)
    task = rig.task("jobs:job", isolate=isolate)
    for code, expected in [
        ("sys.exit(3)", ("failed", 3)),
        ("os._exit(0)", ("failed", 0)),
        ("signal.raise_signal(signal.SIGSEGV)", ("failed", -signal.SIGSEGV)),
        ("sys.exit(0)", ("succeeded", None)),
    ]:
        outcome = rig.run(task, code)
        assert (outcome.kind, outcome.exit_code) == expected
    assert rig.result(task, "sys.stdin.read()") == ""


def test_input_that_does_not_fit_aborts(rig):
    assert rig.call("def job(a, b): pass", {"a": 1}).kind == "aborted"


def test_a_generator_is_refused_rather_than_left_unrun(rig):
    assert "is a generator" in rig.call("def job(): yield").error


def test_async_jobs_share_a_loop_but_leave_no_task_running(rig):
    rig.write("""
        import asyncio
        async def job():
            others = len(asyncio.all_tasks()) - 1
            asyncio.ensure_future(asyncio.sleep(100))
            return id(asyncio.get_running_loop()), others
    """)
    first, second = (rig.result(rig.task("jobs:job")) for _ in range(2))
    assert first == second == [first[0], 0]


def test_output_includes_subprocesses_and_odd_bytes_in_order(rig):
    outcome = rig.call(r"""
        import os, subprocess, sys
        def job():
            print("a", end="")
            subprocess.run("printf b >/dev/stderr", shell=True)
            os.write(1, b"\xf5\0")
            print("\ud800", file=sys.stderr)
    """)
    assert rig.output(outcome.attempt) == b"ab\xf5\0\\ud800\n"


def test_a_job_that_replaces_stdout_keeps_its_output(rig):
    outcome = rig.call("import sys\nsys.stdout = open(1, 'w')\ndef job(): print('buffered')")
    assert rig.output(outcome.attempt) == b"buffered\n"


def test_the_folder_and_environment_are_restored_between_jobs(rig):
    rig.write("""
        import os, subprocess
        os.environ["ON_IMPORT"] = "kept"
        def job():
            seen = subprocess.getoutput("echo $(pwd -P) $GIVEN $ON_IMPORT $ADDED")
            os.chdir("/")
            os.environ["ADDED"] = os.environ.pop("GIVEN")
            return os.getpid(), seen
    """)
    (rig.root / "sub").mkdir()
    task = rig.task("jobs:job", cwd="sub", env=(("GIVEN", "given"),))
    first, second = rig.result(task), rig.result(task)
    assert first == second == [first[0], f"{rig.root}/sub given kept"]


def test_a_jobs_own_forks_die_of_term_and_never_answer_for_it(rig):
    rig.write("""
        import multiprocessing, os, time
        def job():
            child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(100,))
            ready, tell = os.pipe()
            os.register_at_fork(after_in_child=lambda: os.write(tell, b"."))
            child.start()
            os.read(ready, 1)
            child.terminate()
            child.join()
            if not (pid := os.fork()):
                return "the fork"
            os.waitpid(pid, 0)
            return child.exitcode
    """)
    assert rig.result(rig.task("jobs:job")) == -signal.SIGTERM


def test_setup_runs_once_before_the_module_is_imported(rig):
    rig.write("calls = []\ndef prepare(): calls.append('setup')", "boot.py")
    rig.write("from boot import calls\ncalls.append('import')\ndef job(): return calls")
    task = rig.task("jobs:job", setup=("boot:prepare",))
    assert rig.result(task) == rig.result(task) == ["setup", "import"]


def test_a_setup_that_fails_fails_the_attempt_and_is_tried_in_a_new_worker(rig):
    rig.write("import os\ndef prepare(): print(os.getpid()); open('needed')\ndef job(): return os.getpid()")
    task = rig.task("jobs:job", setup=("jobs:prepare",))
    outcome = rig.run(task)
    assert outcome.error.startswith("FileNotFoundError")
    (rig.root / "needed").touch()
    assert rig.result(task) != int(rig.first_line(outcome.attempt))


@pytest.mark.parametrize(("function", "inner"), [("job", "inner"), ("async_job", "async_inner")])
def test_middleware_nests_in_order_and_hands_things_over(rig, function, inner):
    rig.write("""
        from contextlib import asynccontextmanager, contextmanager

        @contextmanager
        def outer(ctx):
            ctx.state["path"] = "outer"
            try:
                yield
            except KeyError as error:
                print("rolled back", error)
                raise

        @contextmanager
        def inner(ctx):
            ctx.state["path"] += " inner"
            yield

        @asynccontextmanager
        async def async_inner(ctx):
            with inner(ctx):
                yield

        def job(ctx):
            raise KeyError(ctx.state["path"])

        async def async_job(ctx):
            job(ctx)
    """)
    outcome = rig.run(rig.task(f"jobs:{function}", middleware=("jobs:outer", f"jobs:{inner}")))
    assert outcome.kind == "failed"
    assert rig.first_line(outcome.attempt) == "rolled back 'outer inner'"


def test_upgrades_run_from_the_inputs_version(rig):
    rig.write("one = lambda old: [*old, 1]\ntwo = lambda old: [*old, 2]\njob = lambda input: input")
    upgrades = ((1, "jobs:one"), (2, "jobs:two"))
    results = [rig.result(rig.task("jobs:job", upgrades=upgrades, version=v), [0]) for v in (1, 2, 3)]
    assert results == [[0, 1, 2], [0, 2], [0]]


def test_a_limited_job_reports_the_moment_it_starts(rig):
    rig.write("def job(): pass")
    task = rig.task("jobs:job", solo=True, rated=True)
    outcomes = [rig.run(task), rig.run(task)]
    assert rig.seen.starts == [(outcome.attempt, outcome.started_at) for outcome in outcomes]


@pytest.mark.parametrize(
    ("on_import", "imports"),
    [
        ("", 1),
        ("connection = socket.socketpair()", 3),
        ("threading.Thread(target=threading.Event().wait, daemon=True).start()", 3),
    ],
)
def test_isolated_attempts_share_nothing_and_fork_only_when_that_is_safe(rig, on_import, imports):
    rig.write(f"""
        import os, random, socket, threading
        log = open("log", "a")
        log.write("import ")
        {on_import}
        calls = []
        def job():
            calls.append(1)
            log.write("call ")
            return len(calls), os.getpid(), random.random()
    """)
    task = rig.task("jobs:job", isolate=True)
    counts, pids, draws = zip(*[rig.result(task) for _ in range(3)], strict=True)
    rig.close()
    assert (counts, len(set(pids)), len(set(draws))) == ((1, 1, 1), 3, 3)
    assert sorted((rig.root / "log").read_text().split()) == ["call"] * 3 + ["import"] * imports


def test_a_plain_job_loads_nothing_heavy(rig):
    outcome = rig.call(
        "import sys\ndef job(n: int, names: list[str] = ()): return list(sys.modules)", {"n": 1}
    )
    assert not {"pydantic", "asyncio", "threading", "nexjob_cli"} & set(json.loads(outcome.result))


def test_a_worker_exits_like_any_program_when_the_executor_closes(rig):
    rig.call("""
        import atexit
        log = open("log", "w")
        atexit.register(log.write, "exit")
        def job(): log.write("job ")
    """)
    rig.close()
    assert (rig.root / "log").read_text() == "job exit"
