from tests.docs.examples import DOCS
from tests.docs.transcript import follow


def test_the_example_in_the_readme_works_as_typed(sqlite_project):
    follow(DOCS.parent / "README.md", sqlite_project)


def test_the_tutorial_works_as_typed(sqlite_project):
    follow(DOCS / "tutorial.md", sqlite_project)
    assert (sqlite_project.folder / "tutorial.db").exists()
