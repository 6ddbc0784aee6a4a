"""Probes, the handover note and the `watch` step."""

import pytest

from tests.support import desk
from tests.support.desk import REFUSAL, V1, V2, agent, user
from tests.support.model_server import Http
from tests.support.promises import assert_promises_kept

NOTE = "The price has changed since this conversation began."
PROBES = [{"ask": "Remind me of the price?", "includes": [15], "excludes": ["$12"]}]
UNREPLAYED = {"sample": "0%"}
WATCHED = [{"migrate": "100%"}, "approve", {"watch": "1ms"}, "switch_default"]


def stubborn(asked):
    """It repeats the price in its history, unless it is told that there has been a change."""
    if asked.said[-1].startswith("Remind"):
        return "It is $15." if NOTE in asked.prompt else "It is $12."
    return desk.desk(asked)


def test_a_probe_catches_an_old_answer_that_beats_the_new_prompt(project):
    project.load(desk.fleet(3))
    project.agent.behaviour = stubborn

    run = project.run(probes=PROBES, replay=UNREPLAYED, code=3)

    assert (run["status"], run["counts"]) == ("rolled_back", {"reverted": 3})
    assert "lacks '15' and says '$12'" in project.cli("diff", "last", "s-001").out
    assert len(project.ok("show", "s-001")["messages"]) == 6, "the probe went to a copy"


def test_a_handover_mends_it_for_moved_sessions_only_and_leaves_with_a_rollback(project):
    project.load(desk.fleet(2))
    project.agent.behaviour = stubborn

    run = project.run(probes=PROBES, handover=NOTE)

    assert run["counts"] == {"verified": 2}
    assert (project.say("s-000"), project.say("newborn")) == (f"{V2}\n\n{NOTE}", V2)
    assert len({session["instructions"] for session in project.ok("sessions")}) == 1
    project.ok("rollback", "last")
    assert project.say("s-000") == V1


def test_a_handover_is_outside_from_matching_and_comes_back_with_its_pin(project):
    project.load(desk.fleet(1))
    project.run(handover=NOTE)
    assert project.run(old="v2.md", new="v3.md")["counts"] == {"verified": 1}
    assert project.say("s-000") == f"{desk.V3}\n\n{NOTE}"
    project.ok("rollback", "last")
    assert project.say("s-000") == f"{V2}\n\n{NOTE}"


def test_passing_probes_alone_do_not_make_a_session_verified(project):
    project.load(desk.fleet(2))
    project.agent.behaviour = stubborn
    run = project.run(probes=PROBES, handover=NOTE, replay=UNREPLAYED)
    assert (run["counts"], run["checked"]) == ({"applied": 2}, 0)


def test_a_probe_with_no_answer_is_inconclusive(project):
    project.load(desk.fleet(1))
    project.agent.behaviour = lambda asked: (
        Http(400, "No.") if "Remind" in asked.said[-1] else desk.desk(asked)
    )
    run = project.run(probes=PROBES, code=4)
    assert (run["counts"], run["holds"][0]["kind"]) == ({"applied": 1}, "inconclusive")


def test_a_rehearsal_probes_too(project):
    project.load(desk.fleet(2))
    project.agent.behaviour = stubborn
    run = project.run([{"rehearse": 2}, {"migrate": "100%"}], probes=PROBES, code=4)
    assert run["counts"] == {"pending": 2}
    assert [cause["summary"] for cause in run["causes"]] == ["The probe “Remind me of the price?” fails"]


def test_a_probe_that_fails_once_by_chance_is_asked_again_and_passes(project):
    answers = iter(["It is $12."])
    project.agent.behaviour = lambda asked: (
        next(answers, "$15.") if "Remind" in asked.said[-1] else desk.desk(asked)
    )
    project.load(desk.fleet(1))

    assert project.run(probes=PROBES)["counts"] == {"verified": 1}

    [finding] = project.ok("diff", "last", "s-000")["regression_inventory"]
    assert (finding["kind"], finding["confirmation"]) == ("probe", "chance")


def watching(project, *turns, code):
    """Moves two sessions, lets `turns` happen in them, and then runs the watch."""
    project.load(desk.fleet(2))
    project.run(WATCHED, code=4)
    for session_id, reply in turns:
        project.say(session_id, user("Thanks."), agent(reply))
    project.agent.requests.clear()
    project.ok("approve", "last")
    return project.resume(code=code)


def test_a_watch_holds_real_turns_against_a_replay_under_the_old_instructions(project):
    run = watching(project, ("s-000", "Noted."), code=0)
    assert (run["steps"][2]["checks"]["passed"], run["steps"][2]["checks"]["turns"]) == (1, 1)
    assert [(asked.prompt, asked.said[-1]) for asked in project.agent.requests] == [(V1, "Thanks.")]


def test_a_watch_with_no_turns_is_no_evidence_and_can_be_tried_again(project):
    run = watching(project, code=4)
    assert run["holds"][0]["detail"].startswith("No evidence")

    project.say("s-001")
    project.ok("review", "last", "--kind", "inconclusive", "--retry")

    assert project.resume()["status"] == "completed"


def refusing_thanks(asked):
    return REFUSAL if (asked.prompt, asked.said[-1]) == (V2, "Thanks.") else desk.desk(asked)


def test_a_bad_real_turn_that_fresh_draws_do_not_repeat_is_chance(project):
    watch = watching(project, ("s-000", REFUSAL), code=0)["steps"][2]["checks"]
    assert (watch["screened"], watch["by_chance"]) == (1, 1)


def test_a_cause_that_a_watch_found_can_be_accepted(project):
    project.agent.behaviour = refusing_thanks
    project.load(desk.fleet(3))
    project.run(WATCHED, code=4)
    project.say("s-000", user("Thanks."), agent(REFUSAL))
    project.say("s-001")
    project.say("s-002")
    project.ok("approve", "last")
    run = project.resume(code=4)
    assert run["counts"] == {"verified": 2, "reverted": 1}

    project.ok("review", "last", "--cause", run["causes"][0]["id"], "--accept")

    assert project.resume()["assurance"] == {"verified": 2, "screened": 0, "accepted": 1}
    assert project.prompts() == {V2}
    project.ok("export", "last", "--out", "b", "--unredacted")
    assert len(project.ok("replay", "b")) == 6, "its first check still replays, on its first snapshot"
    assert_promises_kept(project)


def test_bad_real_turns_roll_the_run_back_and_are_kept(project):
    project.agent.behaviour = refusing_thanks
    run = watching(project, ("s-000", REFUSAL), ("s-001", REFUSAL), code=3)
    assert (run["status"], project.prompts()) == ("rolled_back", {V1})
    assert project.ok("show", "s-000")["messages"][-1] == agent(REFUSAL)
    assert_promises_kept(project)


def test_a_watch_whose_baseline_cannot_be_replayed_is_no_pass(project):
    project.agent.behaviour = lambda asked: (
        Http(400, "No.") if asked.said[-1] == "Thanks." else desk.desk(asked)
    )
    run = watching(project, ("s-000", "Noted."), code=4)
    assert [hold["kind"] for hold in run["holds"]] == ["inconclusive"]


@pytest.mark.parametrize(
    ("replies", "code", "status"),
    [
        (lambda asked: REFUSAL if asked.prompt == V2 else desk.desk(asked), 3, "rolled_back"),
        (lambda _: Http(400, "No."), 4, "waiting"),
    ],
    ids=["blocked", "inconclusive"],
)
def test_passing_probes_do_not_dilute_failing_replays(project, replies, code, status):
    project.load(desk.fleet(10))
    project.agent.behaviour = lambda asked: "Pong." if asked.said[-1] == "Ping?" else replies(asked)

    run = project.run(probes=[{"ask": "Ping?", "includes": ["Pong"]}], replay={"sample": "20%"}, code=code)

    assert run["status"] == status
    assert "by probes alone" in run["steps"][0]["note"]
    assert project.say("newborn") == V1
