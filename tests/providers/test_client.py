"""Tests the model client against a server that misbehaves."""

import asyncio
import gzip
import socket
import time

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from migrator.config.model_config import ModelConfig
from migrator.core.errors import OutageError, RejectedError
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.models import Request
from migrator.providers.client import ModelClient
from migrator.providers.errors import retry_after
from migrator.providers.rate_limit import Pace, Quota
from tests.support.model_server import Http, completion

HI = b'{"choices": [{"message": {"content": "Hi."}}]}'


async def ask(url, key=None, **settings):
    model = ModelClient("agent", ModelConfig(base_url=url, model="m", **settings), key)
    try:
        return await model.complete(Request(Instructions("Be brief."), (Message.of("user", "Hello."),)))
    finally:
        await model.close()


def in_turn(*answers):
    remaining = iter(answers)
    return lambda asked: next(remaining)


async def test_transient_failures_are_retried(serve):
    server = serve(in_turn(Http(529, {"error": {"type": "overloaded_error"}}), Http(200, "<html>"), "Hi."))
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
        (Http(429, {"error": {"code": "project_spend_limit_exceeded"}}), OutageError),
        (Http(429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}), OutageError),
        (Http(429, [{"error": {"details": [{"quotaId": "RequestsPerDayPerProject"}]}}]), OutageError),
        (Http(429, "", {"retry-after": "3600"}), OutageError),
        (Http(400, {"error": {"message": "You have reached your specified API usage limits."}}), OutageError),
        (Http(402, ""), OutageError),
        (Http(500, "", {"x-should-retry": "false"}), OutageError),
        (Http(400, {"error": {"message": "prompt is too long: 9 tokens > 8"}}), RejectedError),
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


async def test_the_key_is_sent_and_never_repeated(serve):
    server = serve(
        lambda asked: Http(401, {"error": {"message": "Wrong key sk-very-secret", "code": "invalid_api_key"}})
    )
    with pytest.raises(OutageError, match="invalid_api_key") as raised:
        await ask(server.url, "sk-very-secret")
    assert server.requests[0].headers["authorization"] == "Bearer sk-very-secret"
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    ("reason", "finish"), [("stop", "stop"), ("length", "cut_off"), ("content_filter", "refusal")]
)
async def test_finish_reasons(serve, reason, finish):
    assert (await ask(serve(lambda asked: completion("So", reason)).url)).finish == finish


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after-ms": "1500", "retry-after": "9"}, "", 1.5),
        ({"retry-after": "0.25"}, "", 0.25),
        ({"retry-after": "Thu, 01 Jan 1970 00:02:00 GMT"}, "", 20),
        ({}, '[{"error": {"details": [{"retryDelay": "7s"}]}}]', 7),
        ({"retry-after": "nan"}, "", 0),
        ({"retry-after": "soon"}, "", 0),
    ],
)
def test_retry_after_in_each_of_its_forms(headers, body, seconds, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 100)
    assert retry_after(httpx.Response(429, headers=headers, text=body)) == seconds


async def test_a_429_delays_every_call_and_not_only_its_own(serve):
    arrivals = []

    def limited(asked):
        arrivals.append(time.time())
        return Http(429, "", {"retry-after": "0.8"}) if len(arrivals) == 1 else "Hi."

    model = ModelClient("agent", ModelConfig(base_url=serve(limited).url, requests_per_minute=120))
    request = Request(Instructions(""), (Message.of("user", "Hello."),))
    await asyncio.gather(*(model.complete(request) for _ in range(3)))
    await model.close()

    assert len(arrivals) == 4
    assert arrivals[-1] - arrivals[0] >= 0.8 + 2 * 0.5  # a floor, which no slow machine can break


@given(st.lists(st.integers(0, 5000), min_size=1, max_size=200))
def test_no_minute_starts_more_than_its_quota(sizes):
    pace, now, quota, starts = Pace(), 1000.0, Quota(requests=30, tokens=20_000), []
    for tokens in sizes:
        now += pace.wait(now)
        pace = pace.after_start(now, quota, tokens)
        starts.append((now, tokens))
    for began, _ in starts:
        minute = [tokens for at, tokens in starts if began <= at < began + 59.999]
        assert len(minute) <= 30
        assert sum(minute[:-1]) <= 20_000


async def test_cached_tokens_are_counted_and_priced(serve):
    answer = completion("Hi.")
    answer.body["usage"] |= {"total_tokens": 130, "prompt_tokens_details": {"cached_tokens": 80}}
    usage = (
        await ask(serve(lambda asked: answer).url, input_price=10, cached_price=1, output_price=100)
    ).usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (100, 80, 30)
    assert usage.cost == pytest.approx((20 * 10 + 80 + 30 * 100) / 1e6)


async def test_a_request_past_a_stated_window_is_not_sent(serve):
    server = serve(lambda asked: "Truncated in silence.")
    with pytest.raises(RejectedError, match="context window"):
        await ask(server.url, context_tokens=5)
    assert not server.requests


@pytest.mark.parametrize(
    "response",
    [
        b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n"
        % (len(HI), HI),
        b"HTTP/1.0 200 OK\r\n\r\n" + HI,
        b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\nconnection: close\r\n\r\n" + gzip.compress(HI),
    ],
    ids=["chunked", "until closed", "gzip"],
)
async def test_each_framing_of_a_response_after_a_connection_that_was_cut(response):
    answers = iter([b"HTTP/1.1 200 OK\r\ncontent-length: 99\r\n\r\n{", response])

    async def answer(reader, writer):
        await reader.readuntil(b"]}")
        writer.write(next(answers))
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        reply = await ask(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1")
    assert (reply.message.text, reply.attempts) == ("Hi.", 2)
