"""Tests what the gateway passes between a client and the upstream, and where it may send a request."""

import gzip
import json
import threading

import httpx
import pytest

from migrator.core.errors import InputError
from migrator.gateway.upstream import Upstream
from tests.support import desk, streams
from tests.support.gateway import (
    RESET,
    ChatApp,
    Later,
    Raw,
    chat_body,
    counts,
    post,
    raw_exchange,
    session,
    stream,
    transcript,
    turns,
)
from tests.support.project import eventually
from tests.support.streams import Answer

HELLO = [desk.user("Hello.")]
EVENTS = streams.events("chat", Answer("A whole reply."))


def request(line, *headers, body=b""):
    length = [b"content-length: %d" % len(body)] if body else []
    return b"\r\n".join(
        [line + b" HTTP/1.1", b"host: elsewhere.invalid", b"connection: close", *length, *headers, b"", body]
    )


@pytest.mark.parametrize(
    ("base", "path", "sent"),
    [
        ("http://h:1", "/v1/messages", "http://h:1/v1/messages"),
        ("http://h:1/", "/chat/completions", "http://h:1/chat/completions"),
        ("http://h:1/v1", "/v1/chat/completions", "http://h:1/v1/chat/completions"),
        (" http://h:1/v1/ ", "/chat/completions", "http://h:1/v1/chat/completions"),
        ("https://h/openai/v1", "/v1/responses", "https://h/openai/v1/responses"),
        ("https://h/openai/v1", "/openai/v1/responses", "https://h/openai/v1/responses"),
        ("https://h/anthropic", "/v1/messages", "https://h/anthropic/v1/messages"),
        ("https://h/v1/team/anthropic", "/v1/messages", "https://h/v1/team/anthropic/v1/messages"),
        ("https://h/api/v4", "/v1/chat/completions", "https://h/api/v4/chat/completions"),
        ("http://[::1]:1/v1", "/v1/models/a%2Fb", "http://[::1]:1/v1/models/a%2Fb"),
        ("http://h", "//other.invalid/x", "http://h//other.invalid/x"),
    ],
)
def test_the_upstream_is_a_base_url_as_an_sdk_takes_it(base, path, sent):
    assert str(Upstream(base).url_for(path, "")) == sent


@pytest.mark.parametrize(
    "base", ["", "h:1", "ftp://h", "http://", "http://h:x", "http://u:hunter2@h", "http://h?key=hunter2"]
)
def test_a_bad_upstream_is_refused_and_not_quoted(base):
    with pytest.raises(InputError, match="--upstream") as refused:
        Upstream(base)
    assert "hunter2" not in str(refused.value)


def test_no_request_leaves_the_upstreams_base_path(adopted, upstream, start):
    gateway = start(f"{upstream.url}/openai/v1")
    for path in (b"/../x", b"/v1/%2e%2E/x", b"/v1/..%2fx", b"/%252e%252e/x", b"/a\\..\\x", b"/..;/x", b"*"):
        assert raw_exchange(gateway.port, request(b"GET " + path)).startswith(b"HTTP/1.1 400"), path
    assert raw_exchange(gateway.port, request(b"CONNECT elsewhere.invalid:443")).startswith(b"HTTP/1.1 400")
    assert upstream.received == []

    for target in (
        b"http://elsewhere.invalid/models?a=%2F",
        b"//elsewhere.invalid/models",
        b"/@elsewhere.invalid",
    ):
        raw_exchange(gateway.port, request(b"GET " + target))
    assert [one.path.removeprefix("/openai/v1") for one in upstream.received] == [
        "/models?a=%2F",
        "//elsewhere.invalid/models",
        "/@elsewhere.invalid",
    ]
    assert {dict(one.headers)["host"] for one in upstream.received} == {upstream.url.removeprefix("http://")}


def test_a_redirect_and_a_cookie_are_the_clients_to_follow(project, upstream, gateway):
    upstream.will(Raw([], 307, {"location": f"{upstream.url}/moved", "set-cookie": "user=a"}))
    response = ChatApp(gateway).say("Hello.")
    assert (response.status_code, response.headers["set-cookie"]) == (307, "user=a")
    assert session(project) is None
    raw_exchange(gateway.port, request(b"GET /v1/models"))
    assert [[name for name, _ in one.headers] for one in upstream.received[1:]] == [["host"]]


@pytest.mark.parametrize(
    ("shadow", "prompt", "session_id"),
    [
        (True, desk.V1, b"s-000"),
        (False, desk.V2, b"s-000"),
        (False, "Other.", b"s-000"),
        (False, desk.V1, b""),
    ],
    ids=["shadow", "own instructions", "unknown prompt", "no session"],
)
def test_what_is_not_changed_is_the_same_byte_for_byte(
    project, adopted, upstream, start, shadow, prompt, session_id
):
    project.run()
    gateway = start(shadow=shadow)
    body = json.dumps(
        chat_body([desk.user("Héllo.")], prompt, stream=True), indent=3, ensure_ascii=False
    ).encode()
    headers = [b"authorization: Bearer k", b"accept-encoding: gzip, br", b"x-twice: 1", b"x-twice: 2"]
    headers += [b"x-session-id: " + session_id, b"x-session-attributes: city=Z\xc3\xbcrich"]
    packed = gzip.compress(b"".join(EVENTS))
    reply_headers = {
        "content-type": "text/event-stream",
        "content-encoding": "gzip",
        "date": "then",
        "x-id": "7",
    }
    reply_headers["content-length"] = str(len(packed))
    answers = []
    for port in (upstream.server_port, gateway.port):
        upstream.will(Raw([packed[:50], packed[50:]], 200, reply_headers))
        answer = raw_exchange(port, request(b"POST /v1/chat/completions?a=%7e+b", *headers, body=body))
        answers.append(answer.replace(b"connection: close\r\n", b""))

    direct, relayed = [
        (one.path, one.raw, [pair for pair in one.headers if pair[0] not in ("host", "connection")])
        for one in upstream.received
    ]
    assert (relayed, answers[1]) == (direct, answers[0])
    assert ("A whole reply." in transcript(project, "s-000")) == (prompt != "Other." and bool(session_id))


def test_headers_for_one_connection_are_not_passed_on(upstream, gateway):
    raw_exchange(
        gateway.port, request(b"GET /v1/models", b"connection: x-mine", b"x-mine: 1", b"te: trailers")
    )
    assert [name for name, _ in upstream.received[0].headers] == ["host"]


def test_a_body_over_the_limit_is_refused(adopted, upstream, start):
    gateway = start(max_body=100)
    stated = request(b"POST /v1/chat/completions", b"content-length: 999999999999")
    chunked = (
        request(b"POST /v1/files", b"transfer-encoding: chunked") + b"65\r\n" + b"x" * 101 + b"\r\n0\r\n\r\n"
    )
    for sent in (stated, chunked):
        assert b"larger than 100 bytes" in raw_exchange(gateway.port, sent)
    assert upstream.received == []
    assert raw_exchange(gateway.port, request(b"POST /v1/files", body=b"x" * 100)).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize("fault", ["read_request", "ModelRequest.rewrite"])
def test_a_fault_of_the_gateways_own_passes_the_request_unchanged(
    project, upstream, gateway, monkeypatch, fault
):
    project.run()
    monkeypatch.setattr(f"migrator.gateway.wire.{fault}", lambda *_, **__: 1 / 0)
    assert ChatApp(gateway, "s-000").say("Hello.").is_success
    assert (upstream.prompts, session(project, "s-000")["activity"]) == ([desk.V1], "idle")
    eventually(lambda: counts(project) == {"fault": 1})
    assert "Please report it" in project.cli("doctor").out


def test_a_body_that_is_no_request_passes_unchanged(project, upstream, gateway):
    bodies = [b"{", b"[]", b'{"messages": 3}', b"\xff\xfe", b"[" * 100_000]
    for body in bodies:
        answer = raw_exchange(
            gateway.port, request(b"POST /v1/chat/completions", b"x-session-id: s", body=body)
        )
        assert answer.startswith(b"HTTP/1.1 200")
    assert [one.raw for one in upstream.received] == bodies
    eventually(lambda: sum(counts(project).values()) == len(bodies))
    assert "fault" not in counts(project)


# Replies that do not end


HALF = b"".join(EVENTS[:3])


@pytest.mark.parametrize(
    "broken",
    [
        Raw([HALF, RESET]),
        Raw([HALF]),
        Raw([HALF], headers={"content-type": "text/event-stream", "content-length": str(len(HALF))}),
        Raw([HALF, b'data: {"error": {"message": "Overloaded."}}\n\n']),
        Raw([HALF, threading.Event()]),
    ],
    ids=["reset", "ended early", "ended early at its length", "error event", "silent"],
)
def test_a_reply_that_breaks_off_aborts_the_connection_and_is_not_stored(
    project, adopted, upstream, start, broken
):
    gateway = start(timeout=2)
    upstream.will(broken)
    with pytest.raises(httpx.RemoteProtocolError), stream(gateway, chat_body(HELLO)) as response:
        response.read()
    assert not transcript(project)

    ChatApp(gateway).say("Hello.")
    assert (transcript(project), turns(project)) == (["Hello.", "Reply 2."], ["served"])


def test_half_a_reply_that_the_app_keeps_is_marked_as_cut_off(project, upstream, gateway):
    upstream.will(Raw([HALF, RESET]))
    with pytest.raises(httpx.RemoteProtocolError), stream(gateway, chat_body(HELLO)) as response:
        response.read()
    ChatApp(gateway, history=[*HELLO, desk.agent("A whol")]).say("Go on.")
    assert project.ok("show", "s")["messages"][1] == desk.agent("A whol") | {"finish_reason": "length"}
    assert turns(project) == ["failed", "served"]


def test_the_gateway_stops_reading_when_the_client_leaves(project, adopted, upstream, start):
    def endless():
        while True:
            yield EVENTS[1]
            threading.Event().wait(0.01)

    upstream.will(Raw(endless()))
    with stream(start(lease=0.1), chat_body(HELLO)) as response:
        next(response.iter_raw())
    assert upstream.was_left.wait(90)
    eventually(lambda: turns(project) == ["failed"])
    assert transcript(project) == ["Hello."]


def test_an_upstream_that_does_not_answer_fails_a_turn_only_for_a_key_that_it_has_accepted(
    project, adopted, upstream, start
):
    gateway = start(timeout=2, lease=0.1)
    upstream.will(RESET)
    assert post(gateway, chat_body(HELLO), "unproven").status_code == 502
    app = ChatApp(gateway)
    app.say("One.")
    silent = upstream.will(Later())
    assert app.say("Two.").status_code == 504
    silent.go.set()
    eventually(lambda: turns(project) == ["served", "failed"])
    assert session(project, "unproven") is None
