"""Prompt sources from plug-ins, and what becomes of those that misbehave."""

import pytest

from tests.support.plugins import write_package

CODE = """
import sys
from migrator.plugins import PromptVersion

class Unread:
    def __init__(self, settings):
        pass

class Plain(Unread):
    def read(self, name):
        match name:
            case "raises": raise KeyError("secret")
            case "exits": sys.exit(0)
            case "none": return None
            case "bytes": return PromptVersion("desk", "2", b"Hello.")
            case "unversioned": return PromptVersion("desk", None, "Hello.")
        print("Reading.")
        return PromptVersion("desk", 2, "Hello.")

class Async(Plain):
    async def read(self, name):
        return super().read(name)
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    classes = {name.lower(): name for name in ("Plain", "Async", "Unread", "Gone")}
    return write_package(tmp_path_factory.mktemp("site"), "odd_prompts", CODE, prompt_sources=classes)


@pytest.fixture(autouse=True)
def _installed(site, monkeypatch):
    monkeypatch.syspath_prepend(site)


@pytest.mark.parametrize("scheme", ["plain", "async"])
def test_read_may_be_plain_or_async_and_may_print(project, scheme):
    [prompt] = project.ok("validate", project.runbook(new=f"{scheme}:desk"))["prompts"]
    assert (prompt["prompt"], prompt["version"]) == ("desk", "2")


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ("plain:raises", "raised KeyError at odd_prompts.py:12"),
        ("async:raises", "raised KeyError at odd_prompts.py:12"),
        ("plain:exits", "exited at odd_prompts.py:13"),
        ("plain:none", "returned NoneType, not a PromptVersion"),
        ("plain:bytes", "whose `content` is bytes"),
        ("plain:unversioned", "whose `version` is NoneType"),
        ("unread:desk", "has no method `read`"),
        ("gone:desk", "does not load"),
    ],
)
def test_a_fault_is_named_without_its_message(project, reference, said):
    done = project.cli("validate", project.runbook(new=reference))
    assert (done.code, said in done.err, "secret" in done.err) == (2, True, False), done.err
