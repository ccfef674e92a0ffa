"""Stands before a real service and changes its answers, to see that a load script notices."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

Lie = Callable[[str, int, dict], int | None]
"""Gets the method and path, the status and the body. It may change the body, and return another status."""


@contextmanager
def lying_proxy(url: str, lie: Lie) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            service = HTTPConnection(url.removeprefix("http://"))
            request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            service.request(self.command, self.path, request, dict(self.headers))
            with service.getresponse() as response:
                status, body = response.status, json.load(response)
            service.close()
            self.send_response(lie(f"{self.command} {self.path}", status, body) or status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        do_GET = do_PUT = do_POST = relay

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
