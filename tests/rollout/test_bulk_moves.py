"""Tests large batches of moves, which child processes carry out."""

import logging
import multiprocessing
import os
import signal

import pytest

from migrator.api import executors
from migrator.rollout import sampling
from migrator.rollout.executors import bulk_moves
from migrator.rollout.run_job import run_job
from tests.support import desk
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept

UNCHECKED = {"replay": {"sample": "0%"}}
SIZE = 140


@pytest.fixture
def fleet(project, monkeypatch, caplog):
    """A fleet that is just large enough for children, on any machine."""
    monkeypatch.setattr(bulk_moves, "MOST_MOVES_PER_BATCH", SIZE)
    monkeypatch.setattr(bulk_moves, "usable_cores", lambda: 2)
    caplog.set_level(logging.INFO, "migrator.snapshot")
    project.load(desk.fleet(SIZE))
    return project


def movers(caplog):
    """Returns the process that took each snapshot."""
    return [record.process for record in caplog.records if record.name == "migrator.snapshot"]


def test_children_move_every_session_once_and_end_with_the_command(fleet, caplog):
    assert fleet.run(**UNCHECKED)["counts"] == {"applied": SIZE}

    assert len(movers(caplog)) == SIZE
    assert os.getpid() not in movers(caplog)
    assert not {child.pid for child in multiprocessing.active_children()} & set(movers(caplog))
    assert fleet.sql("SELECT checkable FROM steps WHERE step = 0") == [(SIZE,)]
    assert_promises_kept(fleet)


@pytest.mark.slow
def test_the_driver_does_the_work_of_a_child_that_was_killed(fleet, caplog):
    def kill_the_first(record):
        if len(movers(caplog)) == 0:
            os.kill(record.process, signal.SIGKILL)
        return True

    bulk_moves.log.addFilter(kill_the_first)
    try:
        assert fleet.run(**UNCHECKED)["counts"] == {"applied": SIZE}
    finally:
        bulk_moves.log.removeFilter(kill_the_first)

    assert_promises_kept(fleet)


def test_the_driver_does_the_work_where_no_process_can_start(fleet, caplog, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(bulk_moves, "ProcessPoolExecutor", refuse)

    assert fleet.run(**UNCHECKED)["counts"] == {"applied": SIZE}
    assert set(movers(caplog)) == {os.getpid()}


def test_sessions_that_wait_for_an_analyst_stay_with_the_driver(fleet, caplog, serve):
    fleet.configure(analyst=serve(desk.summary))

    assert fleet.run(limits={"concurrency": SIZE // 4}, **UNCHECKED)["counts"] == {"applied": SIZE}
    assert set(movers(caplog)) == {os.getpid()}


@pytest.mark.parametrize("limit", [1, 16, 127])
def test_a_stated_concurrency_holds_for_large_batches_too(fleet, caplog, monkeypatch, limit):
    under_way = set()
    most = 0

    async def count_and_run(context, part):
        nonlocal most
        under_way.update(part.session_ids)
        most = max(most, len(under_way))
        await run_job(context, part)
        under_way.difference_update(part.session_ids)

    monkeypatch.setattr(executors, "run_job", count_and_run)

    assert fleet.run(limits={"concurrency": limit}, **UNCHECKED)["counts"] == {"applied": SIZE}
    assert set(movers(caplog)) == {os.getpid()}
    assert 0 < most <= limit


@pytest.mark.slow
@pytest.mark.skipif(bulk_moves.usable_cores() < 2, reason="a driver on one core has no children")
def test_children_end_with_a_driver_that_is_killed_and_the_run_resumes(project):
    size = sampling.MOST_MOVES_PER_BATCH
    project.load(desk.conversation(f"s-{number}", desk.user("Hi.")) for number in range(size))
    driver = project.spawn("run", project.runbook(**UNCHECKED), "--yes", "--foreground")
    eventually(lambda: project.sql("SELECT 1 FROM snapshots LIMIT 1"))

    driver.kill()

    driver.communicate(timeout=60)  # the children share its output, which ends only when they all have
    assert project.resume()["counts"] == {"applied": size}
    assert_promises_kept(project)
