"""A watch checks every live turn under the new instructions, whenever it arrives and however its session got there."""

import json

import pytest

from tests.support import desk
from tests.support.desk import REFUSAL, V1, V2, agent, user
from tests.support.promises import assert_promises_kept

WATCH = {"watch": "0.01s"}
ASK = "What does bike 77 cost?"


def answers_bike_77(reply):
    return lambda asked: reply if asked.prompt == V2 and asked.said[-1] == ASK else desk.desk(asked)


def go_on(project, code):
    project.ok("approve", "last")
    return project.resume(code=code)


def spool_by_hand(project, session_id, *messages, ended_at):
    """As the first released hook would have written it."""
    [(digest, run_id)] = project.sql("SELECT digest, run_id FROM pins WHERE session_id = ?", session_id)
    turn = {"id": "t-late", "target": "default", "session_id": session_id, "context": {}}
    turn |= {"started_at": ended_at - 1, "digest": digest, "run_id": run_id}
    project.write(
        "spool/1.json", json.dumps({"format": 1, "turn": turn, "ended_at": ended_at, "messages": messages})
    )


def test_a_turn_that_ended_before_one_watch_and_arrived_after_it_is_checked_by_the_next(project):
    project.load(desk.fleet(2))
    project.agent.behaviour = answers_bike_77(REFUSAL)
    project.run([{"migrate": "100%"}, "approve", WATCH, "approve", WATCH], code=4)
    project.say("s-000")
    [(ended_at,)] = project.sql("SELECT ended_at FROM turns")
    spool_by_hand(project, "s-001", user(ASK), agent(REFUSAL), ended_at=ended_at)
    assert go_on(project, 4)["steps"][2]["checks"]["passed"] == 1

    project.ok("store", "deliver", "spool")
    project.say("s-000")

    assert go_on(project, 3)["causes"][0]["sessions"] == ["s-001"]


def test_a_turn_that_its_apps_clock_dates_before_the_run_is_checked(project):
    project.load(desk.fleet(1))
    project.agent.behaviour = answers_bike_77(REFUSAL)
    project.run([{"migrate": "100%"}, "approve", WATCH], code=4)
    project.say("s-000", user(ASK), agent(REFUSAL))
    project.sql("UPDATE turns SET started_at = started_at - 120, ended_at = ended_at - 120")
    project.say("s-000")

    assert go_on(project, 3)["status"] == "rolled_back"


def test_no_turn_is_checked_by_two_watches(project):
    project.load(desk.fleet(1))
    project.run([{"migrate": "100%"}, "approve", WATCH, WATCH], code=4)
    project.say("s-000")

    [hold] = go_on(project, 4)["holds"]

    assert "no turn was served" in hold["detail"]


@pytest.fixture
def born(project):
    """Plays a run up to its watch, where one of four sessions that were born on its default gave a bad reply."""

    def play(reply):
        project.load(desk.fleet(1))
        project.agent.behaviour = answers_bike_77(reply)
        project.run([{"migrate": "100%"}, "switch_default", "approve", WATCH], code=4)
        for name in "abc":
            project.say(name)
        project.say("bad", user(ASK), agent(reply))
        return go_on(project, 4)

    return play


def test_a_firm_cause_rolls_a_newborn_back_and_accepting_it_moves_it_with_a_snapshot(project, born):
    [cause] = born(REFUSAL)["causes"]
    assert (cause["sessions"], project.pinned()["bad"], project.pinned()["a"]) == (["bad"], V1, V2)
    assert REFUSAL in project.cli("review", "last", "--cause", cause["id"]).out
    project.ok("export", "last", "--out", "b", "--unredacted")
    assert len(project.ok("replay", "b")) == 5

    project.ok("review", "last", "--cause", cause["id"], "--accept")

    assert project.resume()["counts"] == {"verified": 2}
    assert project.prompts() == {V2}
    assert_promises_kept(project)


@pytest.mark.parametrize(("decision", "prompt"), [("--accept", V2), ("--rollback", V1)])
def test_a_soft_cause_in_a_newborn_waits_for_a_decision_on_its_ticket(project, born, decision, prompt):
    [hold] = born("Bike 77 costs $95 a day.")["holds"]
    assert (hold["kind"], hold["session"]) == ("flagged", "bad")

    project.ok("review", "last", hold["id"], decision)

    assert project.cli("resume", "last", "--foreground").code in (0, 4)
    assert (project.status()["status"], project.pinned()["bad"]) == ("completed", prompt)


def test_a_session_whose_watched_cause_is_accepted_counts_as_accepted(project):
    project.load(desk.fleet(1))
    project.agent.behaviour = answers_bike_77("Bike 77 costs $95 a day.")
    project.run([{"migrate": "100%"}, "approve", WATCH], code=4)
    project.say("s-000", user(ASK), agent("Bike 77 costs $95 a day."))

    for cause in go_on(project, 4)["causes"]:
        project.ok("review", "last", "--cause", cause["id"], "--accept")

    assert project.resume()["assurance"]["accepted"] == 1


def test_a_watch_says_how_many_turns_never_reached_it(project):
    project.load(desk.fleet(2))
    project.run([{"migrate": "100%"}, "approve", WATCH], code=4)
    project.say("s-000")
    with project.hook() as pins, pins.turn("s-001"):
        pass
    project.sql("UPDATE turns SET ended_at = NULL, lease_until = 0 WHERE session_id = 's-001'")

    assert "not checked: 1 turn" in go_on(project, 0)["steps"][2]["note"]
