"""Tests which requests the gateway changes, which it takes for side calls, and how a first user starts."""

import json

import pytest

from tests.support import desk
from tests.support.gateway import (
    KEY,
    TOOLS,
    ChatApp,
    Later,
    booking,
    chat_body,
    counts,
    error,
    post,
    session,
    transcript,
    turns,
)
from tests.support.project import eventually

HELLO = [desk.user("Hello.")]
GUARDRAIL = "Say whether the message is about bicycles."
TITLE = "Write a title for this conversation."
REPAIRS = "You repair bicycles."


def adopt(project, **parts):
    project.ok("adopt", "--instructions", project.write("own.json", json.dumps({"prompt": desk.V1, **parts})))


def side_call(gateway, prompt, messages, session_id="s", **more):
    return post(gateway, chat_body(messages, prompt, tools=None, **more), session_id)


def test_the_header_that_names_the_session(project, gateway):
    in_body = {"metadata": {"user_id": json.dumps({"session_id": "claude-body"})}}
    for headers, more in [
        ({"x-session-id": "ours", "x-thread-id": "unused"}, in_body),
        ({"X-Thread-Id": "mastra", "x-resource-id": "a-user"}, {}),
        ({"x-claude-code-session-id": "claude"}, {}),
        ({}, in_body),
        ({"X-OpenWebUI-Chat-Id": "webui"}, {}),
        ({"x-librechat-conversation-id": "libre"}, {}),
        # None of these names a conversation.
        ({"x-resource-id": "a-user"}, {"user": "a-user", "metadata": {"user_id": "a-user"}}),
        ({"x-session-id": "{{LIBRECHAT_BODY_CONVERSATIONID}}", "x-thread-id": "unused"}, {}),
        ({"x-session-id": "undefined"}, {}),
        ({"x-librechat-conversation-id": "new"}, {}),
        ({"x-session-id": "x" * 513}, {}),
    ]:
        assert post(gateway, chat_body(HELLO, **more), None, headers=headers).is_success
    named = {"ours", "mastra", "claude", "claude-body", "webui", "libre"}
    assert {row["id"] for row in project.ok("sessions")} == {*named, "s-000", "s-001"}


@pytest.mark.parametrize(
    ("header", "stored"),
    [
        ("tenant=a%2Cb, vip=True", {"tenant": "a,b", "vip": "true"}),
        ('{"tenant": "acme", "seats": 3, "bad name": 1}', {"tenant": "acme", "seats": "3"}),
        ("tenant", {}),
    ],
)
def test_attributes_come_from_a_header(project, gateway, header, stored):
    assert ChatApp(gateway).say("Hello.", headers={"x-session-attributes": header}).is_success
    assert dict(project.sql("SELECT name, value FROM attributes")) == stored


def test_a_ramp_chooses_by_the_attributes_of_the_first_request(project, upstream, gateway):
    project.say("s-000", attributes={"tenant": "acme"})
    project.run([{"new_sessions": "100%"}, "approve"], sessions={"where": {"tenant": "acme"}}, code=4)
    for tenant in ("acme", "other"):
        ChatApp(gateway, tenant).say("Hello.", headers={"x-session-attributes": f"tenant={tenant}"})
    assert upstream.prompts == [project.pinned()["acme"], project.pinned()["other"]] == [desk.V2, desk.V1]
    project.ok("rollback", "last")
    assert project.prompts() == {desk.V1}


def test_doctor_counts_what_passed_on_every_replica(project, upstream, gateway, start):
    ChatApp(gateway).say("Hello.")
    side_call(gateway, TITLE, HELLO)
    side_call(start(), None, HELLO)
    post(gateway, chat_body(HELLO), None)
    post(gateway, chat_body(HELLO), headers={"x-session-task": "title_generation"})
    eventually(lambda: sum(counts(project).values()) == 5)
    assert (
        "5 requests in the last day: 1 served their pin, 1 with no session id, 2 with an unknown prompt,"
        " 1 from a side call."
    ) in project.cli("doctor", "--json").out
    assert transcript(project) == ["Hello.", "Reply 1."]


def test_slots_are_recovered_and_what_a_framework_adds_is_kept(project, upstream, start):
    adopt(project, prompt="Today is {{day}}. Rent bicycles.")
    app = ChatApp(start(), prompt="Today is Monday. Rent bicycles.\n\nAdded by the framework.")
    app.say("Hello.")
    project.write("new.md", "Rent bicycles, on {{day}} too.")
    project.run(old="own.json", new="new.md")
    app.say("Thanks.")
    assert upstream.prompts[-1] == "Rent bicycles, on Monday too.\n\nAdded by the framework."
    assert turns(project) == ["served"] * 2


def test_an_app_that_has_deployed_the_new_prompt_is_rolled_back_too(project, upstream, gateway):
    project.run()
    project.ok("rollback", "last")
    ChatApp(gateway, "s-000", prompt=desk.V2).say("Hello.")
    assert upstream.prompts == [desk.V1]


def test_another_targets_prompt_is_unknown(project, upstream, gateway):
    project.configure(top="[targets.repairs]")
    project.ok("adopt", "--target", "repairs", "--instructions", project.write("repairs.md", REPAIRS))
    ChatApp(gateway, "s-000", prompt=REPAIRS).say("Hello.")
    assert upstream.prompts == [REPAIRS]


def test_tools_and_settings_are_the_pins_and_the_app_keeps_its_own_names(project, upstream, gateway):
    project.write(
        "new.json",
        json.dumps({"model": {"temperature": 0.5}, "tools": [desk.TOOLS[0], desk.tool("hire_bike")]}),
    )
    project.run(["switch_default"], new="new.json", tools={"rename": {"book_bike": "hire_bike"}})
    app = ChatApp(gateway)
    upstream.will(booking(name="hire_bike"))
    app.say("Book it.")
    app.give_result()
    sent = upstream.received[-1].body
    assert (sent["temperature"], sent["tools"][1]["function"]["name"]) == (0.5, "hire_bike")
    assert "book_bike" not in json.dumps(sent)
    assert transcript(project) == app.said == ["Book it.", "book_bike", "booked", "Reply 2."]
    assert turns(project) == ["served"]


def test_an_app_may_offer_only_some_of_its_tools(project, gateway):
    ChatApp(gateway, tools=TOOLS[:1]).say("Hello.")
    assert turns(project) == ["served"]


def test_plan_knows_what_the_gateway_can_serve(project, gateway, start):
    ChatApp(gateway).say("Hello.")
    project.write("named.json", json.dumps({"name": "desk", "agents": {"repairs": {"prompt": REPAIRS}}}))
    planned = project.cli("plan", project.runbook(new="named.json"))
    assert (planned.code, "knows an agent by its prompt" in planned.out) == (0, True)

    project.write("more.json", json.dumps({"tools": [*TOOLS, desk.tool("sell_bike")]}))
    assert "cannot offer the tool sell_bike" in project.cli("plan", project.runbook(new="more.json")).out
    ChatApp(start(shadow=True), "t").say("Hello.")
    assert "Remove `--shadow`" in project.cli("plan", project.runbook()).out


def test_plan_refuses_to_change_a_prompt_that_the_upstream_keeps(project, gateway):
    items = [{"role": "developer", "content": desk.V1}, *HELLO]
    post(gateway, {"model": "m", "input": items, "conversation": "conv_1"}, api="responses")
    planned = project.cli("plan", project.runbook())
    assert (planned.code, "send it as `instructions`" in planned.out) == (2, True)


@pytest.mark.parametrize("ask_usage", [False, True])
def test_a_chat_stream_is_asked_for_its_tokens_only_on_request(project, adopted, upstream, start, ask_usage):
    response = post(start(ask_usage=ask_usage), chat_body(HELLO, stream=True))
    assert ("stream_options" in upstream.received[0].body) == ask_usage
    assert ("total_tokens" in response.text) != ask_usage
    assert turns(project) == ["served"]


# Other agents


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("is_first", [False, True])
def test_a_guardrail_beside_the_main_agent_is_no_turn(
    project, upstream, start, meanwhile, is_named, is_first
):
    adopt(project, agents={"guard": {"prompt": GUARDRAIL}} if is_named else {})
    gateway = start()
    app = ChatApp(gateway)
    for text in ("One.", "Two."):
        history = [*app.history, desk.user(text)]
        if is_first:
            side_call(gateway, GUARDRAIL, history)
        slow = upstream.will(Later())
        asking = meanwhile(app.say, text)
        slow.asked.wait()
        side_call(gateway, GUARDRAIL, history)
        slow.go.set()
        asking.result()
        side_call(gateway, GUARDRAIL, history)
        side_call(gateway, GUARDRAIL, [desk.user("Check this reply.")])
    assert (transcript(project), turns(project)) == (app.said, ["served"] * 2)


@pytest.mark.parametrize("is_named", [False, True])
@pytest.mark.parametrize("is_retold", [False, True])
def test_a_handoff_goes_on_with_the_turn(project, upstream, start, is_named, is_retold):
    adopt(project, agents={"repairs": {"prompt": REPAIRS}} if is_named else {})
    new = {"prompt": desk.V2, "agents": {"repairs": {"prompt": "You mend bicycles."}} if is_named else {}}
    project.run(["switch_default"], new=project.write("new.json", json.dumps(new)))
    gateway = start()
    app = ChatApp(gateway)
    upstream.will(booking(name="transfer_to_repairs"))
    app.say("It is broken.")
    project.ok("rollback", "last")
    if is_retold:
        app.history[-1] = desk.user(
            [{"type": "text", "text": text} for text in ("For context:", "[desk] handed over")]
        )
        app.ask(start(), prompt=REPAIRS, tools=None)
    else:
        app.give_result(start(), prompt=REPAIRS, tools=None)
    app.say("Thanks.", prompt=REPAIRS, tools=None)

    assert upstream.prompts == [desk.V2, "You mend bicycles." if is_named else REPAIRS, REPAIRS]
    result = "[handed off]" if is_retold else "booked"
    assert transcript(project) == [
        "It is broken.",
        "transfer_to_repairs",
        result,
        "Reply 2.",
        "Thanks.",
        "Reply 3.",
    ]
    assert (turns(project), session(project)["activity"]) == (["served"] * 2, "idle")


def test_a_guardrail_that_reads_a_tools_result_does_not_end_the_turn(project, upstream, gateway, meanwhile):
    app = ChatApp(gateway)
    upstream.will(booking())
    app.say("Book it.")
    slow = upstream.will(Later())
    asking = meanwhile(app.give_result)
    slow.asked.wait()
    side_call(gateway, GUARDRAIL, app.history)
    slow.go.set()
    asking.result()
    assert (transcript(project), turns(project)) == (app.said, ["served"])


def test_an_unknown_agent_ends_a_turn_though_no_tool_is_named_as_a_handoff(project, upstream, gateway):
    app = ChatApp(gateway)
    upstream.will(booking())
    app.say("Book it.")
    app.give_result(prompt=REPAIRS, tools=None)
    eventually(lambda: transcript(project) == app.said)


def test_an_agent_that_is_called_as_a_tool_gets_its_pin_and_is_no_turn(project, upstream, start):
    adopt(project, agents={"repairs": {"prompt": REPAIRS}})
    new = {"agents": {"repairs": {"prompt": "You mend bicycles."}}}
    project.run(["switch_default"], new=project.write("new.json", json.dumps(new)))
    app = ChatApp(start())
    upstream.will(booking())
    app.say("Book it.")
    ChatApp(app.server, prompt=REPAIRS).say("Is bike 7 sound?")
    app.give_result()
    assert upstream.prompts == [desk.V1, "You mend bicycles.", desk.V1]
    assert (transcript(project), turns(project)) == (app.said, ["served"])


def test_a_main_prompt_that_is_edited_in_mid_turn_makes_the_turn_unhooked(project, upstream, start):
    prompt = "You run the desk of a bicycle hire shop in town. Be brief. Never promise a bicycle that is not in stock."
    adopt(project, prompt=prompt)
    app = ChatApp(start(), prompt=prompt)
    upstream.will(booking())
    app.say("Book it.")
    app.give_result(prompt=prompt.replace("brief", "kind"))
    assert (transcript(project), session(project)["unhooked_turns"]) == (app.said, 1)


# Keys


def everything(project):
    return [
        project.sql(f"SELECT * FROM {table}")
        for table in ("pins", "turns", "transcripts", "attributes", "observations", "gateway_sessions")
    ]


@pytest.mark.parametrize("shadow", [False, True])
def test_a_refused_key_leaves_nothing_and_alters_no_open_turn(project, adopted, upstream, start, shadow):
    gateway = start(shadow=shadow)
    app = ChatApp(gateway)
    upstream.will(booking())
    app.say("Book it.")
    before = everything(project)

    attributes = {"x-session-attributes": "vip=true"}
    upstream.will(error(401), error(403), error(401))
    assert ChatApp(gateway, "stranger").say("Hello.", headers=attributes).status_code == 401
    ChatApp(gateway, history=app.history).say("Forget it.", headers=attributes)
    ChatApp(gateway, history=app.history).give_result()
    assert everything(project) == before

    app.give_result()
    assert transcript(project) == app.said
    assert KEY not in str(everything(project))
    eventually(lambda: counts(project).get("key_refused") == 3)


def test_a_refused_key_leaves_only_an_empty_row_for_a_session_that_is_new_to_the_gateway(
    project, upstream, gateway
):
    *before, _ = everything(project)
    upstream.will(error(401), error(401))
    for _ in range(2):
        assert ChatApp(gateway, "s-000").say("Hello.").status_code == 401

    assert everything(project) == [*before, [("default", "s-000", "{}", 0, None, "")]]
    assert project.run()["counts"]["verified"] == 2


# Starting with nothing adopted


@pytest.mark.parametrize("tools", [TOOLS, None], ids=["tools", "no tools"])
def test_a_first_user_adopts_what_shadow_mode_has_observed(project, upstream, start, tools):
    project.ok("store", "create")
    shadow = start(shadow=True)
    apps = [
        ChatApp(shadow, name, prompt=f"{desk.V1} The customer is {name}.", tools=tools)
        for name in ("Ann", "Bob", "Cy")
    ]
    side_call(shadow, GUARDRAIL, HELLO, "stopped")
    side_call(shadow, TITLE, [desk.user("A title, please.")], "Ann")
    for app in apps:
        for text in ("One.", "Two."):
            side_call(shadow, GUARDRAIL, [*app.history, desk.user(text)], app.session_id)
            app.say(text)
            side_call(shadow, TITLE, [*app.history, desk.user("A title, please.")], app.session_id)
        assert transcript(project, app.session_id) == app.said

    project.ok("adopt", "--observed", "--save", "own.yaml")
    own = project.pinned()["Ann"]
    assert own.startswith(f"{desk.V1} The customer is {{{{")
    shadow.close()
    gateway = start()
    apps[0].say("Three.", gateway)
    assert upstream.received[-1].body == chat_body(
        apps[0].history[:-1], f"{desk.V1} The customer is Ann.", tools
    )

    project.write("new.md", own.replace(desk.V1, desk.V2))
    project.run(old="own.yaml", new="new.md")
    apps[1].say("Three.", gateway)
    assert upstream.prompts[-1] == f"{desk.V2} The customer is Bob."


def test_an_agent_that_is_handed_to_is_not_taken_for_the_main_one(project, upstream, start):
    project.ok("store", "create")
    shadow = start(shadow=True)
    for name in ("a", "b"):
        app = ChatApp(shadow, name)
        upstream.will(booking(name="transfer_to_repairs"))
        app.say("It is broken.")
        app.give_result(prompt=REPAIRS * 9)
        app.say("Thanks.", prompt=REPAIRS * 9)
    project.ok("adopt", "--observed")
    assert project.prompts() == {desk.V1}


def test_with_nothing_adopted_and_no_shadow_every_request_passes(project, upstream, start):
    project.ok("store", "create")
    assert ChatApp(start()).say("Hello.").is_success
    eventually(lambda: counts(project) == {"unknown_prompt": 1})
    assert project.ok("sessions") == []
    assert "Adopt the prompt that the app sends" in project.cli("doctor", "--json").out
