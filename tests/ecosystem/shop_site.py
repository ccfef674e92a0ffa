"""A shop's site on an origin of its own, whose page and token a test sets."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class ShopSite:
    url: str = ""
    markup: str = ""
    """The body of every page."""
    policy: str | None = None
    token: str | None = None
    """What `/token` gives. With none it is 401."""

    def answer(self, path: str) -> tuple[int, str]:
        if path != "/token":
            return 200, f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Shop</title>{self.markup}'
        return (200, self.token) if self.token else (401, "")


@contextmanager
def shop_site() -> Iterator[ShopSite]:
    site = ShopSite()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            status, text = site.answer(self.path)
            self.send_response(status)
            self.send_header("Content-Type", "text/html")
            if site.policy:
                self.send_header("Content-Security-Policy", site.policy)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        site.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()
