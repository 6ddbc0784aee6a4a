"""What an operator does by mistake."""

import os
import subprocess
import sys

import pytest

from tests.support import desk


@pytest.mark.sqlite
@pytest.mark.parametrize("suffix", ["", "-wal"])
def test_no_output_is_written_over_the_store(project, suffix):
    project.load(desk.fleet(1))
    project.ok("snapshot", "take", "s-000")

    done = project.cli("restore", "s-000", "--out", f"{project.store}{suffix}")

    assert (done.code, "is part of a database" in done.err) == (2, True)
    assert len(project.ok("sessions")) == 1


def test_a_default_can_be_adopted_again_until_a_session_has_it(project):
    project.ok("adopt", "--instructions", "v3.md")
    project.ok("adopt", "--instructions", "v1.md")

    assert project.say("first") == desk.V1
    assert project.cli("adopt", "--instructions", "v2.md").code == 2
    assert "None" not in project.cli("log").out


def test_a_closed_pipe_is_no_bug(project):
    project.load(desk.fleet(1))
    reading, writing = os.pipe()
    os.close(reading)

    with os.fdopen(writing) as closed:
        command = [sys.executable, "-m", "migrator", "log"]
        done = subprocess.run(command, cwd=project.folder, stdout=closed, stderr=subprocess.PIPE)

    assert (done.returncode, done.stderr) == (141, b"")


def test_the_wrong_folder_is_named_as_a_cause(project):
    (project.folder / "migrator.toml").unlink()

    assert "There is no migrator.toml here" in project.cli("rollback", "last").err
