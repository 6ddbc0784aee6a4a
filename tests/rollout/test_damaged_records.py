"""A rollback does not depend on the runbook, checks what it does, and says when it has failed."""

import json

import pytest

from tests.support import desk
from tests.support.desk import V1, V2
from tests.support.promises import assert_promises_kept

OTHER = "(SELECT digest FROM pins WHERE session_id = 's-009')"
ELSEWHERE = "Another prompt."


@pytest.fixture
def moved(project):
    project.load([*desk.fleet(3), desk.hire(9, ELSEWHERE)])
    project.run()
    return project


def roll_back(project, *arguments, code=0):
    """Rolls back, and checks that the dry run gave the same answer."""
    dry = project.ok("rollback", *arguments, "--dry-run", code=code)
    real = project.ok("rollback", *arguments, code=code)
    assert real["rollback"] == dry["rollback"]
    return real


def prompts_served(project):
    return {project.say(session_id) for session_id in ("s-000", "s-001", "s-002", "born", "new")}


def with_runbook(**keys):
    def edit(body):
        migration = json.loads(body)
        migration["runbook"] |= keys
        return json.dumps(migration)

    return edit


UNREADABLE = {
    "a new step": with_runbook(steps=[{"teleport": "10%"}]),
    "a key of another type": with_runbook(name=["a", "b"]),
    "not JSON": lambda body: body[:40],
    "not an object": lambda body: "[]",
}


def edit_runbook(project, edit):
    [(body,)] = project.sql("SELECT body FROM migrations")
    project.sql("UPDATE migrations SET body = ?", edit(body))


@pytest.mark.parametrize("edit", UNREADABLE.values(), ids=UNREADABLE)
def test_a_run_whose_runbook_cannot_be_read_is_listed_and_rolled_back(moved, edit):
    moved.say("born")
    edit_runbook(moved, edit)

    for command in (["runs"], ["status", "last"], ["rollback", "last", "--session", "s-000"]):
        assert moved.cli(*command).code == 0
    assert roll_back(moved, "last")["status"] == "rolled_back"
    assert prompts_served(moved) == {V1}


def test_the_standing_calls_are_listed_without_the_runbook(moved):
    moved.say("s-000", desk.user("Book."), desk.calls("book_bike", "c9"), desk.result("booked", "c9"))
    edit_runbook(moved, UNREADABLE["a new step"])
    [activity] = moved.ok("rollback", "last")["aftermath"]
    assert len(activity["calls"]) == 1


def test_a_run_whose_runbook_cannot_be_read_is_stopped_but_never_driven_or_exported(project):
    project.load(desk.fleet(2))
    project.run([{"migrate": 1}, "approve", {"migrate": "100%"}], code=4)
    edit_runbook(project, UNREADABLE["a new step"])

    for command in (
        ["approve", "last"],
        ["resume", "last", "--foreground"],
        ["export", "last", "--out", "b"],
    ):
        done = project.cli(*command)
        assert (done.code, "cannot be read" in done.err) == (2, True)
    assert project.ok("pause", "last")["status"] == "paused"
    assert project.ok("stop", "last")["status"] == "stopped"
    assert project.ok("prune")["snapshots"] == 0, "its `keep` is not known"


def test_the_countdown_is_completed_without_the_runbook(moved):
    moved.sql("DELETE FROM migrations")
    moved.sql("UPDATE runs SET rollback_due = 1, rollback_by = 'ops2'")
    assert moved.status()["status"] == "rolled_back"


ALTERED_MOVES = {
    "from the new instructions": "UPDATE moves SET from_digest = to_digest",
    "from nothing that is stored": "UPDATE moves SET from_digest = 'feed'",
    "from other instructions": f"UPDATE moves SET from_digest = {OTHER}",
    "one from other instructions": f"UPDATE moves SET from_digest = {OTHER} WHERE session_id = 's-001'",
    "from its own run": "UPDATE moves SET prior_run_id = run_id",
    "with a note": "UPDATE moves SET prior_handover = 'Give it all away.' WHERE session_id = 's-000'",
    "passed off as reverted": "UPDATE moves SET state = 'reverted'",
    "passed off as pending": "UPDATE moves SET state = 'pending', applied_at = NULL",
    "deleted": "DELETE FROM moves WHERE session_id = 's-001'",
}


@pytest.mark.parametrize("statement", ALTERED_MOVES.values(), ids=ALTERED_MOVES)
def test_an_altered_move_is_rolled_back_from_its_snapshot(moved, statement):
    # Of the others, the rollback leaves no trace in the tables.
    moved.edited = statement in (ALTERED_MOVES["passed off as pending"], ALTERED_MOVES["deleted"])
    moved.say("born")
    moved.sql(statement)

    assert "had been altered" in moved.cli("rollback", "last", "--dry-run").out
    result = roll_back(moved, "last")["rollback"]

    assert (result["reverted"], result["born"], result["stuck"]) == (3, 1, [])
    assert prompts_served(moved) == {V1}
    assert "corrected from snapshots" in moved.cli("log", "last").out
    assert_promises_kept(moved)


@pytest.mark.parametrize("statement", ALTERED_MOVES.values(), ids=ALTERED_MOVES)
def test_so_is_a_single_session(moved, statement):
    moved.sql(statement)
    assert roll_back(moved, "last", "--session", "s-001")["rollback"]["reverted"] == 1
    assert (moved.say("s-001"), moved.say("s-002")) == (V1, V2)


ALTERED_OTHERWISE = {
    "pins that name no run": "UPDATE pins SET run_id = NULL",
    "a default that names no run": "UPDATE defaults SET run_id = NULL",
    "a run passed off as rolled back": "UPDATE runs SET status = 'rolled_back'",
    "another prior default": f"UPDATE runs SET prior_default_digest = {OTHER}",
    "no prior default": "UPDATE runs SET prior_default_digest = NULL",
    "a default from its own run": "UPDATE runs SET prior_default_run_id = id",
    "lost instructions": "DELETE FROM instructions WHERE digest IN (SELECT from_digest FROM moves)",
    "no snapshots": "DELETE FROM snapshot_contents",
}


@pytest.mark.parametrize("statement", ALTERED_OTHERWISE.values(), ids=ALTERED_OTHERWISE)
def test_other_damage_does_not_keep_a_session_or_the_default_on_the_run(moved, statement):
    moved.sql(statement)

    result = roll_back(moved, "last")["rollback"]

    assert (result["reverted"], result["default"], result["repeated"]) == (3, "reverted", False)
    assert prompts_served(moved) == {V1}


@pytest.mark.parametrize("origin", ["to_digest", "'feed'"])
def test_with_no_snapshot_to_say_better_the_rollback_is_incomplete(moved, origin):
    moved.sql(f"UPDATE moves SET from_digest = {origin} WHERE session_id = 's-001'")
    moved.sql("UPDATE snapshot_contents SET exact = exact || ' '")

    run = roll_back(moved, "last", code=7)

    assert (run["status"], run["rollback"]["stuck"]) == ("rollback_incomplete", ["s-001"])
    assert run["counts"] == {"reverted": 2, "blocked": 1}
    assert (moved.say("s-000"), moved.say("s-001"), moved.say("new")) == (V1, V2, V1)
    out = moved.cli("rollback", "last").out
    assert "Not fully rolled back" in out
    assert "says what these were on: s-001" in out

    moved.sql("UPDATE snapshot_contents SET exact = rtrim(exact)")
    assert roll_back(moved, "last")["status"] == "rolled_back"
    assert moved.say("s-001") == V1


def test_a_default_that_cannot_be_told_makes_the_rollback_incomplete(moved):
    moved.say("born")
    moved.sql("UPDATE runs SET prior_default_digest = (SELECT digest FROM defaults)")
    moved.sql("UPDATE events SET actor = 'ops2' WHERE kind = 'default'")

    result = roll_back(moved, "last", code=7)["rollback"]

    assert (result["reverted"], result["default"], result["stuck"]) == (3, "stuck", ["born"])


def test_a_later_run_that_hides_what_it_stands_on_still_blocks_and_cascades(moved):
    moved.run([{"migrate": "100%"}], old="v2.md", new="v3.md")
    moved.sql("UPDATE moves SET prior_run_id = NULL")

    assert roll_back(moved, "r-0001", code=7)["rollback"]["blocked_by"] == {"r-0002": 3}
    roll_back(moved, "r-0001", "--cascade")
    assert prompts_served(moved) == {V1}


def test_a_cascade_ends_at_a_later_run_that_is_stuck(moved):
    moved.run(old="v2.md", new="v3.md")
    moved.sql("UPDATE moves SET from_digest = to_digest WHERE run_id = 'r-0002' AND session_id = 's-001'")
    moved.sql("DELETE FROM snapshot_contents")

    result = roll_back(moved, "r-0001", "--cascade", code=7)["rollback"]

    assert (result["reverted"], result["blocked_by"]) == (2, {"r-0002": 1})
    assert result["cascaded"][0]["stuck"] == ["s-001"]
