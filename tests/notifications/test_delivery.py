"""Tests the delivery of events to webhooks and to an OpenTelemetry collector."""

import base64
import hmac
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import desk
from tests.support.model_server import Http, completion
from tests.support.planted import assert_no_secret
from tests.support.project import eventually


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        status = self.server.answer()
        self.server.seen.append((self.path, self.headers, body, status))
        self.send_response(status)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.seen, server.answer, server.url = [], lambda: 200, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def taken(receiver, path):
    return [(headers, body) for at, headers, body, status in receiver.seen if at == path and status == 200]


@pytest.mark.slow
def test_holds_tickets_completion_and_rollback_arrive_signed_retried_and_in_order(
    private, receiver, monkeypatch
):
    monkeypatch.setenv("SIGNING", "whsec_" + base64.b64encode(b"key").decode())
    monkeypatch.setenv("SLACK", f"{receiver.url}/slack")
    plain = f'[webhooks.plain]\nurl = "{receiver.url}/plain"\nsecret_env = "SIGNING"'
    private.configure(agent=f'{plain}\n[webhooks.chat]\nurl_env = "SLACK"\nformat = "slack"')
    statuses = iter([503, 429])
    receiver.answer = lambda: next(statuses, 200)

    private.run(["approve", {"migrate": "100%"}], code=4)
    private.ok("approve", "last")
    private.resume(code=4)
    private.ok("review", "last", "--kind", "flagged", "--accept")
    private.resume()
    private.ok("rollback", "last")

    eventually(lambda: all("rolled" in str(taken(receiver, path)) for path in ("/plain", "/slack")))
    assert [json.loads(body)["type"] for _, body in taken(receiver, "/plain")] == [
        "hold",
        "ticket",
        "completed",
        "rolled_back",
    ]
    for headers, body in taken(receiver, "/plain"):
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        assert (
            headers["webhook-signature"]
            == "v1," + base64.b64encode(hmac.digest(b"key", signed, "sha256")).decode()
        )
    assert "run r-0001 on default: hold" in json.loads(taken(receiver, "/slack")[0][1])["text"]
    assert_no_secret(str([body for _, _, body, _ in receiver.seen]))


def test_a_receiver_that_hangs_delays_neither_a_run_nor_a_rollback(project, receiver):
    release = threading.Event()
    receiver.answer = lambda: release.wait(120) and 200
    project.configure(agent=f'[webhooks.w]\nurl = "{receiver.url}/w"\n[otel]\nendpoint = "{receiver.url}"')
    project.load(desk.fleet(2))

    assert project.spawn("run", project.runbook(), "--yes", "--foreground").wait() == 0
    assert project.spawn("rollback", "last").wait() == 0
    assert (receiver.seen, project.prompts()) == ([], {desk.V1})

    release.set()
    eventually(lambda: any(b"rolled_back" in body for _, body in taken(receiver, "/w")))


def test_a_proxy_that_cannot_be_used_is_named_and_the_notice_waits(project, receiver, monkeypatch):
    project.load(desk.fleet(1))
    project.run()
    project.configure(agent=f'[webhooks.w]\nurl = "{receiver.url}/w"')
    monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:1")
    project.ok("rollback", "last")

    done = project.cli("notify")

    assert (done.code, "ALL_PROXY cannot be used" in done.out) == (5, True)


@pytest.mark.slow
def test_what_could_not_be_sent_waits_and_the_past_is_not_sent(project, receiver):
    project.load(desk.fleet(1))
    project.run()
    project.configure(agent=f'[webhooks.w]\nurl = "{receiver.url}/w"')
    receiver.answer = lambda: 500
    project.ok("rollback", "last")
    eventually(
        lambda: "answered 500" in "".join(path.read_text() for path in project.folder.rglob("migrator.log"))
    )

    receiver.answer = lambda: 200
    assert [project.ok("notify") for _ in range(2)] == [{"webhooks.w": 1}, {"webhooks.w": 0}]


@pytest.mark.integration
def test_a_collector_gets_each_call_and_event_as_a_span(private, receiver):
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    response_id = "chatcmpl-B9MBs8CjcvOU2jLn4n570S5qMJKcT"
    answer = private.agent.behaviour
    private.agent.behaviour = lambda asked: Http(200, completion(answer(asked)).body | {"id": response_id})
    private.configure(agent=f'[otel]\nendpoint = "{receiver.url}"')
    private.run(code=4)
    private.ok("notify")

    requests = [ExportTraceServiceRequest.FromString(body) for _, body in taken(receiver, "/v1/traces")]
    spans = {
        span.span_id: span for one in requests for span in one.resource_spans[0].scope_spans[0].spans
    }.values()
    calls = [{pair.key: pair.value for pair in span.attributes} for span in spans if span.name == "chat m"]
    assert len(calls) == len(private.agent.requests)
    assert calls[0]["gen_ai.usage.input_tokens"].int_value == 100
    assert {call["gen_ai.response.id"].string_value for call in calls} == {response_id}
    assert {"started", "snapshot", "held"} <= {span.name for span in spans}
    assert_no_secret(str([pair.value.string_value for span in spans for pair in span.attributes]))
