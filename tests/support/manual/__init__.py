"""The pages that are generated from the code. `make docs` writes them."""

from pathlib import Path

from tests.support.manual import commands, jobs_file
from tests.support.manual.formats import markdown, roff

ROOT = Path(__file__).parents[3]


def pages() -> dict[Path, str]:
    reference = commands.page()
    return {
        ROOT / "docs/cli.md": markdown(reference),
        ROOT / "man/nexjob.1": roff(reference),
        ROOT / "man/nexjob.toml.5": roff(jobs_file.page()),
    }
