"""A scripted upstream, a gateway on a thread, and an app that keeps a history, for the gateway's tests."""

import json
import queue
import re
import socket
import threading
from collections import deque
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import uvloop

from migrator.core.gateway import GatewayOptions
from migrator.gateway.app import Gateway
from migrator.hooks.client_thread import HookRunner
from tests.support import desk, streams
from tests.support.streams import Answer

KEY = "sk-the-key-of-the-app"
TOOLS = [{"type": "function", "function": tool["function"]} for tool in desk.TOOLS]
RESET = object()
"""As a piece of a `Raw` reply, it closes the connection without ending the body."""


@dataclass
class Raw:
    """A response that is sent piece by piece. A piece that is an Event is waited for."""

    pieces: list = field(default_factory=list)
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "text/event-stream"})


@dataclass
class Later:
    """A reply that does not begin until `go` is set."""

    reply: object = None
    asked: threading.Event = field(default_factory=threading.Event)
    go: threading.Event = field(default_factory=threading.Event)


@dataclass
class Received:
    method: str
    path: str
    headers: list
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def prompt(self):
        body = self.body
        return body.get("instructions") or body.get("system") or body["messages"][0]["content"]


def error(status):
    return Raw([b'{"error": {"message": "No."}}'], status, {"content-type": "application/json"})


def booking(call_id="c1", name="book_bike"):
    return Answer(calls=[(call_id, name, {"bike": 7})])


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        upstream = self.server
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = [(name.lower(), value) for name, value in self.headers.items()]
        received = Received(self.command, self.path, headers, raw)
        with upstream.lock:
            upstream.received.append(received)
            number = len(upstream.received)
            reply = upstream.script.popleft() if upstream.script else None
        if isinstance(reply, Later):
            reply.asked.set()
            reply.go.wait(90)
            reply = reply.reply
        if reply is RESET:
            self.close_connection = True
            return
        if not isinstance(reply, Raw | Answer):
            reply = Answer(reply or f"Reply {number}.", id=f"r{number}")
        try:
            self.send(reply if isinstance(reply, Raw) else as_raw(received, reply))
        except OSError:
            upstream.was_left.set()
            self.close_connection = True

    do_GET = do_POST = do_DELETE = do_HEAD = answer  # noqa: N815

    def send(self, reply):
        self.send_response_only(reply.status)
        is_chunked = "content-length" not in reply.headers
        for name, value in (reply.headers | ({"transfer-encoding": "chunked"} if is_chunked else {})).items():
            self.send_header(name, value)
        self.end_headers()
        for piece in reply.pieces:
            if piece is RESET:
                self.close_connection = True
                return
            if isinstance(piece, threading.Event):
                piece.wait(90)
            else:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if is_chunked else piece)
        if is_chunked:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def as_raw(received, answer):
    api = next(
        (api for api, path in streams.PATHS.items() if path.removeprefix("/v1") in received.path), "chat"
    )
    if b'"stream": true' in received.raw or b'"stream":true' in received.raw:
        return Raw(streams.events(api, answer))
    body = json.dumps(streams.whole_body(api, answer)).encode()
    return Raw([body], headers={"content-type": "application/json", "content-length": str(len(body))})


class ScriptedUpstream(ThreadingHTTPServer):
    """Answers with what it is told that it `will` do next, and otherwise with `Reply N.`"""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.lock = threading.Lock()
        self.received = []
        self.script = deque()
        self.was_left = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *replies):
        self.script += replies
        return replies[-1]

    @property
    def prompts(self):
        return [received.prompt for received in self.received]

    def handle_error(self, *_):
        pass

    def close(self):
        self.shutdown()
        self.server_close()


class ThreadedGateway:
    """A replica in this process, which starts far sooner than the command does."""

    def __init__(self, store, upstream, *, target="default", spool=None, store_timeout=20, **options):
        defaults = {"shadow": False, "max_body": 1_000_000, "timeout": 90, "lease": 600, "ask_usage": False}
        options = GatewayOptions(upstream, **defaults | options)
        self.runner = HookRunner(store, target, None, store_timeout, spool, needs_pin=False)
        self.runner.open(even_in_an_outage=True)
        self._stop = threading.Event()
        listener = socket.create_server(("127.0.0.1", 0))
        self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        started = queue.SimpleQueue()

        async def serve():
            try:
                await Gateway(self.runner, options).run(listener, lambda: started.put(None), self._stop)
            except Exception as problem:  # noqa: BLE001 - raised again below
                started.put(problem)

        self._thread = threading.Thread(target=lambda: uvloop.run(serve()), daemon=True)
        self._thread.start()
        if problem := started.get(timeout=90):
            listener.close()
            self.close()
            raise problem

    def close(self):
        self._stop.set()
        self._thread.join()
        self.runner.close()


class GatewayProcess:
    """A replica that the command has started."""

    def __init__(self, project, upstream, *options):
        self.process = project.spawn("gateway", "--upstream", upstream, "--port", 0, *options)
        self.url = re.search(r"http://127.0.0.1:\d+", self.process.stderr.readline())[0]


_CLIENT = httpx.Client(timeout=90, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))


def post(server, body, session_id="s", *, api="chat", headers=None):
    named = {"x-session-id": session_id} if session_id else {}
    headers = {"authorization": f"Bearer {KEY}", **named, **(headers or {})}
    return _CLIENT.post(server.url + streams.PATHS[api], content=json.dumps(body), headers=headers)


def stream(server, body, session_id="s"):
    headers = {"authorization": f"Bearer {KEY}", "x-session-id": session_id}
    return _CLIENT.stream(
        "POST", server.url + streams.PATHS["chat"], json=body | {"stream": True}, headers=headers
    )


def chat_body(messages, prompt=desk.V1, tools=TOOLS, **more):
    opening = [{"role": "system", "content": prompt}] if prompt else []
    return {"model": "m", "messages": [*opening, *messages], **({"tools": tools} if tools else {}), **more}


class ChatApp:
    """One conversation of an app that calls chat completions, and keeps its history."""

    def __init__(self, server, session_id="s", history=(), *, keeps=None, **body):
        self.server = server
        self.session_id = session_id
        self.history = list(history)
        self._keeps = keeps
        self._body = body

    def body(self, **changes):
        return chat_body(self.history[-(self._keeps or 0) :], **self._body | changes)

    def ask(self, via=None, *, headers=None, keep=True, **changes):
        """Sends the history as it is, and adds the reply to it. Returns the response."""
        response = post(via or self.server, self.body(**changes), self.session_id, headers=headers)
        if keep and response.is_success:
            self.history.append(response.json()["choices"][0]["message"])
        return response

    def say(self, text, via=None, **options):
        self.history.append(desk.user(text))
        return self.ask(via, **options)

    def give_result(self, via=None, **options):
        self.history += [desk.result("booked", call["id"]) for call in self.history[-1]["tool_calls"]]
        return self.ask(via, **options)

    @property
    def said(self):
        return gist(self.history)


def gist(messages):
    """The text of each message, or the name of the tool that it calls."""
    return [
        one["tool_calls"][0]["function"]["name"] if one.get("tool_calls") else one["content"]
        for one in messages
    ]


def transcript(project, session_id="s"):
    shown = project.cli("show", session_id, "--json")
    return gist(shown.json["messages"]) if shown.code == 0 else None


def session(project, session_id="s"):
    return {row["id"]: row for row in project.ok("sessions")}.get(session_id)


def turns(project, session_id="s"):
    """How each of the session's stored turns went, apart from those that only resumed another."""
    query = """SELECT CASE WHEN ended_at IS NULL THEN 'open' WHEN f.turn_id IS NOT NULL THEN 'failed'
        WHEN digest IS NULL THEN 'unserved' ELSE 'served' END FROM turns LEFT JOIN failed_turns f ON f.turn_id = id
        WHERE session_id = ? AND resumed = 0 ORDER BY started_at"""
    return [state for (state,) in project.sql(query, session_id)]


def counts(project):
    return dict(
        project.sql("SELECT outcome, CAST(sum(requests) AS BIGINT) FROM gateway_counts GROUP BY outcome")
    )


def raw_exchange(port, request):
    """Sends these very bytes, and returns all that comes back."""
    with closing(socket.create_connection(("127.0.0.1", port), timeout=90)) as connection:
        connection.sendall(request)
        answer = b""
        with suppress(ConnectionResetError):
            while data := connection.recv(65536):
                answer += data
        return answer
