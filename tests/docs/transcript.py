"""Follows a page as its reader would: saves each file, and types each `$` line into one shell."""

import re
import shlex

from tests.support.project import NEXJOB

_END_OF_COMMAND = "\x1e"


def follow(page, project):
    """Each command must succeed, and print each line shown under it. `…` stands for any text."""
    script, promises = ["set -e"], []
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S):
        if language in ("python", "toml"):
            name = re.match(r"# (\S+)\n", code)[1]
            script.append(f"printf %s {shlex.quote(code)} >> {name}")
        elif language == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code, re.M):
                script += [command, f"printf {_END_OF_COMMAND}"]
                promises.append((command, shown))
    shell = project.spawn(
        "bash",
        "-c",
        "\n".join(["exec 2>&1", "trap 'jobs -p | xargs -r kill' EXIT", *script]),
        env={"PATH": f"{NEXJOB.parent}:{project.env['PATH']}", "NEXJOB_DB": ""},
    )
    assert shell.wait(timeout=100) == 0, shell.stdout
    *outputs, _ = shell.stdout.split(_END_OF_COMMAND)
    assert promises
    for (command, shown), printed in zip(promises, outputs, strict=True):
        unread = iter(printed.splitlines())
        for line in shown.splitlines():
            pattern = re.escape(" ".join(line.split())).replace("…", ".*")
            is_printed = any(re.fullmatch(pattern, " ".join(each.split())) for each in unread)
            assert is_printed, f"`{command}` did not print {line!r}:\n{printed}"
