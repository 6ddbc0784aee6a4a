"""A store that cannot be used gets a clear error, and loses nothing that was committed."""

import asyncio
import ctypes
import os
import resource
import sqlite3
from contextlib import closing

import pytest

from migrator.core.instructions import Instructions
from migrator.store import open_store
from tests.support import desk
from tests.support.promises import assert_promises_kept

pytestmark = pytest.mark.sqlite


def fails_with(process, words):
    _, err = process.communicate()
    assert process.returncode == 5, err
    assert words in err
    assert "Traceback" not in err


def test_the_store_is_for_its_owner_only(project):
    project.load(desk.fleet(1))
    with project.hook():
        assert {
            path.stat().st_mode & 0o077 for path in (project.store.parent, *project.store.parent.iterdir())
        } == {0}


@pytest.mark.slow
def test_a_locked_store_can_be_read_and_says_why_it_cannot_be_written(project):
    project.load(desk.fleet(2))
    project.run()
    with closing(sqlite3.connect(project.store, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert project.status()["status"] == "completed"
        fails_with(project.spawn("rollback", "last", "--wait", "1s"), "is locked by another writer")
    assert project.prompts() == {desk.V2}


def test_a_rollback_names_who_has_the_lock_and_keeps_trying(project):
    project.load(desk.fleet(2))
    project.run()
    with project.locked():
        rollback = project.spawn("rollback", "last")
        assert f"process {os.getpid()} " in rollback.stderr.readline()
    assert rollback.wait() == 0
    assert project.prompts() == {desk.V1}


def _bound_by_permissions():
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(24, 1)  # PR_CAPBSET_DROP, CAP_DAC_OVERRIDE


def test_a_read_only_store(project):
    project.load(desk.fleet(2))
    project.store.chmod(0o400)
    fails_with(
        project.spawn("run", project.runbook(), "--yes", preexec_fn=_bound_by_permissions), "is read-only"
    )
    for path in project.store.parent.iterdir():
        path.chmod(0o600)
    assert project.ok("runs") == []


@pytest.mark.parametrize(
    "spoil", [lambda data: b"not a database" * 100, lambda data: data[:4096] + b"\xff" * (len(data) - 4096)]
)
def test_a_corrupt_store_is_named_and_left_as_it_is(project, spoil):
    project.load(desk.fleet(2))
    project.store.write_bytes(spoiled := spoil(project.store.read_bytes()))
    for arguments in (["sessions"], ["import", "traces.jsonl"], ["rollback", "last"]):
        done = project.cli(*arguments)
        assert (done.code, "is corrupt" in done.err) == (5, True)
    assert project.store.read_bytes() == spoiled


def test_a_newer_store_is_refused(project):
    project.load(desk.fleet(1))
    project.sql("INSERT INTO migrator_schema VALUES (99)")
    done = project.cli("sessions")
    assert (done.code, "schema version 99" in done.err) == (5, True)


def test_another_programs_database_is_not_written_to(project):
    project.store.parent.mkdir()
    project.sql("CREATE TABLE orders (id)")
    assert project.cli("adopt", "--instructions", "v1.md").code == 5
    assert project.sql("SELECT name FROM sqlite_master") == [("orders",)]


def test_a_disk_that_fills_up_mid_run_loses_nothing(project):
    project.load(desk.fleet(60))
    room = project.store.stat().st_size + 700_000

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    fails_with(project.spawn("run", project.runbook(), "--yes", preexec_fn=small_disk), "full")

    assert project.sql("PRAGMA integrity_check") == [("ok",)]
    assert project.resume()["counts"] == {"verified": 60}
    assert_promises_kept(project)


async def test_a_write_that_fails_takes_nothing_from_those_that_share_its_commit(project):
    store = await open_store(project.url, create=True)

    def add(tx, number):
        tx.instructions.add(Instructions(str(number)))
        return 1 / (number % 2)

    results = await asyncio.gather(
        *(store.write(add, number) for number in range(10)), return_exceptions=True
    )
    await store.close()

    assert [isinstance(result, ZeroDivisionError) for result in results] == [True, False] * 5
    assert project.sql("SELECT count(*) FROM instructions") == [(5,)]
