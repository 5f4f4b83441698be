from textwrap import dedent

import pytest

from nexjob_cli.config import load
from nexjob_cli.model.errors import ConfigError


@pytest.fixture
def write(tmp_path):
    def write(name, text=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else dedent(text).encode())
        return str(path)

    return write


@pytest.fixture
def loaded(write):
    return lambda text: load(write("jobs.toml", text))


@pytest.fixture
def problems(loaded, tmp_path):
    """What a file is refused for, with paths relative to its folder."""

    def problems(text):
        with pytest.raises(ConfigError) as refusal:
            loaded(text)
        return [problem.replace(f"{tmp_path}/", "") for problem in refusal.value.problems]

    return problems
