"""In shadow mode, raw sockets on both sides of a gateway see what they would see without it."""

import gzip
import json
import random
import socket
import threading
from http.client import HTTPResponse
from socketserver import StreamRequestHandler, ThreadingTCPServer

import brotli
import pytest

from migrator.formats.codecs import decode_messages
from tests.integration.gateway.replicas import Replica
from tests.support import desk
from tests.support.streams import APIS, PATHS, Answer, events, whole_body

HOP_BY_HOP = {"host", "connection", "keep-alive", "transfer-encoding"}
REPLY_HEADERS = (
    "Date: Mon, 01 Jan 2001 00:00:00 GMT\r\nServer: edge\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n"
)
ANSWER = Answer("Voilà, 注文 🙂")


class _Handler(StreamRequestHandler):
    def handle(self):
        while line := self.rfile.readline():
            lines = iter(lambda: self.rfile.readline().rstrip(b"\r\n").decode("latin-1"), "")
            headers = end_to_end(one.split(": ", 1) for one in lines)
            self.server.received.append(
                (line, headers, self.rfile.read(int(dict(headers).get("content-length", 0))))
            )
            for piece in self.server.reply:
                self.wfile.write(piece)


@pytest.fixture
def upstream():
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as server:
        server.daemon_threads = True
        server.received = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def end_to_end(headers):
    """Keeps the order of the headers. HTTP gives no meaning to the case of their names."""
    return [(name.lower(), value) for name, value in headers if name.lower() not in HOP_BY_HOP]


def exchange(port, request):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as client:
        client.sendall(request.replace(b"HOST", b"127.0.0.1:%d" % port, 1))
        response = HTTPResponse(client)
        response.begin()
        return response.status, end_to_end(response.getheaders()), response.read()


def request_to(api, session_id, *, stream, prompt=desk.V1):
    """A request with the spacing, escapes and numbers that parsing and writing it again would change."""
    said = [{"role": "user", "content": "Héllo"}]
    body = {
        "chat": {"messages": [{"role": "system", "content": prompt}, *said]},
        "responses": {"instructions": prompt, "input": said},
        "anthropic": {"system": prompt, "messages": said},
    }[api]
    text = json.dumps({"model": "m", "stream": stream, **body}, indent="\t", ensure_ascii=stream)
    payload = (text[:-1] + ', "temperature": 1.00, "seed": 1e2 }\r\n').encode()
    head = (
        f"POST {PATHS[api]}?beta=true&q=a%2Fb+c%20d HTTP/1.1\r\nHost: HOST\r\nAuthorization: Bearer sk-app\r\n"
        f"x-session-id: {session_id}\r\nAnthropic-Beta: one\r\nAnthropic-Beta: two\r\nAccept-Encoding: br, gzip\r\n"
        f"Content-Length: {len(payload)}\r\nContent-Type: application/json\r\n\r\n"
    )
    return head.encode() + payload


def whole(status, body, headers="Content-Type: application/json\r\n"):
    return [
        f"HTTP/1.1 {status}\r\n{REPLY_HEADERS}{headers}Content-Length: {len(body)}\r\n\r\n".encode(),
        body,
    ]


def chunked(stream, headers=""):
    places = [0, *sorted(random.Random(1).sample(range(1, len(stream)), 30)), len(stream), len(stream)]
    pieces = map(stream.__getitem__, map(slice, places, places[1:]))
    head = f"HTTP/1.1 200 OK\r\n{REPLY_HEADERS}{headers}Content-Type: text/event-stream\r\n"
    return [
        f"{head}Transfer-Encoding: chunked\r\n\r\n".encode(),
        *(b"%x\r\n%b\r\n" % (len(p), p) for p in pieces),
    ]


def turns(api):
    stream = b"".join(events(api, ANSWER, usage=False))
    body = json.dumps(whole_body(api, ANSWER), indent=2).encode()
    packed = "Content-Type: application/json\r\nContent-Encoding: br\r\n"
    yield True, chunked(b": ping\r\n\r\n" + stream.replace(b"\n", b"\r\n"))
    yield True, chunked(gzip.compress(stream), "Content-Encoding: gzip\r\n")
    yield False, whole("200 OK", body)
    yield False, whole("200 OK", brotli.compress(body), packed)


def others():
    get = b"GET /v1/models/a%2Fb HTTP/1.1\r\nHost: HOST\r\nx-api-key: sk-app\r\n\r\n"
    not_json = (
        b"POST /v1/messages HTTP/1.1\r\nHost: HOST\r\nx-session-id: s\r\nContent-Length: 2\r\n\r\n\xff{"
    )
    yield get, whole("200 OK", b"{}")
    yield get, whole("307 Temporary Redirect", b"", "Location: /v1/elsewhere\r\n")
    yield not_json, whole("400 Bad Request", b"no")
    yield (
        request_to("chat", "refused", stream=True),
        whole("429 Too Many Requests", b"{}", "Retry-After: 1\r\n"),
    )
    yield request_to("chat", "", stream=True), chunked(b"".join(events("chat", ANSWER)))


def test_both_sides_get_the_same_bytes_though_the_sessions_are_pinned_to_another_prompt(project, upstream):
    project.load(desk.fleet(12))
    project.run()
    assert project.prompts() == {desk.V2}
    direct = upstream.server_address[1]
    gateway = Replica(project, f"http://127.0.0.1:{direct}", "--shadow")
    kinds = [(api, *turn) for api in APIS for turn in turns(api)]
    cases = [
        (request_to(api, f"s-{n:03}", stream=stream), reply) for n, (api, stream, reply) in enumerate(kinds)
    ]

    for request, upstream.reply in [*cases, *others()]:
        assert exchange(gateway.port, request) == exchange(direct, request)
        through, without = upstream.received
        assert through == without
        upstream.received.clear()

    gateway.stop()
    transcripts = project.transcripts()
    last_replies = [decode_messages(transcripts[f"s-{n:03}"])[-1].text for n in range(len(cases))]
    assert last_replies == [ANSWER.text] * len(cases)
