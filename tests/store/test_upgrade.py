"""A store of an earlier schema version opens whole."""

from tests.support import desk
from tests.support.promises import assert_promises_kept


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


def test_an_aftermath_stored_without_calls_known_is_worked_out_again(project):
    project.load(desk.fleet(1))
    project.run()
    project.say("s-000")
    project.ok("rollback", "last")
    project.sql("""UPDATE aftermaths SET body = replace(body, ',"calls_known":true', '')""")

    assert "None of them made a state-changing call." in project.cli("rollback", "last").out
