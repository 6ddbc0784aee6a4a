"""No turn is lost when a server connects and then forks its workers."""

import subprocess
import sys

import pytest

from tests.support import desk

PRE_FORKING = """
import os, sys, migrator

def talk(pins, session, numbers):
    for number in numbers:
        with pins.turn(session) as turn:
            turn.record([{"role": "user", "content": str(number)}])

connected, tell_connected = os.pipe()
closed, tell_closed = os.pipe()
with migrator.connect_sync(sys.argv[1]) as inherited:
    talk(inherited, "parent", [0])
    for worker in range(2):
        if os.fork() == 0:
            with migrator.connect_sync(sys.argv[1]) as pins:
                talk(pins, f"worker-{worker}", range(5))
                os.write(tell_connected, b".")
                os.read(closed, 1)
                talk(pins, f"worker-{worker}", range(5, 20))
                os._exit(0)
    for _ in range(2):
        os.read(connected, 1)
    talk(inherited, "parent", [1])
os.write(tell_closed, b"..")
sys.exit(os.wait()[1] or os.wait()[1])
"""

FORKED_IN_A_TURN = """
import os, sys, migrator

with migrator.connect_sync(sys.argv[1]) as pins, pins.turn("s") as turn:
    turn.record([{"role": "user", "content": "Before."}])
    if os.fork() == 0:
        sys.exit()
    os.wait()
    with migrator.connect_sync(sys.argv[1]):
        pass  # it would deliver whatever the child had spooled
    turn.record([{"role": "user", "content": "After."}])
"""

FORKED_IN_C = """
import ctypes, os, sys, migrator

with migrator.connect_sync(sys.argv[1]):
    if ctypes.PyDLL(None).fork() == 0:
        ctypes.pythonapi.PyOS_AfterFork_Child()
        try:
            migrator.connect_sync(sys.argv[1]).__enter__()
        except migrator.StoreError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
"""


def run(script, project):
    done = subprocess.run(
        [sys.executable, "-c", script, project.url], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_workers_keep_every_turn_after_their_parent_has_closed_its_connection(project):
    project.load(desk.fleet(1))

    run(PRE_FORKING, project)

    assert [project.said(f"worker-{worker}") for worker in range(2)] == [list(map(str, range(20)))] * 2
    assert project.said("parent") == ["0", "1"]


@pytest.mark.sqlite
def test_a_fork_that_python_was_not_told_of_raises_an_error(project):
    project.load(desk.fleet(1))
    assert "was open when this process was forked" in run(FORKED_IN_C, project)


def test_a_child_does_not_end_its_parents_turn(project):
    project.load(desk.fleet(1))
    run(FORKED_IN_A_TURN, project)
    assert project.said("s") == ["Before.", "After."]
