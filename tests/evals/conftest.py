import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


@pytest.fixture
def chat_server():
    """Starts a chat-only API. `reply(last message)` gives its text, or a status to fail with."""
    servers = []

    def start(reply):
        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_GET(self):
                self.send(200, {"data": [{"id": "scripted"}]})

            def do_POST(self):
                messages = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).get("messages")
                said = reply(messages[-1]["content"]) if messages else 404
                if isinstance(said, int):
                    return self.send(said, {"error": {"message": "Not now"}})
                return self.send(200, {"choices": [{"message": {"content": said}, "finish_reason": "stop"}]})

            def send(self, status, body):
                data = json.dumps(body).encode()
                self.send_response(status)
                for name, value in {"Type": "application/json", "Length": len(data)}.items():
                    self.send_header(f"Content-{name}", str(value))
                self.send_header("retry-after-ms", "1")
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

        servers.append(Server(("127.0.0.1", 0), Handler))
        threading.Thread(target=servers[-1].serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{servers[-1].server_port}/v1"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
