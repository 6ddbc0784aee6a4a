"""Bulk work lets other writers in, and a dry run takes no write lock."""

import asyncio
import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pytest

from migrator.api import Migrator
from migrator.store import batches
from tests.support import desk
from tests.support.desk import V1, conversation, user
from tests.support.promises import assert_promises_kept

UNCHECKED = {"replay": {"sample": "0%"}}
LARGE = 1200


@contextmanager
def write_lock(project):
    if project.on_postgres:
        with psycopg.connect(project.url) as holder:
            holder.execute("SELECT pg_advisory_xact_lock(%s)", [int.from_bytes(b"migrator")])
            yield
    else:
        with closing(sqlite3.connect(project.store, isolation_level=None)) as holder:
            holder.execute("BEGIN IMMEDIATE")
            yield


@pytest.fixture
def between_batches(monkeypatch):
    """Makes every batch as small as it gets, and calls the given function in each gap between two."""

    def install(function):
        class Resting:
            @staticmethod
            async def sleep(_):
                await asyncio.to_thread(function)

        monkeypatch.setattr(batches, "_BATCH_SECONDS", 0)
        monkeypatch.setattr(batches, "asyncio", Resting)

    return install


def counts_at_live_turns(project, between_batches, query):
    """Returns a list that gets the query's answer each time that a live turn is stored between two batches."""
    counts = []

    def turn():
        before = project.sql("SELECT count(*) FROM chunks WHERE session_id = 'live'")
        project.say("live")
        assert project.sql("SELECT count(*) FROM chunks WHERE session_id = 'live'") > before
        counts.append(project.sql(query)[0][0])

    between_batches(turn)
    return counts


def bare_sessions(project, size, target="default"):
    """Adds empty sessions with no pin, which are quicker to make than to import."""
    project.sql(
        f"""INSERT INTO transcripts (target, session_id, revision, turns, waiting, active_at)
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {size})
        SELECT '{target}', 'b-' || i, 0, 0, 0, 1 FROM n"""
    )


@pytest.fixture
def live(project):
    project.configure(target="[targets.other]")
    project.ok("adopt", "--instructions", "v1.md")
    return project


def test_a_dry_run_answers_while_another_writer_has_the_lock(project):
    project.load(desk.fleet(2))
    project.run(keep="1s")
    project.say("born")
    project.run(old="v2.md", new="v3.md")
    project.sql("UPDATE runs SET ended_at = 1 WHERE id = 'r-0001'")

    with write_lock(project):
        rollback = project.ok("rollback", "r-0001", "--cascade", "--dry-run")["rollback"]
        prune = project.ok("prune", "--dry-run")

    pruned = project.ok("prune")
    assert (prune["snapshots"], prune["reports"]) == (pruned["snapshots"], pruned["reports"]) == (2, 2)
    assert rollback == project.ok("rollback", "r-0001", "--cascade")["rollback"]


def test_turns_go_on_during_an_import(live, between_batches):
    counts = counts_at_live_turns(live, between_batches, "SELECT count(*) FROM pins WHERE target = 'other'")
    assert live.ok("import", live.traces(desk.fleet(20)), "--target", "other")["added"] == 20
    assert counts == [8, 16]


def test_a_contradiction_late_in_a_file_leaves_nothing_written(live, between_batches):
    live.say("taken")
    between_batches(lambda: None)

    done = live.cli("import", live.traces([*desk.fleet(120), conversation("taken", user("Other words."))]))

    assert (done.code, "No session changed." in done.err) == (2, True)
    assert list(live.pinned()) == ["taken"]


def test_a_session_that_a_live_turn_begins_during_the_import_is_kept_and_named(live, between_batches):
    between_batches(lambda: live.say("s-009"))

    done = live.load(desk.fleet(10))

    assert (done["added"], done["skipped"]) == (9, 1)
    assert "there is already a session s-009" in done["warnings"][0]
    assert len(live.transcripts()["s-009"]) == 2


def test_an_import_that_is_cut_short_leaves_whole_sessions_and_is_finished_by_the_next(
    project, between_batches
):
    def interrupt():
        raise KeyboardInterrupt

    between_batches(interrupt)
    done = project.cli("import", project.traces(desk.fleet(10)))
    assert (done.code, "Run it again to finish" in done.err) == (130, True)
    assert list(project.pinned().values()) == [V1] * 8

    between_batches(lambda: None)
    assert project.load(desk.fleet(10))["added"] == 2
    assert project.say("new") == V1


def test_turns_go_on_during_an_adopt(live, between_batches):
    bare_sessions(live, LARGE, "other")
    counts = counts_at_live_turns(live, between_batches, "SELECT count(*) FROM pins WHERE target = 'other'")
    assert live.ok("adopt", "--instructions", "v2.md", "--target", "other")["pinned"] == LARGE
    assert counts == [800]


def test_turns_go_on_while_a_large_run_starts(live, between_batches):
    bare_sessions(live, LARGE)
    counts = counts_at_live_turns(live, between_batches, "SELECT count(*) FROM moves")

    run = live.run(["approve", {"migrate": 150}, {"migrate": "100%"}], code=4, **UNCHECKED)

    assert counts == [0, 400, LARGE]
    assert [hold["kind"] for hold in run["holds"]] == ["approval"]
    assert live.sql("SELECT step, min(position), max(position) FROM moves GROUP BY 1 ORDER BY 1") == [
        (1, 0, 149),
        (2, 150, LARGE - 1),
    ]


def test_a_run_whose_start_was_cut_short_moves_nothing(live, between_batches):
    def interrupt_once_enrolling():
        if live.sql("SELECT 1 FROM moves LIMIT 1"):
            raise KeyboardInterrupt

    bare_sessions(live, LARGE)
    between_batches(interrupt_once_enrolling)
    assert live.cli("run", live.runbook(**UNCHECKED), "--yes", "--foreground").code == 130

    run = live.resume(code=4)

    assert (run["counts"], run["holds"][0]["kind"]) == ({"pending": 400}, "enrolling")
    assert "migrator stop r-0001" in live.cli("status", "last").out
    assert live.cli("review", "last", run["holds"][0]["id"], "--accept").code == 2
    assert live.ok("stop", "last")["counts"] == {"skipped": 400}


def test_a_rollback_while_a_run_starts_ends_the_enrolment(live, between_batches):
    async def roll_back():
        async with Migrator(live.folder / "migrator.toml") as migrator:
            await migrator.runs.rollback("r-0001")

    bare_sessions(live, LARGE)
    between_batches(lambda: live.sql("SELECT 1 FROM moves LIMIT 1") and asyncio.run(roll_back()))

    live.cli("run", live.runbook(**UNCHECKED), "--yes", "--foreground")

    run = live.status()
    assert (run["status"], run["counts"], run["holds"]) == ("rolled_back", {"skipped": 400}, [])


def test_a_sweep_that_is_paused_between_batches_misses_nobody(live, between_batches):
    live.run(["approve", "switch_default"], code=4, **UNCHECKED)
    bare_sessions(live, 810)
    live.ok("approve", "last")
    between_batches(lambda: live.sql("UPDATE runs SET status = 'paused'"))
    assert live.resume(code=4)["counts"] == {"pending": 800}

    assert live.resume()["counts"] == {"applied": 810}
    assert_promises_kept(live)


def test_a_session_that_wakes_during_a_prune_keeps_its_transcript(project, between_batches):
    project.load(desk.fleet(810))
    project.sql("UPDATE transcripts SET active_at = 1")

    def wake_one():
        [(session_id,)] = project.sql("SELECT max(session_id) FROM chunks")
        project.say(session_id)

    between_batches(wake_one)

    assert project.ok("prune", "--transcripts", "1d")["transcripts"] == 809
    assert project.said("s-809")[1:] == ["Book bike 809.", "Hello."]
    assert project.ok("verify")["intact"]
