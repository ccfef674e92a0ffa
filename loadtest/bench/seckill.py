"""The service itself, by its admin routes."""

import json
import re
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from .process import ADMIN_TOKEN, PATIENCE_SECONDS, BenchError
from .service import PLENTY, Books, Product, Service

HTTP = build_opener(ProxyHandler({}))
NOT_SETTINGS = ("id", "paused", "variants", "sharers", "has_line")


def call(method: str, url: str, body: object = None) -> str:
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Authorization": f"Bearer {ADMIN_TOKEN}"}, method=method)
    try:
        with HTTP.open(request, timeout=PATIENCE_SECONDS) as response:
            return str(response.read(), "utf-8")
    except HTTPError as error:
        raise BenchError(f"{method} {url} failed: {error.read().decode()}") from error


class Seckill(Service):
    def create(self, product: Product) -> None:
        settings = {name: value for name, value in vars(product).items() if name not in NOT_SETTINGS}
        if product.variants:
            variants = [{"id": f"{index:03}", "stock": stock} for index, stock in enumerate(product.variants)]
            settings |= {"stock": None, "variants": variants}
        if product.sharers:
            sharers = [{"id": f"{index:03}", "uses": {"hall": 1}} for index in range(product.sharers)]
            settings |= {"stock": None, "variants": sharers, "pools": [{"id": "hall", "stock": product.stock}]}
        if product.has_line:
            settings["line"] = {"capacity": PLENTY}
        self.call("PUT", f"/products/{product.id}", settings)
        if product.paused:
            self.call("PATCH", f"/products/{product.id}", {"paused": True})

    def audit(self, product: Product) -> Books:
        violations = json.loads(self.call("GET", f"/products/{product.id}/audit"))["violations"]
        shown = json.loads(self.call("GET", f"/products/{product.id}"))
        metrics = "".join(self.call("GET", "/metrics", instance=index) for index in range(len(self.urls)))
        series = re.findall(rf'^seckill_purchases_total{{(.*"{product.id}".*)}} (\d+)', metrics, re.MULTILINE)
        if not series:
            raise BenchError(f"/metrics counts no purchases of {product.id}")
        expected = "not_open|paused" if product.is_shut else "created|replayed|sold_out"
        failures = sum(int(count) for labels, count in series if not re.search(expected, labels))
        details = [violation["detail"] for violation in violations]
        waiting = shown["line"]["waiting"] if product.has_line else 0
        return Books(shown["sold"] + shown["held"] + waiting, failures, details, shown["held"])

    def has_sold(self, product: Product, units: int) -> bool:
        """And its audit is clean. This instance need not have made the orders."""
        audit, shown = (json.loads(self.call("GET", f"/products/{product.id}{path}")) for path in ("/audit", ""))
        return bool(audit["ok"] and shown["sold"] == units)

    def delete(self, product: Product) -> None:
        self.call("DELETE", f"/products/{product.id}?force=true")

    def call(self, method: str, path: str, body: object = None, instance: int = 0) -> str:
        return call(method, self.urls[instance] + path, body)
