"""An OpenAI-compatible server on loopback, which holds requests to the API's rules and logs them."""

import json
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Http:
    """A raw response, for a behaviour to return instead of a message."""

    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


@dataclass
class Asked:
    body: dict
    headers: dict
    path: str = ""

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def whole_prompt(self):
        return self.messages[0]["content"] if self.messages[0]["role"] == "system" else ""

    @property
    def prompt(self):
        """Without the line that ends it in a confirming draw, which a model should take no notice of."""
        return self.whole_prompt.partition("\n\n(Ignore this tag: ")[0]

    @property
    def said(self):
        return [message["content"] for message in self.messages if message["role"] == "user"]

    @property
    def data(self):
        """The JSON document that an analyst is given."""
        return json.loads(self.said[-1])


def completion(message, finish="stop"):
    message = {"content": message} if isinstance(message, str) else message
    choice = {"message": {"role": "assistant", **message}, "finish_reason": finish}
    return Http(
        200, {"model": "test", "choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
    )


def broken_rule(body):
    awaited, seen = [], set()
    for message in body["messages"]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in awaited:
                return "a result has no call"
            awaited.remove(message["tool_call_id"])
        elif awaited:
            return "a call has no result"
        for call in message.get("tool_calls", []):
            if call["id"] in seen or not re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call["id"]):
                return "a call id is repeated or malformed"
            seen.add(call["id"])
            awaited.append(call["id"])
    if any("annotations" in tool or "annotations" in tool["function"] for tool in body.get("tools", [])):
        return "unknown parameter: annotations"
    return "a call has no result" if awaited else None


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        asked = Asked(body, {key.lower(): value for key, value in self.headers.items()}, self.path)
        self.server.requests.append(asked)
        rule = self.server.rules(body)
        answer = Http(400, {"error": {"message": rule}}) if rule else self.server.behaviour(asked)
        answer = answer if isinstance(answer, Http) else completion(answer)
        payload = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
        self.send_response(answer.status)
        for name, value in {"content-length": len(payload), **answer.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(payload)

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # tests kill their clients mid-request
            super().handle()

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    """`behaviour` maps an Asked to text, a message or an Http."""

    request_queue_size = 512

    def __init__(self, behaviour, rules=broken_rule):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behaviour = behaviour
        self.rules = rules
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def repeating(conversations):
    """A behaviour that answers each request as the recording with the same user messages did."""
    replies = {}
    for conversation in conversations:
        messages = conversation["messages"]
        for position, message in enumerate(messages):
            if message["role"] == "assistant":
                replies.setdefault(_so_far(messages[:position]), message)
    return lambda asked: replies[_so_far(asked.messages)]


def _so_far(messages):
    last_user = max((n for n, message in enumerate(messages) if message["role"] == "user"), default=0)
    said = tuple(json.dumps(message["content"]) for message in messages if message["role"] == "user")
    return said, sum(message["role"] == "assistant" for message in messages[last_user:])
