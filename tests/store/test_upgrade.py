"""A store of an earlier schema version opens whole."""

import re
from importlib.resources import files

import pytest

import migrator
from tests.support import desk
from tests.support.promises import assert_promises_kept

PRICE = "What does bike 1 cost?"


def test_a_run_stored_at_version_1_verifies_and_rolls_back(project):
    project.load(desk.fleet(2))
    project.run()
    project.sql("ALTER TABLE runs DROP COLUMN switched_at")
    project.sql("DELETE FROM migrator_schema WHERE version > 1")

    assert project.say("born") == desk.V2
    assert project.ok("verify")["intact"]
    assert project.ok("rollback", "last")["status"] == "rolled_back"
    assert project.prompts() == {desk.V1}
    assert_promises_kept(project)


def test_post_rollback_activity_stored_without_calls_known_is_worked_out_again(project):
    project.load(desk.fleet(1))
    project.run()
    project.say("s-000")
    project.ok("rollback", "last")
    project.sql("""UPDATE aftermaths SET body = replace(body, ',"calls_known":true', '')""")

    assert "None of them made a state-changing call." in project.cli("rollback", "last").out


def later_tables():
    """Returns the tables that came after schema 2, each before any that it refers to."""
    scripts = sorted(files("migrator.store").joinpath("schema").iterdir(), key=lambda script: script.name)[2:]
    created = re.findall(r"CREATE TABLE (\w+)", "".join(script.read_text() for script in scripts))
    return [*reversed(created), "migrator_upgrades"]


def test_a_run_stored_at_version_2_says_what_its_passes_meant(project):
    project.agent.behaviour = lambda asked: (
        "It costs $12 a day." if asked.said == [PRICE] else desk.desk(asked)
    )
    project.load(desk.fleet(3))
    project.run()
    for table in later_tables():
        project.sql(f"DROP TABLE {table}")

    assert project.say("born") == desk.V2, "a hook needs no upgrade"
    assert project.status()["assurance"] == {"verified": 2, "screened": 1, "accepted": 0}


def test_the_version_that_the_first_hook_reads_stays_at_2(project):
    project.load(desk.fleet(1))
    assert project.sql("SELECT max(version) FROM migrator_schema") == [(2,)]


def test_a_hook_serves_a_newer_store_until_that_asks_for_a_newer_hook(project):
    project.load(desk.fleet(1))
    project.sql("INSERT INTO migrator_upgrades VALUES (900, 1)")
    assert project.say("s-000") == desk.V1

    project.sql("INSERT INTO migrator_upgrades VALUES (901, 900)")
    with pytest.raises(migrator.StoreError, match="too old"):
        project.say("s-000")
