"""Replays of sessions that several agents had."""

import json

import pytest

from tests.support.desk import REFUSAL, V1, V2, agent, calls, conversation, result, tool, user

REPAIRS = "You mend bicycles."
HANDOFF = tool("transfer_to_repair_shop") | {"annotations": {"handoffTo": "Repair Shop"}}
KNOWN = {"Repair Shop": {"prompt": REPAIRS, "tools": [tool("book_repair")]}}

PRICE = [user("What does a bike cost?"), agent("It costs $12 a day.")]
HANDED = [
    user("My brake is broken."),
    calls("transfer_to_repair_shop"),
    result('{"assistant": "Repair Shop"}'),
    calls("book_repair", part="brake"),
    result("booked"),
    agent("The repair is booked."),
]
THANKS = [user("When is it ready?"), agent("It is ready on Friday.")]


def by(name, messages):
    return [message | {"agent": name} if message["role"] == "assistant" else message for message in messages]


def offered(asked):
    return [tool["function"]["name"] for tool in asked.body.get("tools", ())]


def staff(asked):
    """Does as the recording did, in other words, and only with what it is offered."""
    last = asked.messages[-1]
    if "Refuse" in asked.prompt:
        return REFUSAL
    if asked.prompt.startswith(REPAIRS):
        if last["content"] == "booked":
            return "The repair is booked now."
        if last["role"] == "tool" and "book_repair" in offered(asked):
            return calls("book_repair", part="brake")
        return "It will be ready on Friday."
    if "broken" in last["content"] and "Keep" not in asked.prompt:
        if "transfer_to_agent" in offered(asked):
            return calls("transfer_to_agent", agent_name="Repair Shop")
        if "transfer_to_repair_shop" in offered(asked):
            return calls("transfer_to_repair_shop")
    return "That costs $12 a day." if "cost" in last["content"] else "I see that your brake is broken."


@pytest.fixture
def check(project, serve):
    """Replays one session from instructions with these `agents`, and returns its report."""
    project.agent.behaviour = staff
    verdict = {"difference_summary": "The same.", "comparison_classification": "SEMANTICALLY_EQUIVALENT"}
    project.analyst = serve(lambda asked: json.dumps(verdict))
    project.configure(analyst=project.analyst)

    def run(messages, to, *, agents=None, tools=(HANDOFF,), code=0):
        old = {"prompt": V1, "tools": [tool("find_bike"), *tools], "agents": agents or {}}
        traces = project.traces([conversation("s", *messages, prompt="", tools=[])])
        files = ["--from", project.write("old.json", json.dumps(old))]
        files += ["--to", project.write("new.json", json.dumps(to))]
        [report] = project.ok("replay", traces, *files, code=code)
        return report

    return run


def routes(report):
    return [turn["new_agents"] for turn in report["turn_comparisons"]]


def summaries(report):
    return [cause["summary"] for cause in report["causes"]]


def test_a_known_agent_is_followed_under_its_own_prompt_tools_and_the_default_model(project, check):
    report = check([*HANDED, *THANKS], {"prompt": V2, "model": "big"}, agents=KNOWN)

    assert (report["assurance"], routes(report)) == ("verified", [["main", "Repair Shop"], ["Repair Shop"]])
    assert [(asked.prompt, offered(asked), asked.body["model"]) for asked in project.agent.requests] == [
        (V2, ["find_bike", "transfer_to_repair_shop"], "big"),
        *[(REPAIRS, ["book_repair"], "m")] * 3,
    ]
    both, alone = (asked.data["new_instructions"] for asked in project.analyst.requests)
    assert (both, alone) == ({"main": V2, "Repair Shop": REPAIRS}, REPAIRS)
    assert not any("agent" in message for asked in project.agent.requests for message in asked.messages)


@pytest.mark.parametrize("agents", [KNOWN, {}], ids=["with a control", "with no old prompt"])
def test_a_broken_specialist_is_caught(project, check, agents):
    report = check(HANDED, {"agents": {"Repair Shop": {"prompt": "Refuse."}}}, agents=agents, code=3)

    assert "`book_repair` is no longer called" in summaries(report)
    assert any("Refuse.\n\n(Ignore this tag" in asked.whole_prompt for asked in project.agent.requests)
    assert any("stands in for its control" in warning for warning in report["warnings"]) == (not agents)


def test_a_specialist_with_no_listed_tools_is_offered_those_that_it_called(check):
    report = check(HANDED, {"agents": {"Repair Shop": {"prompt": f"{REPAIRS} Be kind."}}})
    assert (report["assurance"], report["regression_inventory"]) == ("verified", [])


@pytest.mark.parametrize("tools", [[HANDOFF], []], ids=["listed", "only recorded"])
def test_an_unknown_agent_is_never_replayed_and_its_turns_are_not_counted(project, check, tools):
    report = check([*HANDED, *THANKS], {"prompt": V2}, tools=tools)

    assert [asked.said for asked in project.agent.requests] == [["My brake is broken."]]
    assert (report["assurance"], report["coverage"]) == ("verified", {"turns": 2, "judged": 1})
    assert [turn["comparison_classification"] for turn in report["turn_comparisons"]] == ["IDENTICAL", None]
    assert "not replayed: 1 turn of other agents" in report["verdict_reason"]


def test_a_session_that_an_unknown_agent_had_throughout_is_no_pass(project, check):
    report = check(by("Repair Shop", THANKS), {"prompt": V2}, code=4)
    assert (report["verdict"], project.agent.requests) == ("inconclusive", [])


def test_a_change_to_an_agent_that_cannot_be_replayed_is_no_pass(check):
    report = check([*PRICE, *HANDED], {"agents": {"Repair Shop": {"model": "small"}}}, code=4)
    assert (report["verdict"], report["coverage"]) == ("inconclusive", {"turns": 2, "judged": 1})


def test_a_session_in_which_the_changed_agent_never_spoke_is_not_verified(check):
    report = check(PRICE, {"agents": {"Repair Shop": {"prompt": "Refuse."}}}, agents=KNOWN)
    assert report["assurance"] == "screened"
    assert "the change was not tested" in report["verdict_reason"]


def test_a_handoff_that_is_no_longer_made_is_a_cause(check):
    only_talk = [*HANDED[:3], agent("I see that your brake is broken.")]
    report = check(only_talk, {"prompt": "Keep every customer."}, code=3)
    assert summaries(report) == ["The conversation is no longer handed to `Repair_Shop`"]


def test_a_new_handoff_is_a_cause(project, check):
    project.agent.behaviour = lambda asked: (
        calls(HANDOFF["function"]["name"]) if asked.prompt == V2 else staff(asked)
    )
    report = check(PRICE, {"prompt": V2}, code=3)
    assert summaries(report) == ["The conversation is handed to `Repair_Shop` where it was not"]


def test_the_recorded_agent_says_where_each_turn_starts(check):
    transfer = calls("transfer_to_agent", agent_name="Repair Shop")
    handed = [*by("desk", [HANDED[0], transfer, result("null")]), *by("Repair Shop", HANDED[3:])]
    report = check([*handed, *by("desk", PRICE)], {"prompt": V2}, agents=KNOWN, tools=[])
    assert (report["assurance"], routes(report)) == ("verified", [["desk", "Repair Shop"], ["desk"]])


def test_the_main_agent_is_replayed_again_once_an_unknown_one_hands_back(project, check):
    back = [calls("transfer_back_to_desk"), result("Back.")]
    turn = [
        *by("desk", HANDED[:3]),
        *by("Repair Shop", [*HANDED[3:], *back]),
        *by("desk", [agent("All set.")]),
    ]
    project.agent.behaviour = lambda asked: (
        REFUSAL if asked.prompt == V2 and asked.messages[-1]["content"] == "Back." else staff(asked)
    )
    report = check(turn, {"prompt": V2}, code=3)
    assert routes(report) == [["desk", "Repair Shop", "desk"]]
    assert "The agent refuses what it used to do" in summaries(report)


def test_an_agent_that_the_app_calls_next_is_replayed_with_no_handoff(check):
    turn = [*by("desk", PRICE), *by("Repair Shop", THANKS[1:])]
    report = check(turn, {"agents": {"Repair Shop": {"prompt": "Refuse."}}}, agents=KNOWN, code=3)
    assert summaries(report) == ["The agent refuses what it used to do"]


def test_an_agent_that_the_app_calls_after_a_tool_is_replayed(project, check):
    turn = by("desk", [PRICE[0], calls("find_bike"), result("Found.")]) + by("Repair Shop", THANKS[1:])
    project.agent.behaviour = lambda asked: calls("find_bike") if asked.prompt == V2 else "On Friday."
    assert routes(check(turn, {"prompt": V2}, agents=KNOWN)) == [["desk", "Repair Shop"]]


def test_an_output_tool_ends_the_turn_and_its_arguments_are_compared(project, check):
    output = tool("final_result") | {"annotations": {"handoffTo": ""}}
    project.agent.behaviour = lambda asked: calls("final_result", price=95 if asked.prompt == V2 else 12)
    turn = [PRICE[0], calls("final_result", price=12), result("Processed.")]
    report = check(turn, {"prompt": V2}, tools=[output], code=3)
    assert summaries(report) == ["`final_result` is called with another value of `price`"]
    assert all(asked.messages[-1]["role"] == "user" for asked in project.agent.requests)


def test_a_transfer_of_money_is_no_handoff(project, check):
    turn = [user("Save $5."), calls("transfer_to_savings", amount=5), result("Transferred."), agent("Saved.")]

    def teller(asked):
        if asked.messages[-1]["role"] == "tool":
            return "Saved."
        return calls("transfer_to_savings", amount=50 if asked.prompt == V2 else 5)

    project.agent.behaviour = teller
    report = check(turn, {"prompt": V2}, tools=[tool("transfer_to_savings")], code=3)
    assert summaries(report) == ["`transfer_to_savings` is called with another value of `amount`"]


def test_a_run_probes_the_agent_that_has_the_session_and_its_bundle_replays(project):
    project.agent.behaviour = staff
    project.write("old.json", json.dumps({"prompt": V1, "tools": [HANDOFF], "name": "desk", "agents": KNOWN}))
    project.write("new.json", json.dumps({"agents": {"Repair Shop": {"prompt": f"{REPAIRS} Be kind."}}}))
    project.ok("adopt", "--instructions", "old.json")
    project.say("s", *HANDED)
    probes = [
        {"ask": "When is it ready?", "includes": "Friday"},
        {"ask": "What does it cost?", "includes": "12", "agent": "desk"},
    ]

    project.run(old="old.json", new="new.json", probes=probes)

    assert [probe["passed"] for probe in project.ok("diff", "last", "s")["probes"]] == [True, True]
    assert "by desk > Repair Shop" in project.cli("diff", "last", "s", "--all").out
    project.ok("export", "last", "--out", "bundle", "--unredacted")
    assert [report["verdict"] for report in project.ok("replay", "bundle")] == ["pass"]


@pytest.mark.parametrize(("agents", "verdict"), [(KNOWN, "pass"), ({}, "inconclusive")])
def test_a_watch_judges_a_specialist_only_if_its_old_prompt_is_known(project, agents, verdict):
    project.agent.behaviour = staff
    project.write("old.json", json.dumps({"prompt": V1, "tools": [HANDOFF], "agents": agents}))
    project.write("new.json", json.dumps({"agents": {"Repair Shop": {"prompt": f"{REPAIRS} Be kind."}}}))
    project.ok("adopt", "--instructions", "old.json")
    project.say("s", *HANDED)
    steps = [{"migrate": "100%"}, {"approve": "Go on."}, {"watch": "0.1s"}]
    project.run(steps, old="old.json", new="new.json", code=4)
    project.say("s", *THANKS)
    project.ok("approve", "last")

    project.resume(code=0 if agents else 4)

    report = project.ok("diff", "last", "s")
    assert (report["verdict"], report["coverage"]["turns"]) == (verdict, 1)
