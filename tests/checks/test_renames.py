"""A runbook's `tools.rename`: its mistakes, and a replay across a rename."""

import json

import pytest

from tests.support.desk import V1, agent, calls, conversation, result, user


def tool(name, *arguments, **annotations):
    parameters = {"type": "object", "properties": {argument: {"type": "integer"} for argument in arguments}}
    definition = {"type": "function", "function": {"name": name, "parameters": parameters}}
    return definition | ({"annotations": annotations} if annotations else {})


OLD = [tool("find_bike", "bike", readOnlyHint=True), tool("book_bike", "bike")]
NEW = [tool("look_up", "bike"), tool("reserve", "frame")]
RENAMES = {"rename": {"find_bike": "look_up", "book_bike": {"to": "reserve", "arguments": {"bike": "frame"}}}}


def hire(number, find="find_bike", book="book_bike", argument="bike"):
    return [
        user(f"Book bike {number}."),
        calls(find, bike=number),
        result("free"),
        calls(book, **{argument: number}),
        result("booked"),
        agent("It is booked."),
    ]


def clerk(asked):
    """Uses whatever tools it is offered, and words its answer as the recording did not."""
    find, book = (tool["function"] for tool in asked.body["tools"])
    [argument] = book["parameters"]["properties"]
    number = int(asked.said[-1].strip(".").split()[-1])
    last = asked.messages[-1]["content"]
    if last == "free":
        return calls(book["name"], **{argument: number})
    if last == "booked":
        return "It is booked for you."
    return "Sorry." if "stub" in last else calls(find["name"], bike=number)


@pytest.fixture
def shop(project):
    project.agent.behaviour = clerk
    project.write("old.json", json.dumps({"prompt": V1, "tools": OLD}))
    project.write("new.json", json.dumps({"tools": NEW}))
    project.load([conversation("s", *hire(1), *hire(2), tools=OLD)])
    return project


def migrate(shop, *steps, code=0, old="old.json", new="new.json", **keys):
    shop.run(list(steps) or [{"migrate": "100%"}], old=old, new=new, code=code, **keys)
    return shop.ok("diff", "last", "s")


def calls_sent(asked):
    sent = (call["function"] for message in asked.messages for call in message.get("tool_calls", ()))
    return {(call["name"], *json.loads(call["arguments"])) for call in sent}


@pytest.mark.parametrize("history", ["replayed", "recorded"])
def test_a_pure_rename_has_no_finding_and_the_model_sees_only_the_new_names(shop, history):
    report = migrate(shop, tools=RENAMES, replay={"history": history})

    assert (report["verdict"], report["regression_inventory"]) == ("pass", [])
    made = report["turn_comparisons"][1]["tool_call_comparison"]["new_tool_calls"]
    assert [(call["name"], call["state_changing"], call["result_source"]) for call in made] == [
        ("look_up", False, "recorded"),
        ("reserve", True, "recorded"),
    ]
    assert calls_sent(shop.agent.requests[-1]) == {("look_up", "bike"), ("reserve", "frame")}


def test_without_the_mapping_the_same_change_is_caught(shop):
    assert migrate(shop, code=3)["verdict"] == "block"


def test_a_changed_value_is_caught_across_a_rename_and_the_control_sees_the_old_names(shop):
    def wrong_bike(asked):
        if asked.messages[-1]["content"] == "free" and "reserve" in json.dumps(asked.body["tools"]):
            return calls("reserve", frame=77)
        return clerk(asked)

    shop.agent.behaviour = wrong_bike
    report = migrate(shop, tools=RENAMES, code=3)

    assert report["causes"][0]["summary"] == "`reserve` is called with another value of `frame`"
    controls = [asked for asked in shop.agent.requests if "book_bike" in json.dumps(asked.body["tools"])]
    assert set().union(*map(calls_sent, controls)) == {("find_bike", "bike"), ("book_bike", "bike")}


def test_a_fault_that_both_sides_have_is_not_blamed_on_the_rename(shop):
    shop.agent.behaviour = lambda asked: "Done." if asked.messages[-1]["content"] == "free" else clerk(asked)
    report = migrate(shop, tools=RENAMES)
    assert {suspect["outcome"] for suspect in report["suspects"]} == {"chance"}


def test_a_call_under_the_old_name_is_not_offered_after_the_rename(shop):
    def stale(asked):
        return calls("find_bike", bike=1) if asked.messages[-1]["content"] == "Book bike 1." else clerk(asked)

    shop.agent.behaviour = stale
    causes = migrate(shop, tools=RENAMES, code=3)["causes"]
    assert "`find_bike` is called, though it is not offered" in [cause["summary"] for cause in causes]


def test_a_later_run_copes_with_calls_under_every_name(shop):
    migrate(shop, tools=RENAMES)
    shop.say("s", *hire(3, "look_up", "reserve", "frame"))
    shop.say("s", *hire(4))
    shop.write("newer.json", json.dumps({"tools": [NEW[0], tool("hold", "frame")]}))

    report = migrate(shop, old="new.json", new="newer.json", tools={"rename": {"reserve": "hold"}})

    assert (report["coverage"]["judged"], report["regression_inventory"]) == (4, [])
    assert calls_sent(shop.agent.requests[-1]) == {("look_up", "bike"), ("hold", "frame")}


def test_a_watch_copes_with_real_turns_under_either_name(shop):
    steps = [{"migrate": "100%"}, {"approve": "Go on."}, {"watch": "0.1s"}]
    migrate(shop, *steps, tools=RENAMES, code=4)
    shop.say("s", *hire(3, "look_up", "reserve", "frame"))
    shop.say("s", *hire(4))
    shop.ok("approve", "last")
    shop.resume()

    report = shop.ok("diff", "last", "s")
    assert [turn["turn_index"] for turn in report["turn_comparisons"]] == [3, 4]
    assert (report["verdict"], report["regression_inventory"]) == ("pass", [])
    assert calls_sent(shop.agent.requests[-1]) == {("find_bike", "bike"), ("book_bike", "bike")}


@pytest.mark.parametrize(
    ("entry", "error"),
    [
        ("find_bik: look_up", "9: `from` has no tool `find_bik`"),
        ("find_bike: look", "9: `to` has no tool `look`"),
        ("find_bike: find_bike", "9: `find_bike` is renamed to itself"),
        ("find_bike: {}", "9: tools.rename.find_bike: give the new name"),
        ("find_bike: look_up\n    book_bike: look_up", "10: `find_bike` and `book_bike` cannot both become"),
        ("find_bike: book_bike\n    book_bike: reserve", "9: `find_bike` cannot become `book_bike`"),
        ("book_bike: {to: reserve, arguments: {id: frame}}", "9: `book_bike` has no argument `id` in `from`"),
        ("book_bike: {to: reserve, arguments: {bike: id}}", "9: `reserve` has no argument `id` in `to`"),
    ],
)
def test_a_mistake_is_refused_by_its_line(project, entry, error):
    project.write("old.json", json.dumps({"agents": {"hire": {"tools": OLD}}}))
    project.write("new.json", json.dumps({"agents": {"hire": {"tools": NEW}}}))
    runbook = project.folder / project.runbook(old="old.json", new="new.json")
    runbook.write_text(f"{runbook.read_text()}tools:\n  rename:\n    {entry}\n")

    done = project.cli("validate", runbook.name)

    assert done.code == 2
    assert f"runbook.yaml:{error}" in done.err
