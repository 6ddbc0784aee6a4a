"""Stands in for a model's API, so that the tutorial needs no key. It follows fixed rules, and understands nothing.

It looks up the order that the user names, and reports the result. If the prompt mentions thanks, it says thank you.
"""

import json
import re
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8099


def reply_to(messages):
    question = next(message for message in reversed(messages) if message["role"] == "user")
    order = re.search(r"\d+", question["content"])
    if order is None:
        return {"content": "Which order do you mean?"}
    if messages[-1]["role"] != "tool":
        function = {"name": "find_order", "arguments": json.dumps({"order": int(order[0])})}
        return {"tool_calls": [{"id": uuid.uuid4().hex, "type": "function", "function": function}]}
    text = f"Order {order[0]} is {messages[-1]['content']}."
    if "thank" in messages[0]["content"].lower():
        text += " Thank you!"
    return {"content": text}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", **reply_to(request["messages"])}
        body = json.dumps({"model": "simulated", "choices": [{"message": message, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64  # migrator replays many sessions at once


if __name__ == "__main__":
    with Server(("127.0.0.1", PORT), Handler) as server:
        print(f"A simulated model is at http://127.0.0.1:{PORT}/v1", flush=True)
        server.serve_forever()
