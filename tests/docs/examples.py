"""The examples of a page under docs/. A Python or TOML block starts with a comment that names its file."""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from tests.support.project import NEXJOB

DOCS = Path(__file__).parents[2] / "docs"


class Page:
    def __init__(self, name, project):
        self._project = project
        self.files = defaultdict(str)
        self.shell_blocks = []
        for language, code in re.findall(r"^```(\w*)\n(.*?)^```", (DOCS / name).read_text(), re.M | re.S):
            if language == "sh":
                self.shell_blocks.append(code)
            else:
                named = re.match(r"# (\S+\.(?:py|toml))\n", code)
                assert named, f"an example in {name} does not name its file:\n{code}"
                self.files[named[1]] += code
        for path, code in self.files.items():
            project.write(path, code)

    def run(self, *command, **variables):
        __tracebackhide__ = True
        env = self._project.env | {"PATH": f"{NEXJOB.parent}:{self._project.env['PATH']}"} | variables
        done = subprocess.run(
            command, cwd=self._project.folder, env=env, capture_output=True, text=True, timeout=90
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def python(self, *arguments, **variables):
        return self.run(sys.executable, *arguments, **variables)

    def run_shell_blocks(self):
        return self.run("sh", "-ec", "".join(self.shell_blocks))

    def check_scripts(self, *names):
        """Each `print(...)  # text` must print that text."""
        promised = [text for name in names for text in re.findall(r"print\(.*\)  # (.*)", self.files[name])]
        imports = "; ".join(f"import {name.removesuffix('.py')}" for name in names)
        assert self.python("-c", imports).splitlines() == promised
