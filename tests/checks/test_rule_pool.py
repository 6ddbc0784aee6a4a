"""The rules on every core: the same results as on one, and no process left behind."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support import desk
from tests.support.project import eventually

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="there is one core")

# The command, with the processes started at once and not after a second of work.
EAGER = """
from migrator.checks import rule_pool
from migrator.cli import main
rule_pool._WORTH_PROCESSES = 0
main()
"""


def rule_processes(parent):
    lists = (path.read_text() for path in Path(f"/proc/{parent.pid}/task").glob("*/children"))
    children = " ".join(lists).split()
    return [int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.fixture
def replaying(project):
    """A replay of 300 sessions, one at a time, in which bike 299 costs more."""
    project.agent.behaviour = lambda asked: (
        "Bike 299 costs $95 a day."
        if (asked.prompt, asked.said[-1]) == (desk.V2, "What does bike 299 cost?")
        else desk.desk(asked)
    )
    arguments = ["replay", project.traces(desk.fleet(300)), "--to", "v2.md", "--concurrency", "1"]
    command = [sys.executable, "-c", EAGER, *arguments]
    with subprocess.Popen(
        command, cwd=project.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        yield process
        process.kill()


@pytest.mark.slow
@pytest.mark.sqlite
@pytest.mark.parametrize("one_is_killed", [False, True])
def test_the_result_is_the_same_even_if_a_process_is_killed(replaying, one_is_killed):
    first, *_ = eventually(lambda: rule_processes(replaying))
    if one_is_killed:
        os.kill(first, 9)

    out, err = replaying.communicate()

    assert (replaying.returncode, err) == (4, "")
    assert "299 verified, 1 review" in out


@pytest.mark.sqlite
def test_the_processes_end_with_a_command_that_is_killed(replaying):
    processes = eventually(lambda: rule_processes(replaying))
    replaying.kill()
    assert eventually(lambda: all(map(has_ended, processes)))


@pytest.mark.slow
@pytest.mark.sqlite
def test_a_large_replay_starts_the_processes_before_the_model_has_answered(project):
    may_answer = threading.Event()
    project.agent.behaviour = lambda asked: may_answer.wait() and desk.desk(asked)
    command = [sys.executable, "-m", "migrator", "replay", project.traces(desk.fleet(500)), "--to", "v2.md"]

    with subprocess.Popen(command, cwd=project.folder) as replaying:
        try:
            assert eventually(lambda: rule_processes(replaying))
        finally:
            replaying.kill()
            may_answer.set()
