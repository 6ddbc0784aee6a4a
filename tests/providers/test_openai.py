"""The OpenAI-compatible client, against a server that misbehaves."""

import socket

import pytest

from migrator.core.config import ModelConfig
from migrator.core.errors import OutageError, RejectedError
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.models import Request
from migrator.providers.openai import OpenAIModel
from tests.support.model_server import Http, completion


async def ask(url, **settings):
    model = OpenAIModel("agent", ModelConfig(base_url=url, model="m", **settings))
    try:
        return await model.complete(Request(Instructions("Be brief."), (Message.of("user", "Hello."),)))
    finally:
        await model.close()


def in_turn(*answers):
    remaining = iter(answers)
    return lambda asked: next(remaining)


async def test_transient_failures_are_retried(serve):
    server = serve(in_turn(Http(429, "", {"retry-after": "0"}), Http(200, "<html>"), "Hi."))
    assert (await ask(server.url)).message.text == "Hi."


async def test_three_attempts_in_all(serve):
    server = serve(lambda asked: Http(500, ""))
    with pytest.raises(OutageError, match="answered 500"):
        await ask(server.url)
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (Http(400, {"error": {"message": "Bad role."}}), RejectedError),
        (Http(500, {"error": {"type": "exceed_context_size_error"}}), RejectedError),
        (Http(401, [{"error": {"message": "No."}}]), OutageError),
        (Http(429, {"error": {"type": "insufficient_quota"}}), OutageError),
    ],
)
async def test_lasting_failures_are_not_retried(serve, answer, error):
    server = serve(lambda asked: answer)
    with pytest.raises(error):
        await ask(server.url)
    assert len(server.requests) == 1


async def test_a_closed_port_is_an_outage():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(OutageError, match="unreachable"):
            await ask(f"http://127.0.0.1:{reserved.getsockname()[1]}/v1")


async def test_the_key_is_sent_and_never_repeated(serve, monkeypatch):
    monkeypatch.setenv("TEST_KEY", "sk-very-secret")
    server = serve(
        lambda asked: Http(401, {"error": {"message": "Wrong key sk-very-secret", "code": "invalid_api_key"}})
    )
    with pytest.raises(OutageError, match="invalid_api_key") as raised:
        await ask(server.url, api_key_env="TEST_KEY")
    assert server.requests[0].headers["authorization"] == "Bearer sk-very-secret"
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("reason", "finish"), [("stop", "stop"), ("length", "cut_off"), ("content_filter", "refusal")]
)
async def test_finish_reasons(serve, reason, finish):
    assert (await ask(serve(lambda asked: completion("So", reason)).url)).finish == finish
