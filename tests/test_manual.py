"""The tutorial works as it is printed, and the README leads to every page."""

import re
import sys
from pathlib import Path

import pytest

from tests.support import manual, tutorial

README = (manual.DOCS.parent / "README.md").read_text("utf-8")


@pytest.mark.sqlite
def test_each_command_of_the_tutorial_prints_what_the_page_shows(tmp_path):
    printed = tutorial.follow(tmp_path / "bike_shop", Path(sys.executable).parent)

    assert tutorial.as_text(printed) == tutorial.as_text(tutorial.shown())


def test_the_tutorial_quotes_its_app_as_it_is():
    assert manual.block("tutorial.md", "python") in (tutorial.EXAMPLE / "app.py").read_text()


def test_the_readmes_table_lists_every_page():
    listed = set(re.findall(r"(?m)^\| \[[^\]]+\]\(docs/([^)#]+)\)", README))

    assert listed == {str(page.relative_to(manual.DOCS)) for page in manual.DOCS.rglob("*.md")}
