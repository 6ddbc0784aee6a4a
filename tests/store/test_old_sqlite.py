"""RHEL 9 ships SQLite 3.34, so no statement may need a later one."""

import json
import re
import sqlite3

import pytest

from tests.support import desk

pytestmark = pytest.mark.sqlite

LATER_SYNTAX = re.compile(
    r"\bRETURNING\b|\bMATERIALIZED\b|DROP COLUMN|DISTINCT FROM|(RIGHT|FULL)( OUTER)? JOIN|->>|\bunixepoch\(|\bconcat\("
)


@pytest.fixture
def statements(monkeypatch):
    """Collects every statement that this process runs on SQLite."""
    seen = []
    connect = sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(seen.append)
        return connection

    monkeypatch.setattr(sqlite3, "connect", traced)
    return seen


def test_a_run_and_its_rollback(project, statements):
    project.load(desk.fleet(2))
    statements.clear()

    project.run(rollback_handover="It was withdrawn.")
    project.ok("rollback", "last", "--dry-run")
    project.ok("rollback", "last")
    project.ok("prune", "--transcripts", "1s")

    assert any("checkable" in statement for statement in statements)
    assert list(filter(LATER_SYNTAX.search, statements)) == []


def test_joining_calls_into_sessions(project, statements):
    said = desk.hire(1)["messages"]
    calls = [
        {"request": {"messages": said[:end]}, "response": {"choices": [{"message": said[end]}]}}
        for end in (2, 4)
    ]
    log = project.write("calls.jsonl", "".join(json.dumps(call) + "\n" for call in calls))

    project.cli("compare", log, log, "--judge", "rules")

    assert any("DELETE FROM links" in statement for statement in statements)
    assert list(filter(LATER_SYNTAX.search, statements)) == []
