import os
import shutil
import subprocess

import pytest

from tests.support.manual import ROOT, pages
from tests.support.manual.commands import every_help
from tests.support.project import NEXJOB


def test_the_generated_pages_are_fresh():
    stale = [path.name for path, text in pages().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run: make docs"


def test_every_command_has_an_example_and_every_parameter_a_description():
    for name, help in every_help():
        assert any(name in example or f" {name.split()[-1]}" in example for example in help.examples), name
        assert all(text for entries in help.parameters.values() for _, text in entries), name


@pytest.mark.skipif(not shutil.which("man"), reason="man is not installed")
@pytest.mark.parametrize("name", ["nexjob.1", "nexjob.toml.5"])
def test_man_shows_the_page_without_a_warning(name):
    done = subprocess.run(["man", "--warnings", "-l", ROOT / "man" / name], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert "SEE ALSO" in done.stdout


def test_the_demo_runs_a_workflow_and_a_retry(tmp_path):
    env = os.environ | {"PATH": f"{NEXJOB.parent}:{os.environ['PATH']}", "TMPDIR": str(tmp_path)}
    shown = subprocess.check_output(["sh", ROOT / "docs/demo.sh"], env=env, text=True, timeout=60)
    assert all(part in shown for part in ("extracted 3 rows", "attempt 1\nattempt 2", "Attempts"))
    assert list(tmp_path.iterdir()) == []
