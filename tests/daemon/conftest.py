import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.ports import LOOPBACK


@pytest.fixture
def web():
    """Keeps the path and body of each POST. The first to each path with "flaky" in it is refused."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            is_refused = "flaky" in self.path and all(path != self.path for path, _ in server.requests)
            server.requests.append((self.path, body))
            self.send_response(503 if is_refused else 200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        server.requests, server.address = [], f"{LOOPBACK}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
