"""The service itself, by its admin routes."""

import json
import re
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from .process import PATIENCE_SECONDS, BenchError
from .service import Books, Product, Service

HTTP = build_opener(ProxyHandler({}))


class Seckill(Service):
    def create(self, product: Product) -> None:
        self._call("PUT", f"/products/{product.id}", {k: v for k, v in vars(product).items() if k != "id"})

    def audit(self, product: Product) -> Books:
        violations = json.loads(self._call("GET", f"/products/{product.id}/audit"))["violations"]
        sold = json.loads(self._call("GET", f"/products/{product.id}"))["sold"]
        metrics = self._call("GET", "/metrics")
        series = re.findall(rf'^seckill_purchases_total{{(.*"{product.id}".*)}} (\d+)', metrics, re.MULTILINE)
        if not series:
            raise BenchError(f"/metrics counts no purchases of {product.id}")
        failures = sum(int(count) for labels, count in series if not re.search("created|replayed|sold_out", labels))
        return Books(sold, failures, [violation["detail"] for violation in violations])

    def delete(self, product: Product) -> None:
        self._call("DELETE", f"/products/{product.id}?force=true")

    def _call(self, method: str, path: str, body: object = None) -> str:
        request = Request(self.url + path, None if body is None else json.dumps(body).encode(), method=method)
        try:
            with HTTP.open(request, timeout=PATIENCE_SECONDS) as response:
                return str(response.read(), "utf-8")
        except HTTPError as error:
            raise BenchError(f"{method} {path} failed: {error.read().decode()}") from error
