"""Handover notes across several runs, and after a rollback."""

import pytest

from tests.support import desk
from tests.support.desk import V1, V2, V3

PRICES = "Prices have changed."
HOURS = "Opening hours have changed."
UNDONE = "The change was withdrawn."
SECOND = {"old": "v2.md", "new": "v3.md"}


def served(*parts):
    return "\n\n".join(parts)


@pytest.fixture
def noted(project):
    project.load(desk.fleet(2))
    project.run(handover=PRICES)
    return project


@pytest.mark.parametrize(
    ("keys", "notes"),
    [
        ({}, [PRICES]),
        ({"handover": HOURS}, [PRICES, HOURS]),
        ({"handover": PRICES}, [PRICES]),
        ({"earlier_handovers": "drop"}, []),
        ({"earlier_handovers": "drop", "handover": HOURS}, [HOURS]),
    ],
    ids=["kept", "added to", "not repeated", "dropped", "replaced"],
)
def test_a_later_run_replays_and_serves_the_same_notes(noted, keys, notes):
    prompts = set()

    def listening(asked):
        prompts.add(asked.prompt)
        return desk.desk(asked)

    noted.agent.behaviour = listening

    noted.run([{"rehearse": 2}, {"migrate": "100%"}], **SECOND, **keys)

    assert noted.say("s-000") == served(V3, *notes)
    assert prompts == {served(V3, *notes)}
    assert noted.sql("SELECT DISTINCT handover FROM pins") == [(served(*notes),)], "older hooks read it there"
    noted.ok("rollback", "last")
    assert noted.say("s-000") == served(V2, PRICES)


def test_a_bundle_replays_with_the_carried_notes(noted):
    noted.run(**SECOND, handover=HOURS)
    noted.ok("export", "last", "--out", "bundle", "--unredacted")
    assert noted.cli("replay", "bundle").code == 0


def test_the_plan_says_what_becomes_of_each_note(noted):
    noted.say("born")
    runbook = noted.runbook(**SECOND, handover=HOURS, rollback_handover=UNDONE)

    assert noted.ok("plan", runbook)["handover"] == {
        "note": HOURS,
        "after_rollback": UNDONE,
        "earlier": [{"note": PRICES, "sessions": 2, "kept": PRICES}],
    }
    out = noted.cli("plan", runbook).out
    for line in (f"Kept for 2 sessions: {PRICES}", f"Added: {HOURS}", f"After a rollback: {UNDONE}"):
        assert line in out
    dropping = noted.runbook(**SECOND, earlier_handovers="drop")
    assert f"Dropped for 2 sessions: {PRICES}" in noted.cli("plan", dropping).out


def test_a_rollbacks_note_goes_to_the_sessions_that_had_a_turn_on_the_new_instructions(noted):
    noted.run(**SECOND, handover=HOURS, rollback_handover=UNDONE)
    noted.say("s-000")
    noted.say("born")
    noted.sql("UPDATE migrations SET body = 'damaged'")

    for _ in range(2):
        noted.ok("rollback", "last")

    assert noted.say("s-000") == served(V2, PRICES, UNDONE)
    assert noted.say("born") == served(V2, UNDONE)
    assert noted.say("s-001") == served(V2, PRICES)
    assert noted.say("new") == V2


def test_running_the_change_again_takes_its_rollbacks_note_away(project):
    project.load(desk.fleet(2))
    for _ in range(2):
        project.run(handover=PRICES, rollback_handover=UNDONE)
        assert project.say("s-000") == served(V2, PRICES)
        project.ok("rollback", "last", "--session", "s-000")
        project.ok("rollback", "last")
        assert project.say("s-000") == served(V1, UNDONE)


def test_a_cascade_leaves_only_the_note_of_the_oldest_run(project):
    project.load(desk.fleet(2))
    project.run(rollback_handover=UNDONE)
    project.run(**SECOND, rollback_handover="Version 2 holds again.")
    project.say("s-000")

    project.ok("rollback", "r-0001", "--cascade")

    assert project.say("s-000") == served(V1, UNDONE)
