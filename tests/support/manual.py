"""The code on a page of the manual, so that tests run what users will copy."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)[1]


def target(page):
    """The settings under its `[targets.default]`."""
    return block(page, "toml").removeprefix("[targets.default]\n")


def executed(page):
    names = {"__name__": "app"}
    exec(compile(block(page, "python"), page, "exec"), names)
    return names
