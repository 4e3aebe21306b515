import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send(200, json.dumps({"object": "list", "data": [{"id": "scribe", "object": "model"}]}))

    def do_POST(self):
        server, asked = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(asked)
            fault = server.faults(len(server.requests))
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        server.closing.wait(1 if fault == "slow" else server.delay)
        with server.lock:
            server.busy -= 1
        if isinstance(fault, int):
            return self.send(
                fault, json.dumps({"error": {"message": f"No: {self.headers['Authorization']}"}})
            )
        if fault:
            return self.send(200, fault)
        text = server.reply(asked["messages"][-1]["content"] if "messages" in asked else asked["prompt"])
        choice = {"text": text, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        return self.send(200, json.dumps({"choices": [choice], "usage": usage}))

    def send(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", "0.001")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """`reply` answers the last message, and `faults` gives request n a status, a body, or "slow"."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock, self.closing = threading.Lock(), threading.Event()
        self.requests, self.busy, self.most_busy, self.delay = [], 0, 0, 0
        self.reply, self.faults = str.upper, lambda number: None

    def handle_error(self, *_):
        """A client that has timed out or been killed is no longer there to answer."""


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
