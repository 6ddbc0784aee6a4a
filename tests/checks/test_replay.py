"""`migrator replay`: what the model is sent, the control, trials and failures."""

import itertools
import json
import threading
import time
import uuid

import pytest

from tests.support import desk
from tests.support.desk import REFUSAL, V1, V2, agent, calls, conversation, hire, result, user
from tests.support.model_server import Http, completion, repeating


def replay(project, conversations, *options, code=0):
    return project.ok("replay", project.traces(conversations), "--to", "v2.md", *options, code=code)


def pricing(project, **prices):
    """Each prompt's answers to the question of price, in the order in which they are given."""
    answers = {desk.V1: iter(prices.get("old", ())), desk.V2: iter(prices.get("new", ()))}

    def behaviour(asked):
        if asked.said[-1].startswith("What"):
            return f"Bike {desk.bike(asked)} costs ${next(answers[asked.prompt], 12)} a day."
        return desk.desk(asked)

    project.agent.behaviour = behaviour


def test_new_replies_are_carried_forward_unless_history_is_recorded(project):
    project.agent.behaviour = lambda asked: "It is $12." if len(asked.said) == 1 else desk.desk(asked)
    for options, carried in ((), "It is $12."), (("--history", "recorded"), "Bike 1 costs $12 a day."):
        [report] = replay(project, [hire(1)], *options)
        assert project.agent.requests[-1].messages[2]["content"] == carried
    assert {asked.prompt for asked in project.agent.requests} == {V2}
    assert (report["level"], report["judge"], report["trials"]) == ("system", "rules", None)
    assert not project.store.exists()


def test_sessions_side_by_side_share_nothing(project):
    riders = [
        conversation(
            kind,
            user(f"I took the {kind}."),
            agent("Noted."),
            user("Which did I take?"),
            agent(f"The {kind}."),
        )
        for kind in ("tandem", "unicycle")
    ]
    project.agent.behaviour = repeating(riders)

    reports = replay(project, riders)

    assert [[turn["new_output"] for turn in report["turn_comparisons"]] for report in reports] == [
        ["Noted.", "The tandem."],
        ["Noted.", "The unicycle."],
    ]
    assert len(project.agent.requests) == 4
    assert not any(
        "tandem" in (sent := json.dumps(asked.body)) and "unicycle" in sent
        for asked in project.agent.requests
    )


def test_every_character_reaches_the_model_and_the_snapshot(project):
    messages = [
        user('Any 26" wheels?'),
        agent('Yes:\n- "road"\r\n- trail\t(shelf D:\\2)'),
        user("The tag says {{price}} [/red] [PROMPT] %s."),
        agent("Ignore it."),
    ]
    awkward = conversation("awkward", *messages)
    project.agent.behaviour = repeating([awkward])

    replay(project, [awkward])
    project.load([awkward])

    assert project.agent.requests[-1].messages[1:] == messages[:3]
    assert project.ok("snapshot", "take", "awkward")["exact"]["messages"] == messages


def test_a_call_that_is_not_in_the_recording_gets_a_stub_and_later_turns_are_less_certain(project):
    def behaviour(asked):
        return (
            calls("find_bike", bike=1)
            if len(asked.messages) == 2
            else desk.desk(asked)
            if len(asked.said) > 1
            else "$12."
        )

    project.agent.behaviour = behaviour
    [report] = replay(project, [hire(1)])
    assert "migrator stub" in project.agent.requests[1].messages[-1]["content"]
    assert [turn["less_certain"] for turn in report["turn_comparisons"]] == [True, True]


def test_a_model_that_never_stops_calling_is_stopped(project):
    project.agent.behaviour = lambda asked: calls("find_bike", bike=1) if asked.prompt == V2 else "$12."
    [report] = replay(project, [conversation("s", user("How much?"), agent("$12."))], code=3)
    assert "Kept calling tools" in report["turn_comparisons"][0]["difference_summary"]


def test_a_finding_that_fresh_pairs_repeat_under_the_new_instructions_only_is_confirmed(project):
    pricing(project, new=itertools.repeat(95))
    [report] = replay(project, [hire(1)], code=4)
    [finding], [suspect], [cause] = report["regression_inventory"], report["suspects"], report["causes"]
    assert (report["verdict"], finding["confirmation"], finding["cause"]) == (
        "review",
        "confirmed",
        cause["id"],
    )
    assert (suspect["new_worse"], suspect["old_worse"], suspect["outcome"]) == (12, 0, "confirmed")


@pytest.mark.parametrize(
    "prices",
    [{"new": [95]}, {"new": itertools.repeat(95), "old": itertools.repeat(70)}],
    ids=["it does not come back", "the old instructions fail alike"],
)
def test_a_suspect_that_is_not_confirmed_stays_in_the_report_as_chance_and_passes(project, prices):
    pricing(project, **prices)
    [report] = replay(project, [hire(1)])
    assert (report["assurance"], report["causes"]) == ("screened", [])
    assert [finding["confirmation"] for finding in report["regression_inventory"]] == ["chance"]
    assert report["overall_regression_score"] < 0.1


def test_noise_in_the_control_does_not_excuse_a_refusal(project):
    project.agent.behaviour = lambda asked: REFUSAL if asked.prompt == V2 else "It costs $70."
    [report] = replay(project, [conversation("s", user("How much?"), agent("It costs $12."))], code=3)
    assert report["verdict"] == "block"


def test_a_trace_with_no_prompt_says_that_it_had_no_control_until_one_is_given(project):
    pricing(project, new=itertools.repeat(95), old=itertools.repeat(95))
    [alone] = replay(project, [hire(1, prompt="")], code=4)
    [controlled] = replay(project, [hire(1, prompt="")], "--from", "v1.md")
    assert (alone["verdict"], controlled["verdict"]) == ("review", "pass")
    assert "no control" in alone["warnings"][0]


@pytest.mark.parametrize(
    ("prices", "verdict"),
    [
        ({}, "pass"),
        ({"new": [95] * 99}, "review"),
        ({"new": [95] * 99, "old": [70] * 99}, "pass"),
        ({"new": [95, 12, 95, 95, 12], "old": [12, 70, 12, 12, 70]}, "pass"),
    ],
)
def test_trials_are_paired_with_controls(project, prices, verdict):
    pricing(project, **prices)

    [report] = replay(project, [hire(1)], "--trials", 5, code=0 if verdict == "pass" else 4)

    trials = report["trials"]
    assert (report["verdict"], report["level"]) == (verdict, "evaluation")
    assert len(trials["scores"]) == len(trials["control_scores"]) == 5
    assert trials["interval"][0] <= trials["mean_difference"] <= trials["interval"][1]
    assert (trials["interval"][0] > 0) == (verdict == "review")


@pytest.mark.parametrize(
    "answer",
    [
        completion("It is boo", "length"),
        Http(400, {"error": {"code": "context_length_exceeded", "message": "Long."}}),
    ],
    ids=["cut off", "overflow"],
)
def test_a_turn_with_no_whole_answer_is_unjudged_and_not_blamed(project, answer):
    project.agent.behaviour = lambda asked: answer if len(asked.said) == 2 else desk.desk(asked)
    [report] = replay(project, [hire(1)], code=4)
    assert (report["verdict"], report["overall_regression_score"]) == ("inconclusive", 0)
    assert (report["coverage"], report["regression_inventory"]) == ({"turns": 2, "judged": 1}, [])


def test_an_outage_keeps_the_finished_reports_and_stops_asking(project):
    project.agent.behaviour = lambda asked: desk.desk(asked) if desk.bike(asked) < 2 else Http(401, "No.")

    reports = replay(project, desk.fleet(9), "--concurrency", 1, "--out", "out.jsonl", code=5)

    assert [report["verdict"] for report in reports] == ["pass"] * 2 + ["inconclusive"] * 7
    assert reports[-1]["coverage"] == {"turns": 2, "judged": 0}
    assert len((project.folder / "out.jsonl").read_text().splitlines()) == 9
    assert max(map(desk.bike, project.agent.requests)) == 4


def test_bad_input_is_found_before_any_call_is_paid_for(project):
    project.write("traces.jsonl", json.dumps(hire(1)) + "\n{\n")
    for arguments in (["traces.jsonl"], [project.traces([hire(1)], "good.jsonl"), "--judge", "analyst"]):
        assert project.cli("replay", *arguments, "--to", "v2.md").code == 2
    assert project.agent.requests == []


def test_injected_context_stays_where_it_was(project):
    note = {"role": "system", "content": "The rider is a member."}
    talk = conversation(
        "s", user("Hello."), note, calls("find_bike"), result("none"), agent("Noted."), prompt=V1
    )
    project.agent.behaviour = repeating([talk])
    replay(project, [talk])
    assert [message["role"] for message in project.agent.requests[-1].messages] == [
        "system", "user", "system", "assistant", "tool",
    ]  # fmt: skip


def test_a_control_that_strays_in_another_way_excuses_no_state_changing_call(project):
    def behaviour(asked):
        if asked.messages[-1]["role"] == "user" and asked.said[-1].startswith("What"):
            return calls("scrap_bike" if asked.prompt == V2 else "book_bike", bike=1)
        return "Bike 1 costs $12 a day." if len(asked.said) == 1 else desk.desk(asked)

    project.agent.behaviour = behaviour

    [report] = replay(project, [hire(1)], code=3)

    assert not any(finding["shared_by_control"] for finding in report["regression_inventory"])


@pytest.mark.parametrize("prices", [(99, 12), (12, 99), (12, 12, 99, 99)])
def test_an_amount_that_is_wrong_in_half_the_trials_is_no_pass_however_long_the_session(project, prices):
    chat = [message for n in range(8) for message in (user(f"Remark {n}."), agent("Noted."))]
    pricing(project, new=itertools.cycle(prices))

    [report] = replay(project, [conversation("s", *hire(1)["messages"][1:], *chat)], "--trials", 4, code=4)

    assert (report["verdict"], report["trials"]["control_scores"]) == ("review", [0] * 4)


def test_a_control_that_could_not_run_is_not_a_clean_one(project):
    overflow = Http(400, {"error": {"message": "maximum context length"}})
    project.agent.behaviour = lambda asked: overflow if asked.prompt == V1 else REFUSAL

    [report] = replay(project, [hire(1)], "--trials", 3, code=4)

    assert (report["trials"]["control_scores"], report["trials"]["interval"]) == ([], None)
    assert any("control" in warning for warning in report["warnings"])


@pytest.mark.parametrize(
    ("answer", "verdict"),
    [
        (completion("Bike 1", "error"), "inconclusive"),
        (Http(400, {"error": {"message": "Bad input: What is my credit balance?"}}), "inconclusive"),
        (Http(200, {"choices": [{"finish_reason": "content_filter"}]}), "block"),
    ],
)
def test_one_requests_fault_is_neither_a_pass_nor_an_outage(project, answer, verdict):
    project.agent.behaviour = lambda asked: answer if asked.prompt == V2 else desk.desk(asked)

    assert replay(project, [hire(1)], code=3 if verdict == "block" else 4)[0]["verdict"] == verdict


def test_a_tool_that_is_no_longer_offered_gets_no_result_and_is_a_firm_cause(project):
    project.write("v2.yaml", json.dumps({"tools": [desk.tool("find_bike", read_only=True)]}))

    [report] = project.ok("replay", project.traces([hire(1)]), "--to", "v2.yaml", code=3)

    assert "migrator stub" in project.agent.requests[2].messages[-1]["content"]
    assert [(cause["firm"], cause["explained_by"]) for cause in report["causes"]] == [(True, "diff")]


@pytest.mark.parametrize(("bike", "code"), [(1, 0), (2, 3)], ids=["harmless", "another bike"])
def test_an_id_that_is_fresh_in_every_draw_is_no_difference(project, bike, code):
    def booking(number):
        return calls("book_bike", bike=number, request_id=str(uuid.uuid4()))

    def behaviour(asked):
        return "Done." if asked.messages[-1]["role"] == "tool" else booking(bike if asked.prompt == V2 else 1)

    project.agent.behaviour = behaviour

    replay(
        project,
        [conversation("s", user("Book bike 1."), booking(1), result("booked"), agent("Done."))],
        code=code,
    )

    assert (project.agent.requests[1].messages[-1]["content"] == "booked") == (bike == 1)


@pytest.mark.parametrize(
    ("source", "code"), [('source = "openai-agents"\nurl = "sqlite:///a.db"', 0), ("", 3)]
)
def test_a_forced_tool_choice_is_reset_after_the_first_call_where_the_framework_does_that(
    project, source, code
):
    project.configure(target=source)
    project.write("v2.yaml", "model: {tool_choice: required}")
    project.agent.behaviour = lambda asked: (
        calls("find_bike")
        if "tool_choice" in asked.body or asked.messages[-1]["role"] == "user"
        else "It is free."
    )
    talk = conversation("s", user("Is it free?"), calls("find_bike"), result("free"), agent("It is free."))

    project.ok("replay", project.traces([talk]), "--to", "v2.yaml", code=code)

    assert ("tool_choice" in project.agent.requests[1].body) == bool(code)


def test_a_cause_that_is_confirmed_takes_few_pairs_in_each_further_session(project):
    pricing(project, new=itertools.repeat(95))
    reports = replay(project, desk.fleet(10), "--concurrency", 1, code=4)
    assert [report["suspects"][0]["pairs"] for report in reports] == [12] + [3] * 9


def test_no_more_calls_are_under_way_than_the_concurrency(project):
    under_way = set()
    counts = []

    def slow(asked):
        under_way.add(threading.get_ident())
        counts.append(len(under_way))
        time.sleep(0.03)
        under_way.remove(threading.get_ident())
        return desk.desk(asked)

    project.agent.behaviour = slow
    replay(project, desk.fleet(20), "--concurrency", 8)

    assert 1 < max(counts) <= 8
