"""A load balancer that sends each session's requests to the replicas in turn, and skips one that is down."""

import re
import socket
import threading
from collections import defaultdict
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer


class _Handler(StreamRequestHandler):
    def handle(self):
        head = b"".join(iter(lambda: self.rfile.readline().removeprefix(b"\r\n"), b""))
        if not head:
            return
        body = self.rfile.read(int(re.search(rb"(?im)^content-length: *(\d+)", head)[1]))
        session_id = re.search(rb"(?im)^x-session-id: *(\S+)", head)[1].decode()
        head = re.sub(rb"(?im)^connection:.*\n", b"", head) + b"connection: close\r\n\r\n"
        with suppress(ConnectionError), self.server.connect(session_id) as replica:
            replica.sendall(head + body)
            while received := replica.recv(65536):
                self.wfile.write(received)


class Balancer(ThreadingTCPServer):
    """`served` has the port that each request of a session went to."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, ports):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.ports = ports
        self.served = defaultdict(list)

    def connect(self, session_id):
        served = self.served[session_id]
        for port in sorted(self.ports, key=lambda port: served[-1:] == [port]):
            with suppress(ConnectionRefusedError):
                replica = socket.create_connection(("127.0.0.1", port))
                served.append(port)
                return replica
        raise ConnectionRefusedError

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
