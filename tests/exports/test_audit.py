"""Tests the audit chain, retention and erasure."""

import hashlib
import sqlite3
import subprocess
import time
from contextlib import closing

import psycopg
import pytest

from tests.support import desk
from tests.support.planted import SECRETS
from tests.support.project import eventually

TAMPERING = {
    "altered": ["UPDATE events SET actor = 'ops2' WHERE seq = 3"],
    "removed": ["DELETE FROM events WHERE seq = 3"],
    "first removed": ["DELETE FROM events WHERE seq = 1"],
    "last removed": ["DELETE FROM events WHERE seq = (SELECT max(seq) FROM events)"],
    "all removed": ["DELETE FROM events"],
    "reordered": [
        f"UPDATE events SET seq = {new} WHERE seq = {old}" for old, new in ((3, -1), (4, 3), (-1, 4))
    ],
    "a snapshot altered": ["UPDATE snapshot_contents SET exact = replace(exact, '12', '13')"],
    "a snapshot altered with its hash": [
        "UPDATE snapshot_contents SET exact = '{}'",
        f"UPDATE snapshots SET hash = '{hashlib.sha256(b'{}').hexdigest()}'",
    ],
    "a snapshot passed off as expired": [
        "DELETE FROM snapshot_contents",
        "UPDATE snapshots SET removed = 'expired'",
    ],
    "a snapshot's record damaged": ["UPDATE snapshots SET validation = '{}'"],
    "a prompt altered": ["UPDATE instructions SET body = replace(body, 'bicycle', 'tricycle')"],
}


@pytest.mark.parametrize("statements", TAMPERING.values(), ids=TAMPERING)
def test_tampering_is_found_even_after_more_is_logged_and_stops_no_rollback(project, statements):
    project.load(desk.fleet(2))
    project.run()
    assert project.ok("verify")["intact"]
    for statement in statements:
        project.sql(statement)

    assert project.ok("verify", code=3)["problems"]
    assert project.ok("rollback", "last")["counts"] == {"reverted": 2}
    assert project.ok("verify", code=3)["problems"]


def test_a_digest_kept_elsewhere_shows_a_log_that_was_cut_cleanly(project):
    project.load(desk.fleet(2))
    project.run()
    digest = project.ok("verify")["digest"]
    project.ok("rollback", "last")
    assert project.ok("verify", "--digest", digest)["intact"]

    assert project.cli("verify", "--digest", "").code == 2
    project.sql("DELETE FROM events WHERE seq > 2")
    project.sql("UPDATE audit_head SET seq = 2, hash = (SELECT hash FROM events WHERE seq = 2)")
    assert "rewritten" in project.ok("verify", "--digest", digest, code=3)["problems"][0]


def test_reading_content_is_logged(finished):
    for command in (
        ["show", "s-000"],
        ["snapshot", "show", "s-001"],
        ["diff", "last", "s-002"],
        ["report", "last"],
    ):
        finished.cli(*command)
    logged = [(event["kind"], event["actor"], event["session_id"]) for event in finished.ok("log")[-4:]]
    assert logged == [*(("read", "ops1", f"s-00{number}") for number in range(3)), ("exported", "ops1", None)]


def test_content_expires_after_keep_while_hashes_and_rollback_stay(project):
    project.load(desk.fleet(2))
    project.run([{"migrate": 1}, "approve", {"migrate": "100%"}], keep="1s", code=4)
    time.sleep(1.1)
    assert project.ok("prune", "--transcripts", "1s")["snapshots"] == 0, "the run is open"
    project.ok("approve", "last")
    project.resume()
    hashes = project.sql("SELECT hash FROM snapshots ORDER BY 1")

    eventually(lambda: project.ok("prune", "--dry-run")["snapshots"] == 2)
    assert project.ok("prune")["reports"] == 2

    for table in ("snapshot_contents", "reports", "model_replies"):
        assert not project.sql(f"SELECT * FROM {table}")
    assert project.sql("SELECT hash FROM snapshots ORDER BY 1") == hashes
    assert len(project.ok("show", "s-000")["messages"]) == 6
    assert project.ok("rollback", "last")["counts"] == {"reverted": 2}
    assert project.ok("prune", "--transcripts", "1s")["transcripts"] == 2
    assert project.ok("verify")["intact"]


def on_disk(project):
    if not project.on_postgres:
        # By another process: closing a file here would drop this one's locks on it.
        return subprocess.run(["cat", *project.store.parent.glob("store.db*")], capture_output=True).stdout
    project.sql("CHECKPOINT")
    query = """SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM pg_class WHERE relname = 'pg_statistic'
        OR relkind IN ('r', 't') AND relnamespace IN ('public'::regnamespace, 'pg_toast'::regnamespace)"""
    return b"".join(content for (content,) in project.sql(query))


def test_an_erased_session_is_gone_from_the_files_while_an_app_has_them_open(finished):
    session, marks = SECRETS["email"], (b"Zx81Qw", b"a-context-value")
    with finished.hook() as pins:
        with pins.turn(session, context={"note": "a-context-value"}) as turn:
            turn.record(desk.hire(7)["messages"][3:])
        finished.ok("rollback", "last")
        finished.ok("snapshot", "take", session)
        finished.sql("ANALYZE")
        assert all(mark in on_disk(finished) for mark in marks)
        assert finished.cli("erase", session).code == 2

        assert finished.ok("erase", session, "--yes", "--reason", "Asked.")["snapshots"] == 3

        assert not any(mark in on_disk(finished) for mark in marks)
    assert finished.ok("verify")["intact"]
    assert "erased on request" in finished.cli("diff", "last", session).err
    assert (finished.ok("show", session)["messages"], len(finished.ok("show", "s-000")["messages"])) == (
        [],
        6,
    )
    finished.ok("export", "last", "--out", "b", "--unredacted")
    assert len(finished.ok("replay", "b", code=4)) == 6


def test_a_session_is_not_erased_under_an_open_run_and_its_copies_are_named(project):
    project.load(desk.fleet(1))
    project.run([{"migrate": 1}, "approve"], code=4)
    project.ok("restore", "s-000")
    assert project.cli("erase", "s-000", "--yes").code == 6
    project.ok("rollback", "last", "--session", "s-000")
    assert project.ok("erase", "s-000", "--yes")["copies"] == ["s-000-restored"]


@pytest.mark.slow
def test_files_that_a_reader_kept_from_being_cleared_are_cleared_by_the_next_prune(project):
    project.load([desk.conversation("s", desk.user("Zx81Qw"))])
    opened = (
        psycopg.connect(project.url, autocommit=True)
        if project.on_postgres
        else sqlite3.connect(project.store)
    )
    with closing(opened) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM chunks").fetchall()
        assert not project.ok("erase", "s", "--yes", code=4)["files_clear"]
        reader.execute("COMMIT")

        assert project.ok("prune")["files_clear"]
        assert b"Zx81Qw" not in on_disk(project)
