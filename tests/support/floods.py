"""A server on loopback whose replies do not end, or unpack to far more than was sent."""

import gzip
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

OK = b"HTTP/1.1 200 OK\r\n"


def endless():
    yield OK + b"\r\n"
    for _ in range(400):  # more than any limit, and yet a client with none does not take the machine down
        yield b" " * 1_000_000
    yield from _drops()


def bomb(megabytes=40):
    yield OK + b"content-encoding: gzip\r\n\r\n" + gzip.compress(b" " * megabytes * 1_000_000, 1)


def dripping_body():
    yield OK + b"\r\n"
    yield from _drops()


def dripping_headers():
    yield OK + b"x-slow: a"
    yield from _drops()


def _drops():
    while True:
        time.sleep(0.02)
        yield b" "


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.server.paths.append(self.path)
        with suppress(ConnectionError):
            for chunk in self.server.reply():
                if self.server.over:
                    return
                self.wfile.write(chunk)


@contextmanager
def flooding(reply):
    """Answer each POST with the bytes that `reply()` yields."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.reply = reply
        server.paths = []
        server.over = False
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.over = True
            server.shutdown()
