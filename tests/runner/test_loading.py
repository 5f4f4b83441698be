import os
import py_compile
import sys
import venv

import pytest


def probe(rig, task):
    rig.seen.probes.clear()
    rig.executor.probe(task)
    assert rig.executor.held == 0
    ((asked, answer),) = rig.until(lambda: rig.seen.probes)
    assert asked is task
    return answer


@pytest.mark.parametrize("entrypoint", ["absent:job", "absent.inner:job", "jobs:absent"])
def test_a_missing_module_or_function_is_foreign(rig, entrypoint):
    rig.write("")
    outcome = rig.run(rig.task(entrypoint))
    assert (outcome.kind, outcome.started_at) == ("foreign", 0)
    assert "'absent'" in outcome.error
    assert sys.executable in outcome.error


def test_a_module_that_raises_on_import_is_a_real_failure(rig):
    outcome = rig.call("import jobs_helper")
    assert outcome.kind == "failed"
    assert outcome.error == f"ModuleNotFoundError: No module named 'jobs_helper' (under {sys.executable})"


def test_missing_middleware_is_a_real_failure(rig):
    assert rig.call("def job(): pass", middleware=("absent:wrap",)).kind == "failed"


def test_a_probe_sees_a_deploy_needs_no_slot_and_runs_no_job(make_rig):
    rig = make_rig(workers=0)
    task = rig.task("jobs:job")
    assert "no module 'jobs'" in probe(rig, task)
    (rig.root / "jobs").mkdir()
    assert "no 'job'" in probe(rig, task)
    rig.write("print('imported')\ndef job(): open('ran', 'w')", "jobs/__init__.py")
    rig.until(lambda: probe(rig, task) is None)
    assert not (rig.root / "ran").exists()
    assert not (rig.seen.outcomes or rig.seen.chunks)


@pytest.mark.parametrize("isolate", [False, True])
def test_an_edit_is_used_even_if_it_fools_the_pyc(rig, isolate):
    rig.write("from helper import VALUE\ndef job(): return VALUE")
    helper = rig.write("VALUE = 1", "src/helper.py")
    py_compile.compile(helper, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    task = rig.task("jobs:job", pythonpath=("src",), isolate=isolate)
    assert rig.result(task) == 1
    before = helper.stat()
    helper.write_text("VALUE = 2")
    os.utime(helper, ns=(before.st_atime_ns, before.st_mtime_ns))
    rig.until(lambda: rig.result(task) == 2)


def test_a_switched_release_is_used_but_never_within_one_attempt(rig):
    for release in "ab":
        rig.write(f"NAME = {release!r}", f"{release}/late.py")
        rig.write(
            f"""
            import os, time
            def job():
                print("begun")
                while not os.path.exists("../switched"):
                    time.sleep(0.005)
                import late
                return {release!r} + late.NAME + os.getcwd()[-1]
            """,
            f"{release}/jobs.py",
        )
    (rig.root / "current").symlink_to("a")
    task = rig.task("jobs:job", root=rig.root / "current")
    attempt = rig.start(task)
    rig.first_line(attempt)
    (rig.root / "next").symlink_to("b")
    (rig.root / "next").replace(rig.root / "current")
    (rig.root / "switched").touch()
    assert rig.finish(attempt).result == '"aaa"'
    rig.until(lambda: rig.result(task) == "bbb")


def test_the_projects_own_environment_needs_no_nexjob_and_sees_none_of_its_packages(rig):
    venv.create(rig.root / ".venv", symlinks=True)
    rig.write("""
        import datetime, importlib.util, sys
        def simple(n: int, names: list[str] | None):
            return sys.prefix, [name for name in ("nexjob_cli", "pydantic") if importlib.util.find_spec(name)]
        def typed(day: datetime.date):
            pass
    """)
    options = {"inherit_env": False}
    assert rig.result(rig.task("jobs:simple", **options), {"n": 1, "names": ["a"]}) == [
        f"{rig.root}/.venv",
        [],
    ]
    error = rig.run(rig.task("jobs:typed", **options), "2030-01-02").error
    assert f"needs pydantic 2, which {rig.root}/.venv/bin/python lacks; install it there" in error


@pytest.mark.parametrize(
    ("script", "words"),
    [(None, "No such file or directory"), ("#!/bin/sh\necho broken install >&2; exit 1", "broken install")],
)
def test_an_interpreter_that_cannot_start_fails_the_attempt(rig, script, words):
    if script:
        rig.write(script, "bin/python").chmod(0o755)
    outcome = rig.run(rig.task("jobs:job", python="bin/python"))
    assert outcome.kind == "failed"
    assert f"{rig.root}/bin/python" in outcome.error
    assert words in outcome.error
