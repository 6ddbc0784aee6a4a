"""Tests that no later command copies back into the store what `prune` or `erase` has removed."""

import pytest

from migrator.api import Migrator, sessions
from migrator.rollout import rollback_report
from tests.exports.test_audit import on_disk
from tests.sources.test_external import TARGET, App
from tests.support import desk

SECRET = "Zebulon-4471"


def book(project):
    call = desk.calls("book_bike", "c9", rider=SECRET)
    project.say("s-000", desk.user("Book."), call, desk.result("booked", "c9"))


def kept(project):
    """Counts the stored snapshots and lists of calls."""
    return project.sql("SELECT (SELECT count(*) FROM snapshot_contents), (SELECT count(*) FROM aftermaths)")[
        0
    ]


def erase_during_capture(project, monkeypatch, module):
    capture = module.capture

    async def erase_then_capture(*arguments):
        async with Migrator(project.folder / "migrator.toml") as other:
            await other.exports.erase("default", "s-000")
        return await capture(*arguments)

    monkeypatch.setattr(module, "capture", erase_then_capture)


def test_the_calls_of_a_pruned_run_are_shown_but_not_stored_again(project):
    project.load(desk.fleet(1))
    project.run(keep="0s")
    book(project)
    project.ok("rollback", "last")
    project.ok("prune")
    project.say("s-000")

    project.ok("export", "last", "--out", "bundle")

    assert SECRET in project.cli("rollback", "last").out
    assert kept(project) == (0, 0)
    assert project.ok("verify")["intact"]


@pytest.mark.parametrize("rolled_back_first", [True, False])
def test_an_erased_session_is_not_copied_again_from_an_apps_own_tables(project, rolled_back_first):
    project.configure(target=TARGET)
    app = App(project)
    app.add("a")
    project.ok("adopt", "--instructions", "v1.md")
    project.run()
    app.say("a", SECRET)
    if rolled_back_first:
        project.ok("rollback", "last")
    project.ok("erase", "a", "--yes")
    app.say("a")

    project.ok("rollback", "last")
    project.ok("export", "last", "--out", "bundle")

    assert kept(project) == (0, 0)
    assert SECRET.encode() not in on_disk(project)


def test_the_calls_that_follow_an_erasure_are_stored(project):
    project.load(desk.fleet(1))
    project.run()
    project.ok("erase", "s-000", "--yes")
    book(project)

    project.ok("rollback", "last")

    assert kept(project) == (1, 1)


def test_a_rollback_keeps_nothing_of_a_session_that_is_erased_meanwhile(project, monkeypatch):
    project.load(desk.fleet(1))
    project.run()
    book(project)
    erase_during_capture(project, monkeypatch, rollback_report)

    project.ok("rollback", "last")

    assert SECRET.encode() not in on_disk(project)


def test_no_snapshot_is_stored_of_a_session_that_is_erased_while_it_is_taken(project, monkeypatch):
    project.load(desk.fleet(1))
    book(project)
    erase_during_capture(project, monkeypatch, sessions)

    done = project.cli("snapshot", "take", "s-000")

    assert done.code != 0
    assert "erased meanwhile" in done.err
    assert SECRET.encode() not in on_disk(project)
