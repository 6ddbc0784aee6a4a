"""Tests that no child process runs a user's script again, though the script has no `__main__` guard."""

import subprocess
import sys

import pytest

from tests.support import desk
from tests.support.plugins import write_package

SCRIPT = """
from migrator.checks import rule_pool
from migrator.cli.root import root
from migrator.rollout.executors import bulk_moves

with open("started.txt", "a") as started:
    started.write("once")
bulk_moves.MOST_MOVES_PER_BATCH = 64
bulk_moves.usable_cores = rule_pool.usable_cores = lambda: 2
rule_pool._WORTH_PROCESSES = 0
root(["run", "runbook.yaml", "--yes", "--foreground"])
"""


def assert_script_runs_once(project):
    command = [sys.executable, project.write("script.py", SCRIPT)]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr
    assert (project.folder / "started.txt").read_text() == "once"


@pytest.mark.slow
def test_bulk_moves_do_not_run_the_script_again(project):
    project.load(desk.fleet(64))
    project.runbook(replay={"sample": "0%"})

    assert_script_runs_once(project)


@pytest.mark.slow
def test_rules_and_checks_from_plug_ins_do_not_run_the_script_again(project):
    write_package(project.folder, "calm", "def calm(turn): return []", checks={"calm": "calm"})
    project.load(desk.fleet(1))
    project.runbook(checks=["calm"])

    assert_script_runs_once(project)
