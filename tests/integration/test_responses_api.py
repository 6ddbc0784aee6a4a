"""Tests the Responses client against the types of OpenAI's own SDK, for both its requests and the replies to them."""

import json
from collections.abc import Iterator

import pytest
from openai.types import responses as sdk
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter

from migrator.config.model_config import ModelConfig
from migrator.core.errors import OutageError, RejectedError
from migrator.core.instructions import Instructions
from migrator.core.models import Request
from migrator.formats.codecs import decode_messages
from migrator.providers.client import ModelClient
from tests.providers.test_attachments import IMAGES, PDFS
from tests.support import desk, vendors
from tests.support.desk import agent, calls, result, user
from tests.support.model_server import Asked, Http

PARAMS = TypeAdapter(ResponseCreateParamsNonStreaming)
USAGE = {
    "input_tokens": 100,
    "input_tokens_details": {"cached_tokens": 80, "cache_write_tokens": 0},
    "output_tokens": 30,
    "output_tokens_details": {"reasoning_tokens": 20},
    "total_tokens": 130,
}


def in_full(value):
    """Pydantic checks the items of an iterable only as they are read."""
    if isinstance(value, dict):
        return {key: in_full(inner) for key, inner in value.items()}
    if isinstance(value, list | Iterator):
        return list(map(in_full, value))
    return value


def sdk_rules(body):
    try:
        valid = in_full(PARAMS.validate_python(body))
    except ValueError as error:
        return str(error)
    if valid != body:
        return "It has a field that the SDK's types do not."
    return vendors.responses(body)


def response(*output, status="completed", **fields):
    built = sdk.Response(
        id="resp_1",
        object="response",
        created_at=0,
        model="m-1",
        output=list(output),
        status=status,
        usage=USAGE,
        parallel_tool_calls=True,
        tool_choice="auto",
        tools=[],
        **fields,
    )
    return Http(200, built.model_dump(mode="json", by_alias=True))


def message(part, **fields):
    if isinstance(part, str):
        part = sdk.ResponseOutputText(type="output_text", text=part, annotations=[])
    return sdk.ResponseOutputMessage(
        type="message", id="msg_1", role="assistant", status="completed", content=[part], **fields
    )


def reasoning(number):
    return sdk.ResponseReasoningItem(
        type="reasoning", id=f"rs_{number}", summary=[], encrypted_content="sealed"
    )


def call(name, number, **arguments):
    return sdk.ResponseFunctionToolCall(
        type="function_call",
        id=f"fc_{number}",
        call_id=f"call_{number}",
        name=name,
        arguments=json.dumps(arguments),
    )


async def ask(server, *messages, instructions=None):
    model = ModelClient("agent", ModelConfig(api="responses", base_url=server.url, model="m"))
    history = tuple(decode_messages(messages or [user("Hello.")]))
    try:
        return await model.complete(Request(instructions or Instructions("Be brief."), history))
    finally:
        await model.close()


@pytest.mark.parametrize(
    "wrong", [{"colour": 1}, {"input": [{"role": "user", "content": [{"type": "text"}]}]}]
)
def test_the_sdks_types_catch_a_wrong_request(wrong):
    assert sdk_rules({"model": "m", "input": [user("Hi.")]}) is None
    assert sdk_rules({"model": "m", "input": [user("Hi.")], **wrong})


def test_a_replay_carries_reasoning_within_its_turn_and_no_further(project, serve):
    def books(asked):
        last = asked.body["input"][-1]
        if last.get("type") == "function_call_output":
            return response(reasoning(3), message("It is booked."))
        if last["content"].startswith("Book"):
            return response(reasoning(2), call("book_bike", 1, bike=1))
        return response(reasoning(1), message("Bike 1 costs $12 a day.", phase="final_answer"))

    server = serve(books, sdk_rules)
    project.configure(agent_url=server.url, agent='api = "responses"')
    to = project.write(
        "to.yaml", "prompt: Hire.\nmodel: {max_tokens: 99, reasoning_effort: low, verbosity: low}"
    )

    [report] = project.cli("replay", project.traces([desk.hire(1)]), "--to", to, "--json").json

    assert report["verdict"] == "pass"
    body = server.requests[-1].body
    assert [item.get("id") for item in body["input"]] == [None, None, None, "rs_2", "fc_1", None]
    assert body["input"][1]["phase"] == "final_answer"
    assert (body["instructions"], body["store"]) == ("Hire.", False)
    assert body["include"] == ["reasoning.encrypted_content"]


async def test_a_replys_items_go_back_in_their_order(serve):
    items = reasoning(1), message("Looking.", phase="commentary"), call("a", 1), reasoning(2), call("b", 2)
    server = serve(lambda asked: response(*items), sdk_rules)
    reply = await ask(server)
    await ask(server, user("Hello."), reply.message.raw, result("x", "call_1"), result("y", "call_2"))
    assert [item["id"] for item in server.requests[1].body["input"][1:6]] == [item.id for item in items]


async def test_attachments_notes_and_settings_fit_the_sdks_types(serve):
    server = serve(lambda asked: response(message("Seen.")), sdk_rules)
    settings = {
        "tool_choice": {"type": "function", "function": {"name": "find_bike"}},
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "n", "schema": {"type": "object"}},
        },
    }
    note = {"role": "system", "content": "We shut at noon."}
    history = (
        user(IMAGES + PDFS),
        agent("Yes?"),
        note,
        user("Look."),
        calls("find_bike"),
        result(IMAGES + PDFS),
    )

    reply = await ask(server, *history, instructions=Instructions("", desk.TOOLS, settings))

    assert (reply.message.text, reply.model) == ("Seen.", "m-1")
    assert (reply.usage.input_tokens, reply.usage.cached_tokens, reply.usage.output_tokens) == (100, 80, 30)


@pytest.mark.parametrize(
    ("answer", "finish"),
    [
        (response(message(sdk.ResponseOutputRefusal(type="refusal", refusal="No."))), "refusal"),
        (response(status="incomplete", incomplete_details={"reason": "content_filter"}), "refusal"),
        (
            response(reasoning(1), status="incomplete", incomplete_details={"reason": "max_output_tokens"}),
            "cut_off",
        ),
        (response(message("So"), status="cancelled"), "cut_off"),
        (response(status="queued"), "cut_off"),
    ],
)
async def test_a_response_that_is_not_complete_is_no_answer(serve, answer, finish):
    assert (await ask(serve(lambda asked: answer, sdk_rules))).finish == finish


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("invalid_prompt", RejectedError),
        ("server_error", RejectedError),
        ("rate_limit_exceeded", OutageError),
    ],
)
async def test_a_failed_response(serve, monkeypatch, code, error):
    monkeypatch.setattr("migrator.providers.client._BACKOFF", lambda state: 0)
    answer = response(status="failed", error={"code": code, "message": "No."})
    with pytest.raises(error, match=code):
        await ask(serve(lambda asked: answer, sdk_rules))


def test_the_analyst_is_asked_for_structured_output(project, serve):
    def summarises(asked):
        return response(reasoning(1), message(desk.summary(Asked({"messages": asked.body["input"]}, {}))))

    server = serve(summarises, sdk_rules)
    project.configure(agent=f'[models.analyst]\napi = "responses"\nbase_url = "{server.url}"\nmodel = "a"')
    project.load(desk.fleet(1))

    assert project.ok("snapshot", "take", "s-000")["summary"]["user_intent"] == "What does bike 0 cost?"
    [asked] = server.requests
    assert asked.body["text"]["format"]["strict"]
