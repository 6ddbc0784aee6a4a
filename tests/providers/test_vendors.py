"""Tests replays against servers that enforce each vendor's rules."""

import json
import re

import pytest

from tests.providers.test_client import ask
from tests.support import desk, vendors
from tests.support.desk import agent, calls, conversation, result, user
from tests.support.model_server import Http, broken_rule
from tests.support.vendors import claude_says

NOTE = {"role": "system", "content": "The shop shuts at noon today."}
NOTED = conversation("s", user("Hello."), agent("Noted."), NOTE, user("See you at two."), agent("Noted."))
THINKING = {"type": "thinking", "thinking": "A greeting.", "signature": "of-the-old-prompt"}
APIS = {
    "openai": (broken_rule, lambda asked: "Noted."),
    "azure": (broken_rule, lambda asked: "Noted."),
    "anthropic": (vendors.anthropic, lambda asked: claude_says("Noted.")),
    "responses": (vendors.responses, lambda asked: vendors.response_of("Noted.")),
}


@pytest.fixture
def replay(project, serve):
    def run(trace, behaviour, rules, settings="", *options, to="v2.md"):
        server = serve(behaviour, rules)
        project.configure(agent_url=server.url.removesuffix("/v1" * ("azure" in settings)), agent=settings)
        trace = project.traces([trace]) if isinstance(trace, dict) else trace
        return project.cli("replay", trace, "--to", to, "--json", *options).json, server.requests

    return run


@pytest.mark.parametrize(
    ("settings", "path", "header"),
    [
        ('api = "openai"', "/v1/chat/completions", ("authorization", "Bearer k")),
        ('api = "azure"', "/openai/deployments/m/chat/completions?api-version=2024-10-21", ("api-key", "k")),
        (
            'api = "azure"\nbearer = true\napi_version = "next"',
            "/openai/deployments/m/chat/completions?api-version=next",
            ("authorization", "Bearer k"),
        ),
        ('api = "responses"', "/v1/responses", ("authorization", "Bearer k")),
        ('api = "anthropic"', "/v1/messages", ("x-api-key", "k")),
        ('api = "anthropic"', "/v1/messages", ("anthropic-version", "2023-06-01")),
    ],
)
def test_each_api_is_asked_in_its_own_way(replay, monkeypatch, settings, path, header):
    monkeypatch.setenv("KEY", "k")
    rules, behaviour = APIS[settings.split('"')[1]]
    [report], requests = replay(NOTED, behaviour, rules, f'{settings}\napi_key_env = "KEY"')
    assert report["verdict"] == "pass"
    assert (requests[0].path, requests[0].headers[header[0]]) == (path, header[1])
    assert not {"temperature", "top_p"} & requests[0].body.keys()


def test_a_late_note_stays_where_it_was(replay):
    [report], requests = replay(NOTED, desk.desk, broken_rule)
    assert requests[-1].messages[3] == NOTE
    assert not report["warnings"]


@pytest.mark.parametrize(
    ("api", "rules"), [("openai", vendors.strict_template), ("anthropic", vendors.anthropic)]
)
def test_a_strict_server_gets_the_note_merged_and_the_report_says_so(replay, api, rules):
    [report], requests = replay(NOTED, APIS[api][1], rules, f'api = "{api}"')
    assert report["verdict"] == "pass"
    assert "merged into a user message" in report["warnings"][0]
    assert NOTE["content"] in json.dumps(requests[-1].messages[-1])
    assert len({json.dumps(request.body) for request in requests}) == len(requests)


def test_a_400_that_stands_is_no_regression_and_is_not_retried(replay):
    [report], requests = replay(NOTED, desk.desk, vendors.strict_template, 'late_system = "keep"')
    assert (report["verdict"], report["regression_inventory"], len(requests)) == ("inconclusive", [], 2)


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_a_broken_history_is_mended_on_the_way_out_only(replay, api):
    awkward = "functions.find_bike:0" + "x" * 60
    trace = conversation(
        "s",
        agent("Welcome."),
        result("of a call that was trimmed away", "gone"),
        user("One."),
        *(calls("find_bike", awkward, bike=1), result("free", awkward)),
        *(calls("find_bike", awkward, bike=2), result("taken", awkward)),
        *(calls("find_bike", "c3", bike=3), result("broken", "")),
        agent("Noted."),
        *(user("Two."), calls("find_bike", "never answered")),
        *(user("Three."), agent("Noted.")),
    )
    rules, behaviour = APIS[api]
    [report], requests = replay(trace, behaviour, rules, f'api = "{api}"', "--history", "recorded")

    assert report["coverage"] == {"turns": 3, "judged": 3}
    sent = json.dumps(requests[2].messages)
    assert sent.index("free") < sent.index("taken") < sent.index("broken")
    assert "trimmed away" not in sent


@pytest.mark.parametrize("case", ["01", "03", "04", "05", "06", "07"])
@pytest.mark.parametrize(
    ("api", "rules"), [("openai", vendors.strict_template), ("anthropic", vendors.anthropic)]
)
def test_the_reported_cases_replay_within_the_rules(replay, data, case, api, rules):
    [trace] = data.glob(f"cases/{case}-*/sessions*.jsonl")
    for history in ("recorded", "replayed"):
        reports, _ = replay(trace, APIS[api][1], rules, f'api = "{api}"', "--history", history)
        assert all(report["coverage"]["judged"] == report["coverage"]["turns"] for report in reports)


def test_thinking_is_sent_only_under_what_it_was_signed_for(replay):
    def thinks(asked):
        thought = {**THINKING, "signature": vendors.signature(asked.body, len(asked.messages))}
        if asked.messages[-1]["content"][0]["type"] == "tool_result":
            return claude_says(thought, "Noted.")
        use = {"type": "tool_use", "id": "t", "name": "find_bike", "input": {}}
        return claude_says(thought, use, "Looking.", stop="tool_use")

    turn = calls("find_bike"), result("free"), agent([THINKING, {"type": "text", "text": "Noted."}])
    trace = conversation("s", user("One."), *turn, user("Two."), *turn)
    for history in ("recorded", "replayed"):
        [report], requests = replay(
            trace, thinks, vendors.anthropic, 'api = "anthropic"', "--history", history
        )
        assert report["coverage"]["judged"] == 2
        assert [block["type"] for block in requests[3].messages[-2]["content"]] == [
            "thinking",
            "tool_use",
            "text",
        ]
        assert requests[3].body["system"][0]["cache_control"]


def test_gemini_gets_its_own_signatures_back_and_a_placeholder_for_the_rest(replay):
    def signs(asked):
        if isinstance(answer := desk.desk(asked), dict):
            answer["tool_calls"][0] |= {"id": "", "extra_content": {"google": {"thought_signature": "mine"}}}
        return answer

    trace = desk.hire(1)
    trace["messages"] += trace["messages"][3:]
    [report], requests = replay(trace, signs, vendors.gemini, "", "--history", "recorded")

    assert report["verdict"] == "pass"
    sent = [
        call["extra_content"] for message in requests[-1].messages for call in message.get("tool_calls", [])
    ]
    assert [one["google"]["thought_signature"] for one in sent] == [
        "skip_thought_signature_validator",
        "mine",
    ]


def test_the_token_limit_takes_the_name_that_the_server_wants(replay, project):
    to = project.write("limited.yaml", "model: {max_tokens: 50}")
    [report], requests = replay(NOTED, desk.desk, vendors.reasoning_model, to=to)
    assert report["verdict"] == "pass"
    assert [request.body.get("max_completion_tokens") for request in requests] == [None, 50, 50]
    assert "it was renamed" in report["warnings"][0]


@pytest.mark.parametrize(
    ("limit", "settings", "verified"),
    [
        ("max_tokens", "", False),
        ("max_completion_tokens", "", True),
        ("max_tokens", 'token_limit = "max_completion_tokens"', True),
    ],
)
def test_a_run_does_not_verify_a_token_limit_that_live_turns_could_not_send(
    project, limit, settings, verified
):
    project.agent.rules = vendors.reasoning_model
    project.configure(agent=settings)
    project.load(desk.fleet(2))
    new = project.write("limited.yaml", f"model: {{{limit}: 50}}")
    run = project.run(new=new, code=0 if verified else 4)
    assert bool(run["counts"].get("verified")) == verified


@pytest.mark.parametrize(
    ("api", "sent"),
    [
        ("openai", {"max_completion_tokens": 50, "reasoning_effort": "low", "tool_choice": "auto"}),
        ("responses", {"max_output_tokens": 50, "reasoning": {"effort": "low"}, "tool_choice": "auto"}),
        (
            "anthropic",
            {"max_tokens": 50, "output_config": {"effort": "low"}, "tool_choice": {"type": "auto"}},
        ),
    ],
)
def test_settings_are_sent_as_the_api_spells_them(replay, project, api, sent):
    settings = "{max_output_tokens: 50, reasoning: {effort: low}, tool_choice: auto, conversation: live}"
    rules, behaviour = APIS[api]
    _, requests = replay(
        NOTED, behaviour, rules, f'api = "{api}"', to=project.write("to.yaml", f"model: {settings}")
    )
    assert requests[0].body.items() >= sent.items()
    assert "conversation" not in requests[0].body


@pytest.mark.parametrize(
    ("api", "given", "path"),
    [
        ("openai", "/v1/?tenant=a%2Fb/", "/v1/chat/completions?tenant=a%2Fb/"),
        ("anthropic", "/v1?beta=true", "/v1/messages?beta=true"),
        ("responses", "/openai/v1?api-version=preview", "/openai/v1/responses?api-version=preview"),
        ("azure", "/openai/v1?api-version=preview", "/openai/v1/chat/completions?api-version=preview"),
        ("azure", "?api-version=new", "/openai/deployments/m/chat/completions?api-version=new"),
        ("azure", "?team=a", "/openai/deployments/m/chat/completions?team=a&api-version=2024-10-21"),
        (
            "azure",
            "/openai/deployments/d/chat/completions?api-version=new",
            "/openai/deployments/d/chat/completions?api-version=new",
        ),
    ],
)
async def test_an_address_keeps_its_query(serve, api, given, path):
    rules, behaviour = APIS[api]
    server = serve(behaviour, rules)
    await ask(server.url.removesuffix("/v1") + given, api=api)
    assert server.requests[0].path == path


def wants_reasoning_back(body):
    replies = [message for message in body["messages"] if message["role"] == "assistant"]
    if not all(reply.get("reasoning_content") for reply in replies):
        return "thinking is on, but reasoning_content is missing in an assistant message"
    return broken_rule(body)


def wants_no_reasoning(body):
    if any("reasoning_content" in message for message in body["messages"]):
        return "property 'reasoning_content' is unsupported"
    return broken_rule(body)


def wants_short_ids(body):
    ids = [call["id"] for message in body["messages"] for call in message.get("tool_calls", [])]
    if not all(re.fullmatch("[A-Za-z0-9]{9}", id_) for id_ in ids):
        return "Tool call IDs should have 9 letters or digits"
    return broken_rule(body)


@pytest.mark.parametrize("rules", [wants_reasoning_back, wants_no_reasoning, wants_short_ids])
def test_a_recorded_history_is_changed_to_suit_a_server_that_says_what_it_wants(replay, rules):
    def thinks(asked):
        answer = desk.desk(asked)
        return answer | {"reasoning_content": "Book it."} if isinstance(answer, dict) else answer

    trace = desk.hire(1)
    trace["messages"] += trace["messages"][3:]
    [report], requests = replay(trace, thinks, rules, "", "--history", "recorded")
    assert report["verdict"] == "pass"
    assert sum(bool(rules(request.body)) for request in requests) == 1


def test_doctor_sends_each_agents_tools_and_settings_and_names_the_api_that_takes_them(project):
    def rules(body):
        if body.get("tools") and body.get("reasoning_effort"):
            return "Function tools with reasoning_effort are not supported for this model."
        return None

    project.agent.rules = rules
    project.write("tools.json", json.dumps(desk.TOOLS))
    refunds = "{prompt: Refund., tools: tools.json, model: {reasoning_effort: low}}"
    project.ok(
        "adopt",
        "--instructions",
        project.write("all.yaml", f"prompt: Triage.\nagents: {{refunds: {refunds}}}"),
    )

    [model] = [check for check in project.ok("doctor", code=2)["checks"] if check["check"] == "agent model"]

    assert [asked.prompt for asked in project.agent.requests] == ["Triage.", "Refund."]
    assert "agent refunds of target default" in model["detail"]
    assert 'Set `api = "responses"`' in model["detail"]


@pytest.mark.parametrize(
    ("api", "answer", "verdict"),
    [
        ("anthropic", claude_says(stop="refusal"), "block"),
        ("anthropic", claude_says("No", stop="max_tokens"), "inconclusive"),
        ("anthropic", claude_says("No", stop="model_context_window_exceeded"), "inconclusive"),
        ("azure", Http(400, {"error": {"code": "content_filter"}}), "block"),
    ],
)
def test_a_refusal_counts_against_the_change_and_a_cut_off_does_not(replay, api, answer, verdict):
    rules, behaviour = APIS[api]
    [report], _ = replay(
        NOTED,
        lambda asked: answer if "Version 2" in json.dumps(asked.body) else behaviour(asked),
        rules,
        f'api = "{api}"',
    )
    assert report["verdict"] == verdict


@pytest.mark.parametrize("takes_schemas", [True, False])
def test_an_anthropic_analyst_is_asked_for_structured_output_first(project, serve, takes_schemas):
    def summarises(asked):
        if "output_config" in asked.body and not takes_schemas:
            return Http(400, {"error": {"message": "output_config: Extra inputs are not permitted"}})
        asked.messages[-1]["content"] = asked.messages[-1]["content"][0]["text"]
        return claude_says(desk.summary(asked))

    server = serve(summarises, vendors.anthropic)
    project.configure(agent=f'[models.analyst]\napi = "anthropic"\nbase_url = "{server.url}"\nmodel = "a"')
    project.load(desk.fleet(1))

    assert project.ok("snapshot", "take", "s-000")["summary"]["user_intent"] == "What does bike 0 cost?"
    assert ["output_config" in asked.body for asked in server.requests] == [True, False][: 2 - takes_schemas]
