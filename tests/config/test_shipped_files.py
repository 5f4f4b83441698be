import json
import re
import runpy
from pathlib import Path

import pytest

from nexjob_cli.config import json_schema, lint, load, write_starter
from nexjob_cli.model.errors import InputError

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/jobs-file.md").read_text()


def test_the_published_schema_is_fresh():
    published = json.loads((ROOT / "docs/jobs.schema.json").read_text())
    assert published == json_schema(), "run: python -m nexjob_cli.config.schema > docs/jobs.schema.json"


def test_the_schema_and_the_reference_describe_every_key():
    schema = json_schema()
    for table in (schema, *schema["$defs"].values()):
        for key, described in table["properties"].items():
            assert described["description"]
            assert re.search(rf"`\[?{key}[`.\]]", REFERENCE), key


def test_every_example_in_the_reference_loads(loaded):
    examples = re.findall(r"```toml\n(.*?)```", REFERENCE, re.DOTALL)
    assert examples
    for example in examples:
        assert loaded(example).warnings == ()


def test_the_example_file_needs_nothing_else(loaded):
    file = loaded((ROOT / "jobs.toml.example").read_text())
    assert (lint(file), file.faults) == ([], ())
    assert all(launch.command for launch in file.launches.values())


def test_the_starter_files_run_as_they_are(tmp_path):
    jobs_file, module = write_starter(tmp_path / "new")
    file = load(str(jobs_file))
    job = file.jobs["hello"]
    assert (job.entrypoint, lint(file)) == (f"{module.stem}:hello", [])
    assert runpy.run_path(module)["hello"](**json.loads(job.input)) == {"greeted": "world"}


def test_the_starter_writes_nothing_when_one_of_its_files_is_there(tmp_path):
    (tmp_path / "hello_job.py").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write_starter(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
