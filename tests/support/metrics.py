"""A server on loopback that gives whatever answer a test sets, and a run that is about to gate on metrics."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
from prometheus_client.parser import text_string_to_metric_families

from tests.support import desk

WATCH = {"watch": "0.01s"}
CANARY = [{"migrate": 1}, "approve", WATCH, {"migrate": "100%"}]
CONDITIONS = {"pass": "< 0.01", "fail": "> 0.05"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((self.path, self.headers, body.decode()))
        answer = self.server.answer
        if callable(answer):
            answer = answer()
        if not isinstance(answer, tuple):
            answer = (200, answer)
        status, content = answer
        if not isinstance(content, bytes):
            content = json.dumps(content).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", "text/plain")
            self.send_header("location", "/elsewhere")
            self.end_headers()
            self.wfile.write(content)

    def do_POST(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


@contextmanager
def answering(answer):
    """Its `answer` is JSON, bytes, a status with either, or a function that returns one of those."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer = answer
        server.requests = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def reach_the_watch(project, metrics, steps=CANARY, **keys):
    """Moves one of two sessions, gives both a healthy turn, and leaves the run just before its watch."""
    project.load(desk.fleet(2))
    project.run(steps, metrics=metrics, code=4, **keys)
    project.say("s-000")
    project.say("s-001")
    project.ok("approve", "last")


def holds(run):
    return [(hold["kind"], hold["detail"]) for hold in run["holds"]]


def decide(project, decision):
    """Decides every open hold."""
    for hold in project.status()["holds"]:
        project.ok("review", "last", hold["id"], f"--{decision}")


def scrape(url):
    """Returns each sample of a /metrics page, by its name and its labels' values."""
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics").raise_for_status().text)
    return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}
