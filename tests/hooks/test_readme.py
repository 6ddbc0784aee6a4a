"""The README's example, run as a reader would paste it."""

import subprocess
import sys

import pytest

from tests.support import manual


@pytest.mark.sqlite
def test_the_example_records_a_turn_with_its_tool_call(project):
    project.ok("adopt", "--instructions", "v1.md")

    subprocess.run(
        [sys.executable, "-c", manual.block("../README.md", "python")], cwd=project.folder, check=True
    )

    messages = project.ok("show", "session-42")["messages"]
    assert [message["role"] for message in messages] == ["user", "assistant", "tool", "assistant"]
