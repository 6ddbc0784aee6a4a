"""A model on loopback for all three APIs. It streams, varies its wording, and holds requests to the vendors' rules."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from zlib import crc32

from migrator.formats.codecs import decode_messages
from tests.integration.team.vendor import Sent, broken_openai_rule, decide
from tests.support.model_server import broken_rule
from tests.support.streams import PATHS, Answer, events, whole_body

_ANTHROPIC_FIELDS = {
    "model",
    "max_tokens",
    "system",
    "messages",
    "tools",
    "tool_choice",
    "thinking",
    "stream",
}
_BINDING_BETA = "thinking-binding-controls-2026-08-01"


@dataclass
class Stall:
    """Keeps back a reply, or the rest of it, until it is released."""

    mid_stream: bool
    begun: threading.Event = field(default_factory=threading.Event)
    released: threading.Event = field(default_factory=threading.Event)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        api = next(api for api, path in PATHS.items() if self.path.startswith(path))
        sent, rule = self.server.read(api, body, self.headers)
        if rule:
            self.server.refused.append(rule)
            self._send_json(400, {"error": {"type": "invalid_request_error", "message": rule}})
            return
        self.server.requests.append(sent)
        answer = self.server.answer(api, sent)
        if not body.get("stream"):
            self._send_json(200, whole_body(api, answer))
            return
        usage = body.get("stream_options", {}).get("include_usage", False)
        self._send_stream(events(api, answer, usage), self.server.take_stall(sent))

    def _send_json(self, status, body):
        payload = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def _send_stream(self, stream, stall):
        for number, event in enumerate([*stream, b""]):
            if stall and number == (3 if stall.mid_stream else 0):
                stall.begun.set()
                stall.released.wait()
            if number == 0:
                self.send_response(200)
                self.send_header("content-type", "text/event-stream")
                self.send_header("transfer-encoding", "chunked")
                self.end_headers()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))

    def handle(self):
        with suppress(ConnectionError):  # tests kill the gateway
            super().handle()

    def log_message(self, *_):
        pass


class ThreeApiModel(ThreadingHTTPServer):
    """`requests` has those that it accepted, Anthropic's in the chat shape. `refused` has each rule that was broken."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.refused = []
        self._stalls = {}
        self._numbers = count()
        self._kept_histories = {None: []}
        self._kept_items = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def stall(self, said, *, mid_stream):
        """Keeps back the first reply to a user's message."""
        self._stalls[said] = Stall(mid_stream)
        return self._stalls[said]

    def take_stall(self, sent):
        return self._stalls.pop(sent.said, None)

    def read(self, api, body, headers):
        """Returns the request, and the rule that it breaks, if any."""
        if api == "anthropic":
            sent = _as_chat(body)
            return sent, _broken_anthropic_rule(body, headers) or broken_rule(sent.body)
        if api == "responses":
            earlier = self._kept_histories[body.pop("previous_response_id", None)]
            given = body["input"]
            kept = [
                self._kept_items[one["id"]] if one.get("type") == "item_reference" else one for one in given
            ]
            body["input"] = earlier + kept
        return Sent(body), broken_openai_rule(body)

    def answer(self, api, sent):
        number = next(self._numbers)
        answer = Answer(id=f"resp_{number}", piece=2 + number % 5)
        match decide(sent):
            case name, arguments:
                answer.calls = [(f"call_{number}", name, arguments)]
            case text:
                answer.text = text
        if sent.body.get("thinking"):
            answer.signature = sent.body["signature"]
        if api == "responses":
            output = whole_body(api, answer)["output"]
            self._kept_histories[answer.id] = sent.items + output
            self._kept_items |= {item["id"]: item for item in output}
        return answer


def _signature(body):
    return str(crc32(json.dumps([body.get("system"), body.get("tools")]).encode()))


def _as_chat(body):
    messages = decode_messages([{"role": "system", "content": body.get("system")}, *body["messages"]])
    functions = ({"name": tool["name"], "parameters": tool["input_schema"]} for tool in body.get("tools", ()))
    tools = [{"type": "function", "function": function} for function in functions]
    return Sent(
        body | {"messages": [one.raw for one in messages], "tools": tools, "signature": _signature(body)}
    )


def _broken_anthropic_rule(body, headers):
    if unknown := body.keys() - _ANTHROPIC_FIELDS:
        return f"{min(unknown)}: Extra inputs are not permitted"
    if "max_tokens" not in body or "anthropic-version" not in headers:
        return "max_tokens and anthropic-version are required"
    binding = body.get("thinking", {}).get("block_binding")
    if binding and _BINDING_BETA not in headers.get("anthropic-beta", ""):
        return "thinking.block_binding: Extra inputs are not permitted"
    contents = (message["content"] for message in body["messages"] if isinstance(message["content"], list))
    signatures = {
        block["signature"] for blocks in contents for block in blocks if block["type"] == "thinking"
    }
    if signatures - {_signature(body)} and binding != {"prefix_mismatch_behavior": "drop_block"}:
        return "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
    return None
