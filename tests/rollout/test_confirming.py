"""Confirming suspects in a run: faults on the way, and evidence that adds up across sessions."""

import hashlib
from collections import Counter
from random import Random

import pytest

from migrator.checks import rules
from tests.support import desk
from tests.support.desk import REFUSAL, V1, V2, agent, calls, conversation, user
from tests.support.model_server import Http
from tests.support.promises import assert_promises_kept


def confirming(asked):
    return asked.whole_prompt != asked.prompt


def dearer(asked):
    return f"Bike {desk.bike(asked)} costs $95 a day."


def asks_the_price(asked):
    return asked.said[-1].startswith("What")


def test_an_outage_during_confirmation_holds_the_run_and_passes_nothing(project):
    def harmful(asked):
        return dearer(asked) if asked.prompt == V2 and asks_the_price(asked) else desk.desk(asked)

    project.load(desk.fleet(2))
    project.agent.behaviour = lambda asked: Http(401, "No.") if asked.prompt == V1 else harmful(asked)
    run = project.run(code=5)
    assert (run["counts"], [hold["kind"] for hold in run["holds"]]) == ({"applied": 2}, ["outage"])

    project.agent.behaviour = harmful
    assert project.resume(code=4)["counts"] == {"flagged": 2}


def test_a_suspect_whose_pairs_cannot_be_drawn_is_inconclusive(project):
    project.load(desk.fleet(1))
    project.agent.behaviour = lambda asked: Http(400, "No.") if asked.prompt == V1 else REFUSAL
    run = project.run(code=4)
    assert (run["counts"], run["failing"][0]["verdict"]) == ({"applied": 1}, "inconclusive")


def test_a_bug_in_one_check_makes_that_check_inconclusive(project, monkeypatch, caplog):
    review = rules.apply_rules

    def buggy(pair):
        if "bike 3" in pair.original.messages[0].text:
            raise ZeroDivisionError("a customer's words")
        return review(pair)

    monkeypatch.setattr(rules, "apply_rules", buggy)
    # An earlier test may have started the rules' processes, which would not have the bug.
    monkeypatch.setattr("migrator.checks.rule_pool._RulePool._ready_processes", lambda _: None)
    project.load(desk.fleet(6))

    run = project.run(code=4)

    assert (run["status"], run["counts"]) == ("completed", {"applied": 1, "verified": 5})
    assert "ZeroDivisionError" in run["failing"][0]["reason"]
    assert "customer" not in caplog.text + str(run)
    reports = project.ok("replay", "traces.jsonl", "--to", "v2.md", code=4)
    assert Counter(report["verdict"] for report in reports) == {"pass": 5, "inconclusive": 1}


def cold(asked):
    """At temperature 0: the same for the same prompt, and for any but the first as likely wrong as right."""
    wrong = asked.whole_prompt != V1 and hashlib.sha256(asked.whole_prompt.encode()).digest()[0] % 2
    wrong = wrong or asked.whole_prompt == V2
    return dearer(asked) if wrong and asks_the_price(asked) else desk.desk(asked)


@pytest.mark.parametrize(("vary_prompt", "code"), [(True, 0), (False, 4)])
def test_a_steady_difference_that_any_edit_would_make_is_chance_unless_that_is_turned_off(
    project, vary_prompt, code
):
    project.load(desk.fleet(4))
    project.agent.behaviour = cold

    project.run(replay={"vary_prompt": vary_prompt}, code=code)

    warnings = project.ok("diff", "last", "s-000")["warnings"]
    assert any("means nothing" in warning for warning in warnings) == vary_prompt
    assert any(map(confirming, project.agent.requests)) == vary_prompt


def test_a_session_that_passed_as_chance_is_flagged_once_a_later_one_confirms_its_cause(project):
    draws = Counter()

    def behaviour(asked):
        if asked.prompt != V2 or not asks_the_price(asked):
            return desk.desk(asked)
        draws[desk.bike(asked)] += 1
        is_the_first_session = desk.bike(asked) == next(iter(draws))
        return desk.desk(asked) if is_the_first_session and draws[desk.bike(asked)] > 5 else dearer(asked)

    project.load(desk.fleet(2))
    project.agent.behaviour = behaviour
    assert project.run([{"migrate": 1}, "approve", {"migrate": "100%"}], code=4)["counts"]["verified"] == 1
    project.ok("approve", "last")

    run = project.resume(code=4)

    assert (run["counts"], run["causes"][0]["count"]) == ({"flagged": 2}, 2)
    project.ok("export", "last", "--out", "b", "--unredacted")
    assert {report["verdict"] for report in project.ok("replay", "b")} == {"review"}


def test_with_high_risk_a_person_sees_a_critical_suspect_that_was_chance(project):
    slips = iter([REFUSAL])
    project.agent.behaviour = lambda asked: next(slips, None) or desk.desk(asked)
    project.load(desk.fleet(1))
    project.run(risk="high", code=4)
    project.ok("review", "last", "--kind", "sign_off", "--accept")

    run = project.resume(code=4)

    assert (run["counts"], run["causes"], run["holds"][0]["kind"]) == ({"flagged": 1}, [], "flagged")


def test_a_trend_is_confirmed_with_pairs_of_whole_sessions(project):
    long_reply = (
        "The towpath is the flattest way there, and it passes the old mill and the boatyard on the left."
    )
    talk = [message for n in range(6) for message in (user(f"And the way to stop {n}?"), agent(long_reply))]

    def behaviour(asked):
        own_replies = sum(
            message["role"] == "assistant" and message["content"] != long_reply for message in asked.messages
        )
        tired = asked.prompt == V2 and own_replies >= 3
        return "The towpath." if tired else f"Well. {long_reply}"

    project.load([conversation("s", *talk)])
    project.agent.behaviour = behaviour

    run = project.run(code=4)

    assert [cause["summary"] for cause in run["causes"]] == ["Replies get worse as the session goes on"]
    assert (run["counts"], run["steps"][0]["checks"]["trends"]) == ({"flagged": 1}, 1)


@pytest.mark.parametrize(("prompts", "counts"), [({V2}, {"flagged": 1}), ({V1, V2}, {"verified": 1})])
def test_leaving_the_recording_is_a_soft_cause_only_if_the_old_instructions_stay_on_it(
    project, prompts, counts
):
    def behaviour(asked):
        if asked.prompt in prompts and asks_the_price(asked):
            return (
                "I could not look that up."
                if asked.messages[-1]["role"] == "tool"
                else calls("find_bike", bike=0)
            )
        return desk.desk(asked)

    project.load(desk.fleet(1))
    project.agent.behaviour = behaviour

    run = project.run(code=4 if "flagged" in counts else 0)

    assert run["counts"] == counts
    assert run["assurance"]["screened"] == counts.get("verified", 0)
    assert all("fixture" in cause["summary"] and not cause["firm"] for cause in run["causes"])
    assert_promises_kept(project)


def test_a_write_that_is_dropped_only_after_an_earlier_new_reply_is_confirmed(project):
    def behaviour(asked):
        if asked.prompt == V2 and asks_the_price(asked):
            return f"{desk.desk(asked)} All is seen to."
        believes_it_done = any("seen to" in (message["content"] or "") for message in asked.messages)
        return "It is booked." if believes_it_done else desk.desk(asked)

    project.load(desk.fleet(30))
    project.agent.behaviour = behaviour

    run = project.run(code=3)

    assert [cause["summary"] for cause in run["causes"]] == ["`book_bike` is no longer called"]
    assert run["counts"]["reverted"] == 8
    project.ok("export", "last", "--out", "b", "--unredacted")
    assert "pass" not in {report["verdict"] for report in project.ok("replay", "b")}


@pytest.mark.slow
def test_a_write_that_any_session_drops_now_and_then_is_confirmed_across_sessions(project):
    draws = Counter()

    def behaviour(asked):
        if asked.prompt != V2 or not asked.messages[-1]["content"].startswith("Book"):
            return desk.desk(asked)
        draws[desk.bike(asked)] += 1
        drops = Random(f"{desk.bike(asked)} {draws[desk.bike(asked)]}").random() < 0.15
        return "It is booked." if drops else desk.desk(asked)

    project.load(desk.fleet(100))
    project.agent.behaviour = behaviour

    run = project.run(code=4)

    assert [cause["summary"] for cause in run["causes"]] == ["`book_bike` is no longer called"]
    project.ok("export", "last", "--out", "b", "--unredacted")
    project.ok("replay", "b")


def test_a_write_that_no_longer_follows_a_new_look_up_is_named_in_the_cause(project):
    def behaviour(asked):
        if asked.prompt != V2 or asks_the_price(asked):
            return desk.desk(asked)
        return "It is booked." if asked.messages[-1]["role"] == "tool" else calls("find_bike", bike=0)

    project.load(desk.fleet(1))
    project.agent.behaviour = behaviour

    [cause] = project.run(code=4)["causes"]

    assert "`book_bike` no longer follows" in cause["summary"]


def test_sessions_with_no_verdict_count_against_what_is_ruled_out(project):
    project.load(desk.fleet(40))
    project.agent.behaviour = lambda asked: (
        Http(400, "No.") if desk.bike(asked) % 10 == 0 else desk.desk(asked)
    )

    ruled_out = project.run(code=4)["rules_out"]

    assert ruled_out["harm_above"] > 0.1
    assert "36 clean sessions and 4 with no verdict" in ruled_out["statement"]
