"""The peers in loadtest/peers/. Those on Redis only sell, so their products are made and audited here."""

import json
import time
from abc import abstractmethod
from itertools import count

from .cluster import Server
from .seckill import call
from .service import Books, Product, Service

KEYS = ("stock", "users", "orders", "events", "holds")
LUA_TAG = "lua"

# Recounts one segment from its orders. The reply is its units: available, in orders, in events, in users'
# accounts; and its holds.
RECOUNT = """
local ordered, logged, allowed = 0, 0, 0
for _, order in ipairs(redis.call('HVALS', KEYS[3])) do ordered = ordered + order:match('%d+') end
for _, event in ipairs(redis.call('XRANGE', KEYS[4], '-', '+')) do
  if event[2][4] then logged = logged + event[2][4]:match('%d+') end
end
for _, units in ipairs(redis.call('HVALS', KEYS[2])) do allowed = allowed + units end
return {redis.call('HGET', KEYS[1], 'available'), ordered, logged, allowed, redis.call('ZCARD', KEYS[5])}
"""


class Ceiling(Service):
    def create(self, product: Product) -> None:
        """It has no products."""

    def audit(self, product: Product) -> None:
        return None

    def delete(self, product: Product) -> None:
        """It stores nothing."""


class PostgresPeer(Service):
    def create(self, product: Product) -> None:
        call("PUT", f"{self.urls[0]}/products/{product.id}", vars(product))

    def audit(self, product: Product) -> Books:
        left, ordered, logged, allowed, held = json.loads(call("GET", f"{self.urls[0]}/products/{product.id}"))
        adds_up = ordered == logged == allowed == product.stock - left
        violations = [] if adds_up else [f"{left} left, {ordered} ordered, {logged} logged, {allowed} allowed"]
        return Books(ordered, self.processes[0].log().count("outcome_unknown:"), violations, held)

    def delete(self, product: Product) -> None:
        call("DELETE", f"{self.urls[0]}/products/{product.id}")


class Peer(Service):
    earlier_failures = 0

    def create(self, product: Product) -> None:
        self.earlier_failures = self._failures()
        segments = self._segments(product)
        for index, (primary, prefix) in enumerate(segments):
            share = (product.stock + index) // len(segments)
            primary.ask("HSET", prefix + "stock", "available", share, "limit", product.limit_per_user)
            if product.hold_seconds:
                primary.ask("HSET", prefix + "stock", "hold_until", int(time.time()) + product.hold_seconds)

    def audit(self, product: Product) -> Books:
        sold, left, held, violations = 0, 0, 0, []
        for primary, prefix in self._segments(product):
            reply = primary.ask("EVAL", RECOUNT, len(KEYS), *(prefix + key for key in KEYS))
            available, ordered, logged, allowed, holds = map(int, reply)
            if available < 0 or not ordered == logged == allowed:
                violations.append(f"{prefix} {available} left, {ordered} ordered, {logged} logged, {allowed} allowed")
            sold, left, held = sold + ordered, left + available, held + holds
        if sold + left != product.stock:
            violations.append(f"{sold} sold and {left} left of {product.stock}")
        return Books(sold, self._failures() - self.earlier_failures, violations, held)

    def delete(self, product: Product) -> None:
        for primary, prefix in self._segments(product):
            primary.ask("UNLINK", *(prefix + key for key in KEYS))

    @abstractmethod
    def _tags(self, product: Product) -> list[str]:
        """The hash tag of each segment."""

    def _segments(self, product: Product) -> list[tuple[Server, str]]:
        return [(self.cluster.primary_of(tag), f"peer:{{{tag}}}:{product.id}:") for tag in self._tags(product)]

    def _failures(self) -> int:
        return sum(process.log().count("outcome_unknown:") for process in self.processes)


class LuaPeer(Peer):
    def _tags(self, product: Product) -> list[str]:
        return [LUA_TAG]


class RedissonPeer(Peer):
    """It finds a product's segments in a list."""

    def create(self, product: Product) -> None:
        super().create(product)
        key = f"peer:{product.id}:segments"
        self.cluster.primary_of(key).ask("RPUSH", key, *(prefix for _, prefix in self._segments(product)))

    def delete(self, product: Product) -> None:
        super().delete(product)
        key = f"peer:{product.id}:segments"
        self.cluster.primary_of(key).ask("UNLINK", key)

    def _tags(self, product: Product) -> list[str]:
        """They fall evenly on the primaries, as the service's do."""
        primaries, tags = self.cluster.primaries, map(str, count())
        wanted = (primaries[index % len(primaries)] for index in range(product.segments or 1))
        return [next(tag for tag in tags if self.cluster.primary_of(tag) is primary) for primary in wanted]
