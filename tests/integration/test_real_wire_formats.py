"""Both wire formats against a real server: a tool call, its result, and a turn after it."""

import pytest

from tests.support.desk import agent, calls, conversation, result, user

SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
TOOL = {
    "type": "function",
    "function": {"name": "lookup_order", "description": "Look up an order.", "parameters": SCHEMA},
}


@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_a_session_with_a_tool_call_replays(project, real_model, api):
    project.configure(agent_url=real_model, agent=f'api = "{api}"')
    said = (
        user("Look up order 4417."),
        calls("lookup_order", order_id="4417"),
        result("shipped"),
        agent("It has shipped."),
    )
    trace = project.traces(
        [conversation("s", *said, user("Thanks!"), agent("You're welcome!"), prompt=None, tools=[TOOL])]
    )
    to = project.write(
        "to.yaml", "prompt: You are the support agent of Acme.\nmodel: {temperature: 0, max_tokens: 200}"
    )

    [report] = project.cli("replay", trace, "--to", to, "--json").json

    assert report["coverage"] == {"turns": 2, "judged": 2}
    first, second = report["turn_comparisons"]
    call = first["tool_call_comparison"]["new_tool_calls"][0]
    assert (call["name"], "4417" in call["arguments"]) == ("lookup_order", True)
    assert second["new_output"] or second["tool_call_comparison"]["new_tool_calls"]
