"""A source that can be read, but is not where the app keeps its history."""

import sqlite3
from contextlib import closing

import pytest

from tests.support import desk
from tests.support.hooked_app import main, take_turn

STEPS = [{"migrate": "100%"}, "switch_default"]


@pytest.fixture(autouse=True)
def _empty_source(project, tmp_path):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE chat (session_id, message)")
    project.configure(
        target=f"""source = "sql"
url = "sqlite:///{path}"
sessions_query = "SELECT DISTINCT session_id FROM chat"
messages_query = "SELECT message FROM chat WHERE session_id = :session_id"
"""
    )
    project.ok("adopt", "--instructions", project.write("v1.md", desk.V1))


def test_the_default_does_not_switch_unchecked_when_the_source_hides_the_fleet(project):
    take_turn(project, "a", main())
    [hold] = project.run(STEPS, code=4)["holds"]
    assert "Switch the default all the same?" in str(hold)


def test_a_fleet_that_really_is_empty_switches_its_default(project):
    project.run(STEPS)


def test_doctor_warns_that_the_source_lacks_the_sessions_of_the_hook(project):
    take_turn(project, "a", main())
    checks = {one["check"]: one for one in project.cli("doctor", "--json").json["checks"]}
    assert checks["source of default"]["status"] == "warning"
    assert "has none of the sessions" in checks["source of default"]["detail"]
