import re

import pytest

from nexjob_cli import __version__
from tests.docs.examples import DOCS

ROOT = DOCS.parent
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def local_links(page):
    """Each link's file and anchor."""
    for link in re.findall(r"\]\(([^):\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    for target, anchor in local_links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name} has no #{anchor}"


def test_the_readme_leads_to_every_page():
    linked = {target for target, _ in local_links(ROOT / "README.md")}
    assert [page.name for page in PAGES if page not in linked] == ["README.md"]


def test_the_changelog_starts_with_this_version():
    assert re.search(r"^## (\S+)", prose(ROOT / "CHANGELOG.md"), re.M)[1] == __version__
