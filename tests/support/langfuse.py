"""A fake of Langfuse's prompts API on loopback, written from its API specification. It is not the real server."""

import base64
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

PUBLIC_KEY = "pk-lf-made-up"
SECRET_KEY = "sk-lf-made-up-for-a-test"
_AUTHORIZATION = "Basic " + base64.b64encode(f"{PUBLIC_KEY}:{SECRET_KEY}".encode()).decode()
_NOT_FOUND = 404, {"message": "Prompt not found", "error": "LangfuseNotFoundError"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((self.command, self.path))

        def carry_out():
            return self.server.answer(self.command, self.path, self.headers, body)

        status, reply = self.server.around(self.command, carry_out)
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    def do_PATCH(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


class FakeLangfuse(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.prompts = {}
        self.requests = []
        self.behave()

    def behave(self):
        """Resets `around`, which a test replaces to act before, after or in place of a request."""
        self.around = lambda method, carry_out: carry_out()

    def fail(self, status, only=None, reply=None):
        """Answers every request, or those with one method, with an error."""
        failure = status, reply or {"message": "No."}
        self.around = lambda method, carry_out: failure if only in (None, method) else carry_out()

    def on_next_write(self, handle):
        """Has `handle(carry_out)` answer the next PATCH."""

        def around(method, carry_out):
            if method != "PATCH":
                return carry_out()
            self.behave()
            return handle(carry_out)

        self.around = around

    def add(self, prompt, *labels, name="desk", config=None):
        versions = self.prompts.setdefault(name, [])
        kind = "text" if isinstance(prompt, str) else "chat"
        number = len(versions) + 1
        facts = {"name": name, "version": number, "type": kind, "labels": [], "tags": []}
        versions.append({**facts, "prompt": prompt, "config": config or {}})
        for label in ("latest", *labels):
            self.put(label, number, name)

    def put(self, label, number, name="desk"):
        """Gives a label to one version, and takes it from the others."""
        for version in self.prompts[name]:
            others = [other for other in version["labels"] if other != label]
            version["labels"] = [*others, label] if version["version"] == number else others

    def at(self, label="production", name="desk"):
        return next((one["version"] for one in self.prompts.get(name, []) if label in one["labels"]), None)

    @property
    def writes(self):
        return [path for method, path in self.requests if method == "PATCH"]

    def answer(self, method, target, headers, body):
        if headers.get("authorization") != _AUTHORIZATION:
            return 401, {"message": "Invalid credentials."}
        url = urlsplit(target)
        query = dict(parse_qsl(url.query))
        match method, list(map(unquote, url.path.split("/")[1:])):
            case "GET", ["api", "public", "v2", "prompts", name]:
                number = query.get("version") or self.at(query.get("label", "production"), name)
                return self._version(name, number)
            case "PATCH", ["api", "public", "v2", "prompts", name, "versions", number]:
                labels = json.loads(body)["newLabels"]
                if "latest" in labels or headers["content-type"] != "application/json":
                    return 400, {"message": "Invalid request data"}
                if self._version(name, number) is not _NOT_FOUND:
                    for label in labels:
                        self.put(label, int(number), name)
                return self._version(name, number)
        return 404, b"<html>Not found</html>"

    def _version(self, name, number):
        found = [one for one in self.prompts.get(name, []) if str(one["version"]) == str(number)]
        return (200, found[0]) if found else _NOT_FOUND


@contextmanager
def fake_langfuse(monkeypatch):
    """Starts the fake, and sets the variables that name it."""
    with FakeLangfuse() as server:
        monkeypatch.setenv("LANGFUSE_HOST", server.url)
        monkeypatch.setenv("LANGFUSE_PUBLIC_KEY", PUBLIC_KEY)
        monkeypatch.setenv("LANGFUSE_SECRET_KEY", SECRET_KEY)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
