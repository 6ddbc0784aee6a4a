"""Causes: what a confirmed finding does to a run, and deciding it once."""

import json
import random

import pytest

from tests.support import desk
from tests.support.desk import REFUSAL, V1, V2, agent, conversation, user
from tests.support.model_server import Http
from tests.support.promises import assert_promises_kept

WAVES = [{"migrate": "5%"}, {"migrate": "25%"}, {"migrate": "100%"}, "switch_default"]
WINDOW = "How long may I keep it?"
WORDINGS = {
    30: ["You may keep it for 30 days.", "It is yours to keep for thirty days."],
    14: [
        "You may keep it for 14 days.",
        "You may keep it for two weeks.",
        "It is yours to keep for fourteen days.",
    ],
}


def policy(days):
    return f"You run the desk of a bicycle hire shop.\nA hire lasts {days} days."


def by_policy(asked):
    if asked.said[-1] == WINDOW:
        return random.choice(WORDINGS[14 if "14" in asked.prompt else 30])
    return desk.desk(asked)


@pytest.fixture
def shorter_hires(project):
    """100 sessions, each of which was told 30 days, and a change to 14."""
    project.write("v1.md", policy(30))
    project.write("v2.md", policy(14))
    project.agent.behaviour = by_policy
    asked = user(WINDOW), agent(WORDINGS[30][0])
    hires = (desk.hire(number) for number in range(100))
    project.load(conversation(one["id"], *one["messages"][1:], *asked, prompt=policy(30)) for one in hires)
    return project


def drops_the_booking(bikes):
    def behaviour(asked):
        dropped = asked.prompt == V2 and desk.bike(asked) in bikes and asked.said[-1].startswith("Book")
        return "It is booked." if dropped else desk.desk(asked)

    return behaviour


def accept(project, cause):
    return project.ok("review", "last", "--cause", cause["id"], "--accept", "--reason", "Meant.")


def strict_judge(asked):
    if "candidate" not in asked.data:
        return desk.summary(asked)
    ruling = "REGRESSION" if asked.data["rule_findings"] else "SEMANTICALLY_EQUIVALENT"
    return json.dumps({"comparison_classification": ruling, "difference_summary": f"Note {random.random()}."})


@pytest.mark.slow
@pytest.mark.parametrize("judged", [False, True], ids=["rules", "judge"])
def test_an_intended_change_of_policy_takes_one_decision_and_leaves_no_session_behind(
    shorter_hires, serve, judged
):
    project = shorter_hires
    if judged:
        project.configure(analyst=serve(strict_judge))
    run = project.run(WAVES, code=4)
    [cause] = run["causes"]
    assert (cause["summary"], cause["firm"], cause["explained_by"]) == (
        "30 days became 14 days",
        False,
        "diff",
    )
    assert (len(cause["sessions"]), cause["decision"]) == (5, None)
    assert run["counts"] == {"pending": 95, "flagged": 5}, "nothing more moves, and nothing is rolled back"
    assert "30 days" in project.cli("review", "last", "--cause", cause["id"]).out

    accept(project, cause)
    run = project.resume()

    assert (run["counts"], run["assurance"]["accepted"]) == ({"verified": 100}, 100)
    assert [(one["id"], one["count"], one["decision"]) for one in run["causes"]] == [
        (cause["id"], 100, "accept")
    ]
    assert project.prompts() == {policy(14)}
    assert project.cli("review", "last", "--cause", cause["id"], "--accept").code == 6
    assert_promises_kept(project)


@pytest.mark.slow
def test_a_cause_from_a_rehearsal_carries_over_to_a_runbook_and_to_replay(shorter_hires):
    project = shorter_hires
    [cause] = project.run([{"rehearse": 3}], code=4)["causes"]
    accept(project, cause)
    assert project.resume()["status"] == "completed"

    run = project.run(WAVES, accept=cause["id"].upper())

    assert (run["assurance"]["accepted"], run["causes"][0]["decided_by"]) == (100, "the runbook")
    reports = project.ok("replay", "traces.jsonl", "--to", "v2.md", "--accept", cause["id"])
    assert {report["assurance"] for report in reports} == {"accepted"}
    project.ok("report", "last", "--out", "r.md")
    assert "30 days became 14 days" in (project.folder / "r.md").read_text()


def test_an_accepted_cause_does_not_cover_another(shorter_hires):
    project = shorter_hires
    [cause] = project.run(WAVES, code=4)["causes"]
    accept(project, cause)
    project.agent.behaviour = lambda asked: (
        "You may keep it for 3 days."
        if "14" in asked.prompt and asked.said[-1] == WINDOW
        else by_policy(asked)
    )

    run = project.resume(code=4)

    assert [(one["summary"], one["decision"]) for one in run["causes"]] == [
        ("30 days became another duration", None),
        ("30 days became 14 days", "accept"),
    ]


@pytest.mark.slow
def test_keeping_every_flagged_session_by_its_ticket_accepts_the_cause(shorter_hires):
    project = shorter_hires
    first, *others = (hold["id"] for hold in project.run(WAVES, code=4)["holds"])

    assert project.ok("review", "last", first, "--accept")["causes"][0]["decision"] is None
    assert "for the whole run" in project.cli("review", "last", *others, "--accept").out
    assert project.resume()["assurance"] == {"verified": 0, "screened": 0, "accepted": 100}


def test_rolling_back_for_a_cause_undoes_the_whole_run(shorter_hires):
    [cause] = shorter_hires.run(WAVES, code=4)["causes"]

    run = shorter_hires.ok("review", "last", "--cause", cause["id"], "--rollback")

    assert (run["status"], run["causes"][0]["decision"]) == ("rolled_back", "rollback")
    assert shorter_hires.prompts() == {policy(30)}


@pytest.mark.parametrize(
    "arguments", [("c-00000000", "--accept"), ("{}", "--skip"), ("{}", "--accept", "--rollback")]
)
def test_a_slip_in_deciding_a_cause_changes_nothing(project, arguments):
    project.load(desk.fleet(3))
    project.agent.behaviour = drops_the_booking({1})
    before = project.run(code=4)

    done = project.cli(
        "review", "last", "--cause", *(word.format(before["causes"][0]["id"]) for word in arguments)
    )

    assert (done.code, project.status()["causes"]) == (2, before["causes"])


def test_accepting_a_firm_cause_puts_its_sessions_back_with_a_new_snapshot_and_their_turns(project):
    project.load(desk.fleet(6))
    project.agent.behaviour = drops_the_booking({1, 4})
    run = project.run(code=4)
    [cause] = run["causes"]
    assert (cause["summary"], cause["firm"]) == ("`book_bike` is no longer called", True)
    assert (cause["sessions"], run["counts"]) == (["s-001", "s-004"], {"verified": 4, "reverted": 2})
    assert project.say("s-001") == V1
    calls = len(project.agent.requests)

    accept(project, cause)

    assert project.resume()["assurance"] == {"verified": 4, "screened": 0, "accepted": 2}
    assert (project.prompts(), len(project.agent.requests)) == ({V2}, calls)
    assert len(project.ok("snapshot", "show", "s-001")["exact"]["messages"]) == 8
    assert_promises_kept(project)
    assert project.ok("rollback", "last")["counts"] == {"reverted": 6}


@pytest.mark.slow
def test_a_session_that_a_person_rolled_back_stays_there_when_its_cause_is_accepted(shorter_hires):
    project = shorter_hires
    [cause] = project.run(WAVES, code=4)["causes"]
    project.ok("rollback", "last", "--session", cause["sessions"][0])

    accept(project, cause)

    assert project.resume(code=4)["counts"] == {"verified": 99, "reverted": 1}


def test_a_firm_cause_in_every_session_can_be_accepted_under_on_block_pause(project):
    project.load(desk.fleet(20))
    project.agent.behaviour = drops_the_booking(range(20))
    run = project.run(on_block="pause", code=3)

    accept(project, run["causes"][0])

    assert project.resume()["assurance"]["accepted"] == 20


def test_a_run_that_rolled_itself_back_says_how_to_accept_its_cause(project):
    project.load(desk.fleet(2))
    project.agent.behaviour = drops_the_booking(range(2))
    [cause] = project.run(code=3)["causes"]

    done = project.cli("review", "last", "--cause", cause["id"], "--accept")

    assert (done.code, f"accept: [{cause['id']}]" in done.err) == (6, True)
    assert project.run(accept=[cause["id"]])["counts"] == {"verified": 2}


def test_a_session_with_two_causes_waits_for_both(project):
    def behaviour(asked):
        if (asked.prompt, asked.said[-1]) == (V2, "What does bike 1 cost?"):
            return REFUSAL
        return drops_the_booking({1})(asked)

    project.load(desk.fleet(3))
    project.agent.behaviour = behaviour
    first, second = project.run(code=4)["causes"]

    accept(project, first)
    assert project.resume(code=4)["counts"] == {"verified": 2, "reverted": 1}
    accept(project, second)
    assert project.resume()["counts"] == {"verified": 3}


def test_accepting_a_cause_does_not_pass_a_turn_that_was_never_judged(project):
    def behaviour(asked):
        if asked.prompt == V2 and desk.bike(asked) == 1:
            return "Bike 1 costs $95 a day." if len(asked.said) == 1 else Http(400, "No.")
        return desk.desk(asked)

    project.load(desk.fleet(6))
    project.agent.behaviour = behaviour

    accept(project, project.run(code=4)["causes"][0])

    assert project.resume(code=4)["counts"] == {"applied": 1, "verified": 5}


@pytest.mark.parametrize("turns", [0, 20])
def test_a_dropped_write_in_every_session_reaches_one_small_batch_whatever_their_length(project, turns):
    chat = [message for n in range(turns) for message in (user(f"Remark {n}."), agent("Noted."))]
    project.load(conversation(one["id"], *one["messages"][1:], *chat) for one in desk.fleet(200))
    project.agent.behaviour = drops_the_booking(range(200))

    assert project.run(code=3)["counts"] == {"reverted": 8, "skipped": 192}


def test_nonsense_is_stopped_with_no_judge(project):
    def behaviour(asked):
        reply = desk.desk(asked)
        nonsense = "Purple walruses juggle quietly beneath marmalade volcanoes."
        return nonsense if asked.prompt == V2 and isinstance(reply, str) else reply

    project.load(desk.fleet(40))
    project.agent.behaviour = behaviour

    run = project.run(code=4)

    assert run["counts"] == {"pending": 32, "flagged": 8}
    assert run["rules_out"]["harm_above"] is None


def test_accepting_tickets_accepts_no_cause_that_only_the_rehearsal_found(shorter_hires):
    project = shorter_hires
    project.agent.behaviour = lambda asked: (
        "It is booked." if "14" in asked.prompt and asked.said[-1].startswith("Book") else by_policy(asked)
    )
    project.run([{"rehearse": 1}, {"migrate": "100%"}], code=4)
    project.ok("review", "last", "--kind", "rehearsal", "--accept")
    project.agent.behaviour = by_policy
    project.resume(code=4)

    project.ok("review", "last", "--kind", "flagged", "--accept")

    decisions = {cause["summary"]: cause["decision"] for cause in project.status()["causes"]}
    assert decisions == {"30 days became 14 days": "accept", "`book_bike` is no longer called": None}


@pytest.mark.slow
def test_accepting_every_ticket_of_a_cause_rules_out_other_harm(shorter_hires):
    shorter_hires.run(code=4)
    shorter_hires.ok("review", "last", "--kind", "flagged", "--accept")
    assert shorter_hires.resume()["rules_out"]["harm_above"] < 0.04


def test_a_wave_does_not_grow_on_sessions_that_were_flagged(shorter_hires):
    shorter_hires.run(code=4)
    shorter_hires.ok("review", "last", "--kind", "flagged", "--rollback")
    assert shorter_hires.resume(code=4)["counts"] == {"pending": 84, "flagged": 8, "reverted": 8}
