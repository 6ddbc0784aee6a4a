"""Reading a request to each API, finding the prompt in it, and rewriting it."""

import json
import random

import pytest

from migrator.core.instructions import Instructions, ToolRename
from migrator.core.templates import AmbiguousSlotsError, fill_slots
from migrator.gateway.wire import UnreadableRequestError, api_of, read_request
from migrator.hooks.agent_changes import AppAgent, Changes, changes_for, differences
from tests.support.streams import APIS

OLD = "You help {{name}} with orders.\n\nBe brief."
FILLED = "You help Ann with orders.\n\nBe brief."
ADK = '\n\nYou are an agent. Your internal name is "desk".'
CACHED = {"cache_control": {"type": "ephemeral"}}
HELLO = {"role": "user", "content": "Hello"}
every_api = pytest.mark.parametrize("api", APIS)


def read(api, **body):
    return read_request(api, json.dumps({"model": "m", **body}, indent=1).encode())


def system(text, role="system"):
    return {"role": role, "content": text}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def found(templates, *parts):
    return read("chat", messages=[*map(system, parts), HELLO]).find_prompt(templates)


def schema(*names, required=None):
    properties = {name: {"type": "string"} for name in names}
    closed = {"required": required or list(names), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


def tool(api, name, *arguments, **fields):
    if api == "anthropic":
        return {"name": name, "input_schema": schema(*arguments), **fields}
    function = {"name": name, "parameters": schema(*arguments), **fields}
    return {"type": "function", **({"function": function} if api == "chat" else function)}


def forcing(api, name):
    return {
        "chat": {"type": "function", "function": {"name": name}},
        "responses": {"type": "function", "name": name},
        "anthropic": {"type": "tool", "name": name},
    }[api]


def after_call(api, name, argument):
    function = {"name": name, "arguments": json.dumps({argument: "7"})}
    if api == "chat":
        call = {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": function}]}
        return {"messages": [HELLO, call, {"role": "tool", "tool_call_id": "c", "content": "Found"}]}
    if api == "responses":
        result = {"type": "function_call_output", "call_id": "c", "output": "Found"}
        return {"input": [HELLO, {"type": "function_call", "call_id": "c", **function}, result]}
    use = {"type": "tool_use", "id": "c", "name": name, "input": {argument: "7"}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": "Found"}
    return {
        "messages": [HELLO, {"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    }


def served(request, pinned):
    """Returns the body that serves the pin, having checked that the hook finds no difference from it."""
    match = request.find_prompt([OLD])
    agent = AppAgent("desk", True, request.instructions(match))
    rewritten = request.rewrite(match, changes_for(agent, pinned))
    assert differences(agent, pinned, rewritten.sent) == []
    return json.loads(rewritten.body)


# Reading


def test_routes():
    paths = ["/v1/chat/completions", "/openai/v1/responses/", "/v1/messages"]
    others = [
        "/v1/messages/count_tokens",
        "/v1/threads/t/messages",
        "/v1/responses/r/cancel",
        "/v1/embeddings",
    ]

    assert [api_of(path) for path in paths + others] == [*APIS, None, None, None, None]


@every_api
def test_the_history_and_its_tail_are_the_same_in_every_api(api):
    request = read(api, **after_call(api, "lookup", "order"), stream=True)

    assert [(one.role, one.text) for one in request.history] == [
        ("user", "Hello"),
        ("assistant", ""),
        ("tool", "Found"),
    ]
    assert (request.streams, request.only_new_items, request.wants_json) == (True, False, False)


def test_a_request_that_carries_only_new_items():
    approval = {"type": "mcp_approval_response", "approval_request_id": "a", "approve": True}
    chained = read("responses", instructions=FILLED, input=[approval], previous_response_id="r1")
    as_item = read("responses", input=[system(FILLED, "developer"), HELLO], conversation={"id": "c1"})

    assert (chained.only_new_items, chained.previous_response_id, as_item.conversation_id) == (
        True,
        "r1",
        "c1",
    )
    assert [(one.role, one.call_id) for one in chained.history] == [("tool", "a")]
    assert not chained.keeps_earlier_prompts(chained.find_prompt([OLD]))
    assert as_item.keeps_earlier_prompts(as_item.find_prompt([OLD]))


def test_the_session_that_the_claude_agent_sdk_names():
    def session(user_id):
        return read("anthropic", messages=[], metadata={"user_id": user_id}).session_id

    assert session(json.dumps({"device_id": "d", "session_id": "s-1"})) == "s-1"
    assert session("user-7") == session("{") == session(None) == ""


def test_structured_output_is_noticed():
    wanted = {"type": "json_schema", "schema": {}}

    assert read("chat", messages=[], response_format={"type": "json_object"}).wants_json
    assert read("responses", text={"format": wanted}).wants_json
    assert read("anthropic", messages=[], output_config={"format": wanted}).wants_json
    assert not read("responses", text={"format": {"type": "text"}}).wants_json


def test_fields_that_may_hold_a_key_or_name_a_user_are_not_instructions():
    request = read(
        "chat", messages=[], temperature=0, user="ann", api_key="k", metadata={"a": "b"}, seed=None
    )

    assert request.instructions().model == {"name": "m", "temperature": 0}


def test_a_message_that_cannot_be_read_costs_no_other():
    history = read("chat", messages=[HELLO, {"role": "robot"}, 7, HELLO]).history

    assert [message.role for message in history] == ["user", "system", "system", "user"]


@pytest.mark.parametrize(
    "body",
    [b"", b"[]", b'{"messages": "secret"}', b"\xff\xfe\xfd", b"[" * 100_000, b'{"messages": [], "tools": 1}'],
    ids=range(6),
)
def test_a_body_that_is_no_request_is_refused_without_quoting_it(body):
    with pytest.raises(UnreadableRequestError, match=r"^the body is not a request of the chat API$"):
        read_request("chat", body)


# Finding the prompt


@pytest.mark.parametrize(
    ("template", "parts", "slots"),
    [
        (OLD, [f"Before.\n\n{FILLED}\n\nAfter."], {"name": "Ann"}),
        (OLD, [f"\ufeff{FILLED} \nRetrieved text"], {"name": "Ann"}),
        (OLD, FILLED.split("\n\n"), {"name": "Ann"}),
        ("You help {{name}}.", ["You help Ann." + ADK], {"name": "Ann"}),
        ("You help {{name}}", ["Before.", "You help Ann", "After."], {"name": "Ann"}),
        ("Notes:\n{{notes}}", ["Notes:\none\n\ntwo" + ADK], {"notes": "one\n\ntwo"}),
        ("Notes: {{notes}}", ["Notes: one\ntwo"], {"notes": "one\ntwo"}),
        ("Notes:\n{{notes}}", ["Notes:"], {"notes": ""}),
        ("Notes: {{notes}}", ["Notes: "], {"notes": ""}),
        ("{{persona}}\n\nBe brief.", ["One.\n\nTwo.\n\nBe brief."], {"persona": "One.\n\nTwo."}),
        ("{{persona}}\n\nBe brief.", ["\n\nBe brief."], {"persona": ""}),
    ],
)
def test_a_template_is_found_among_other_text(template, parts, slots):
    assert found([template], *parts).slots == slots


@pytest.mark.parametrize(
    "prompt", [FILLED.replace("brief", "kind"), f"Judge the agent told: {FILLED}", f"{FILLED} And kind.", ""]
)
def test_a_changed_or_quoted_prompt_is_not_found(prompt):
    assert found([OLD, FILLED, "{{anything}}", ""], prompt) is None


@pytest.mark.parametrize(
    ("template", "parts"),
    [
        ("Notes: {{notes}}\nPlan: {{plan}}\nEnd", ["Notes: a\nPlan: gold\nPlan: free\nEnd"]),
        ("You help {{name}}.", ["You help Ann.\n\nMore of her name, or a framework's text."]),
        ("You help {{name}}.", ["You help Ann.\nRetrieved text."]),
        ("{{name}} is your user.", ["A framework's text, or her name.\n\nAnn is your user."]),
        ("Be brief.", ["Be brief.\n\nBe brief."]),
        (OLD, [FILLED, FILLED]),
    ],
)
def test_a_prompt_that_fits_in_two_ways_is_refused(template, parts):
    with pytest.raises(AmbiguousSlotsError):
        found([template], *parts)


def test_the_longest_known_template_wins_and_one_with_slots_beats_its_filled_copy():
    longer = f"{OLD}\n\nNever refund."

    assert found([OLD, longer], f"{FILLED}\n\nNever refund.{ADK}").template == longer
    assert found([longer, OLD], FILLED + ADK).template == OLD
    assert found([FILLED, OLD], FILLED).slots == {"name": "Ann"}


def test_a_near_miss_of_many_paragraphs_ends():
    template = "A\n\n{{a}}\n\nA\n\n{{b}}\n\nA\n\n{{c}}\n\nB\n\n{{d}}\n\nA"

    assert found([template], "B\n\n" + "A\n\n" * 20_000) is None


def test_only_the_matched_text_is_replaced_whatever_surrounds_it():
    for seed in range(200):
        rng = random.Random(seed)
        name = "".join(rng.choices(["Zoë", " ", "\n", "{{name}}", ".", "🙂", "\\1"], k=rng.randint(0, 5)))
        before = rng.choice(["", "\n  ", "Intro\n", "One\n\nTwo\n\n"])
        after = rng.choice(["", " \n", ADK, "\nContext\n\nMore"])
        pieces = [before, fill_slots(OLD, {"name": name}), after]
        before, own, after = (piece.replace("\n", rng.choice(["\n", "\r\n"])) for piece in pieces)
        request = read("anthropic", system=before + own + after, messages=[HELLO])

        match = request.find_prompt([OLD])
        body = json.loads(request.rewrite(match, Changes(prompt="New")).body)

        assert (match.text, match.slots, body["system"]) == (own, {"name": name}, f"{before}New{after}"), seed


# Rewriting


@pytest.mark.parametrize(
    ("api", "body"),
    [
        ("chat", lambda prompt: {"messages": [system("Intro"), system(prompt + ADK, "developer"), HELLO]}),
        ("chat", lambda prompt: {"messages": [system([text(prompt, **CACHED)]), HELLO, system(FILLED)]}),
        ("responses", lambda prompt: {"instructions": prompt, "input": FILLED}),
        (
            "responses",
            lambda prompt: {"input": [system([text(prompt, type="input_text")], "developer"), HELLO]},
        ),
        ("anthropic", lambda prompt: {"system": prompt, "messages": [HELLO]}),
        (
            "anthropic",
            lambda p: {"system": [text("x-billing"), text("SDK"), text(p, **CACHED)], "messages": []},
        ),
    ],
)
def test_the_prompt_is_replaced_where_it_is(api, body):
    assert served(read(api, **body(FILLED)), Instructions("New")) == {"model": "m", **body("New")}


def test_half_an_emoji_and_a_huge_number_survive_a_rewrite():
    body = {"model": "m", "messages": [system(FILLED), {"role": "user", "content": "\ud83d"}], "seed": 2**70}

    assert served(read("chat", **body), Instructions("New")) == body | {
        "messages": [system("New"), body["messages"][1]]
    }


def test_a_prompt_in_several_parts_becomes_one_and_keeps_its_cache_mark():
    first, second = FILLED.split("\n\n")
    chat = read("chat", messages=[system(first), system(second), system("Context"), HELLO])
    blocks = read("anthropic", system=[text("SDK"), text(first), text(second, **CACHED)], messages=[HELLO])

    assert served(chat, Instructions("New"))["messages"] == [system("New"), system("Context"), HELLO]
    assert served(blocks, Instructions("New"))["system"] == [text("SDK"), text("New", **CACHED)]


@every_api
def test_no_change_means_the_very_bytes(api):
    request = read(api, **after_call(api, "lookup", "order"), tools=[tool(api, "lookup", "order")], stop="x")

    for changes in (Changes(), Changes(settings={"stop_sequences": ["x"]}, model_name="m")):
        rewritten = request.rewrite(None, changes, moved=True, ask_usage=True)
        assert (rewritten.body, rewritten.beta, rewritten.edits_reply) == (request.body, "", False)


@every_api
def test_a_renamed_tool_is_renamed_everywhere_and_built_in_tools_stay(api):
    def body(name, argument, *others, **fields):
        built_in = {"type": "web_search_20250305", "name": "web_search"}
        tools = [built_in, tool(api, name, argument, strict=True, **fields), *others]
        return {
            "model": "m",
            **after_call(api, name, argument),
            "tools": tools,
            "tool_choice": forcing(api, name),
        }

    request = read(api, **body("lookup", "order", tool(api, "refund")))
    renames = (ToolRename("lookup", "find", {"order": "id"}),)
    pinned = Instructions("", [tool("chat", "find", "id", description="Finds.")], renames=renames)

    assert served(request, pinned) == body("find", "id", description="Finds.")


def test_strict_mode_is_given_up_for_a_schema_that_it_would_refuse():
    request = read("responses", input="Hi", tools=[tool("responses", "lookup", "a", strict=True)])
    pinned = {
        "type": "function",
        "function": {"name": "lookup", "parameters": schema("a", "b", required=["a"])},
    }

    assert served(request, Instructions("", [pinned]))["tools"][0]["strict"] is False


@every_api
def test_a_removed_tool_is_no_longer_forced(api):
    tools = [tool(api, "refund"), tool(api, "lookup", "order") | CACHED]
    request = read(api, **after_call(api, "lookup", "order"), tools=tools, tool_choice=forcing(api, "lookup"))

    body = served(request, Instructions("", [tool("chat", "refund")]))

    assert body["tools"] == [tool(api, "refund") | CACHED]
    assert body["tool_choice"] == ({"type": "auto"} if api == "anthropic" else "auto")


def test_a_removed_tool_is_no_longer_allowed_or_referred_to():
    allowed = {
        "type": "allowed_tools",
        "mode": "auto",
        "tools": [forcing("responses", name) for name in "ab"],
    }
    references = [{"type": "tool_reference", "tool_name": name} for name in "ab"]
    search = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": references}]}
    only_a = Instructions("", [tool("chat", "a")])

    responses = read("responses", tools=[tool("responses", name) for name in "ab"], tool_choice=allowed)
    anthropic = read("anthropic", tools=[tool("anthropic", name) for name in "ab"], messages=[search])

    assert served(responses, only_a)["tool_choice"]["tools"] == allowed["tools"][:1]
    assert served(anthropic, only_a)["messages"][0]["content"][0]["content"] == references[:1]


@every_api
def test_taking_every_tool_away_leaves_a_request_that_the_api_takes(api):
    history = after_call(api, "lookup", "order")
    tools = [tool(api, "refund"), tool(api, "lookup", "order")]

    body = served(read(api, **history, tools=tools, tool_choice="required"), Instructions("", no_tools=True))

    kept = {"tools": tools[1:], "tool_choice": {"type": "none"}} if api == "anthropic" else {}
    assert body == {"model": "m", **history, **kept}


@pytest.mark.parametrize(
    ("api", "own", "pinned", "expected"),
    [
        ("chat", {"max_tokens": 9}, {"max_tokens": 5}, {"max_tokens": 5}),
        ("chat", {"max_completion_tokens": 9}, {"max_tokens": 5}, {"max_completion_tokens": 5}),
        ("chat", {"max_tokens": 9}, {"max_completion_tokens": 9}, {"max_completion_tokens": 9}),
        ("chat", {"temperature": 1, "user": "u"}, {"temperature": None, "stream": True}, {"user": "u"}),
        ("responses", {"max_output_tokens": 9}, {"max_tokens": 5}, {"max_output_tokens": 5}),
        (
            "responses",
            {
                "reasoning": {"summary": "auto"},
                "text": {"verbosity": "low", "format": {"type": "json_object"}},
            },
            {"reasoning_effort": "high", "verbosity": None},
            {"reasoning": {"summary": "auto", "effort": "high"}, "text": {"format": {"type": "json_object"}}},
        ),
        (
            "anthropic",
            {"max_tokens": 9},
            {"max_tokens": None, "stop": "x"},
            {"max_tokens": 9, "stop_sequences": ["x"]},
        ),
        (
            "anthropic",
            {"tool_choice": {"type": "any"}},
            {"parallel_tool_calls": False},
            {"tool_choice": {"type": "any", "disable_parallel_tool_use": True}},
        ),
    ],
)
def test_settings_are_spelled_as_the_api_spells_them(api, own, pinned, expected):
    request = read(api, messages=[], **own)
    changes = changes_for(
        AppAgent("desk", True, request.instructions()), Instructions("", [], pinned | {"name": "n"})
    )

    assert json.loads(request.rewrite(None, changes).body) == {"model": "n", "messages": [], **expected}


THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}


def test_a_moved_session_lets_the_api_drop_thinking_that_no_longer_fits_even_after_a_rollback():
    messages = [HELLO, {"role": "assistant", "content": [THOUGHT, text("Hi")]}, HELLO]
    request = read("anthropic", messages=messages, thinking={"type": "adaptive"})

    rewritten = request.rewrite(None, Changes(), moved=True)

    binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    assert json.loads(rewritten.body) == json.loads(request.body) | {
        "thinking": {"type": "adaptive", **binding}
    }
    assert rewritten.beta == "thinking-binding-controls-2026-08-01"
    assert request.rewrite(None, Changes()).body == request.body


def test_without_a_thinking_setting_the_thinking_of_earlier_turns_is_left_out():
    this_turn = after_call("anthropic", "lookup", "order")["messages"]
    this_turn[1]["content"].insert(0, THOUGHT)
    request = read(
        "anthropic", messages=[HELLO, {"role": "assistant", "content": [THOUGHT, text("Hi")]}, *this_turn]
    )

    body = json.loads(request.rewrite(None, Changes(), moved=True).body)

    assert body == {
        "model": "m",
        "messages": [HELLO, {"role": "assistant", "content": [text("Hi")]}, *this_turn],
    }


def test_usage_is_asked_for_only_where_the_app_did_not():
    silent = read("chat", messages=[], stream=True).rewrite(None, Changes(), ask_usage=True)
    asking = read("chat", messages=[], stream=True, stream_options={"include_usage": True})

    assert (json.loads(silent.body)["stream_options"], silent.edits_reply) == ({"include_usage": True}, True)
    assert not asking.rewrite(None, Changes(), ask_usage=True).edits_reply


@pytest.mark.parametrize(
    ("api", "name"),
    [
        ("anthropic", "anthropic/thinking-tool"),
        ("anthropic", "anthropic/redacted-thinking"),
        ("chat", "openai-chat/gemini-compat"),
        ("responses", "openai-responses/reasoning-tool"),
    ],
)
def test_recorded_exchanges_of_the_real_apis_are_read(api, name, data):
    exchange = json.loads((data / "formats" / f"{name}.exchange.json").read_bytes())
    request = read_request(api, json.dumps(exchange["request"]).encode())
    following = request.rewrite(None, Changes()).follow("application/json")
    following.feed(json.dumps(exchange["response"]).encode())

    reply = following.result()

    assert (reply.ending, reply.tokens > 0) == ("whole", True)
    assert not any("unread" in message.raw for message in request.history)
