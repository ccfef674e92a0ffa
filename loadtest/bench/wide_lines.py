"""Lines with very many lanes: what they cost, and what they do to another sale on the same Redis."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import count
from statistics import median
from threading import Event
from typing import Any

from .line import NEVER, NOTICE_SECONDS, POLLED_ORDERS, QUIET_SECONDS, time_when
from .load import MOST_REQUESTS, ClosedLoop, poll_steadily, polls_a_second
from .method import Method, Section, announce
from .process import BenchError
from .seckill import Seckill
from .service import Product
from .stage import Stage

INSTANCES = 3
STEADY_POLLS_A_SECOND = 1_000
# Redis's slow log keeps what took longer than this.
SLOW_US = 500


@dataclass
class Shape:
    name: str
    entries: int
    variants: int
    quantities: int
    is_polled: bool = False


def wide_lines(stage: Stage, method: Method) -> Section:
    """Lines of many variants and quantities on three instances, each beside a light sale"""
    seckill = stage.enter_context(Stage(stage.cluster, stage.programs, INSTANCES)).seckill("replicated")
    many = method.long_sale // 10
    shapes = [
        Shape("1 lane", many // 5, 1, 1, is_polled=True),
        Shape("500 variants, polled", many // 5, 500, 1, is_polled=True),
        Shape("5,000 lanes", many // 5, 500, 10),
        Shape("50,000 lanes", many, 500, 100),
    ]
    section = Section()
    for shape in shapes:
        announce(shape.name)
        figures = WideLine(seckill, shape, method).measure()
        section.figures |= {f"{what}: {shape.name}": value for what, value in figures.items()}
    return section


class WideLine:
    def __init__(self, seckill: Seckill, shape: Shape, method: Method) -> None:
        self.seckill, self.shape, self.method, self.cluster = seckill, shape, method, seckill.cluster
        stock = (2,) * shape.variants
        line = Product(sum(stock), limit_per_user=100, hold_seconds=3_600, variants=stock, has_line=True)
        self.product, self.path = replace(line, opens_at=NEVER), f"/products/{line.id}"
        self.latecomers = count()

    def measure(self) -> dict[str, float]:
        alone = self.rates_of_a_light_sale()
        self.enter()
        self.cluster.configure("slowlog-log-slower-than", SLOW_US)
        self.cluster.configure("slowlog-max-len", 100_000)
        for primary in self.cluster.primaries:
            primary.ask("SLOWLOG", "RESET")
        figures = {"seconds until the first is served": self.open()}
        time.sleep(QUIET_SECONDS)
        before = self.cluster.commands_so_far()
        time.sleep(QUIET_SECONDS)
        figures["idle Redis commands a second"] = (self.cluster.commands_so_far() - before) / QUIET_SECONDS

        orders = self.some_waiting_orders()
        with self.in_use(orders):
            beside = self.rates_of_a_light_sale()
        if self.shape.is_polled:
            rates = (polls_a_second(self.seckill.urls[0], orders, self.method.seconds) for _ in range(len(beside)))
            figures["polls a second"] = median(rates)
        figures["ms of the longest script"] = self.longest_script_us() / 1e3
        if violations := self.seckill.audit(self.product).violations:
            raise BenchError(f"the books of the line are wrong: {violations}")
        self.seckill.delete(self.product)
        self.cluster.settle()
        return figures | {"the light sale, over alone": median(beside) / median(alone + self.rates_of_a_light_sale())}

    def enter(self) -> None:
        self.seckill.create(self.product)
        shape = self.shape
        crowd = ClosedLoop(requests=shape.entries, items=1, variants=shape.variants, largest=shape.quantities)
        if crowd.run(self.seckill.urls, self.product.id, 1).refused:
            raise BenchError("an entry was refused")

    def open(self) -> float:
        opens_at = time.time() + NOTICE_SECONDS
        self.seckill.call("PATCH", self.path, {"opens_at": datetime.fromtimestamp(opens_at, UTC).isoformat()})
        time.sleep(max(0, opens_at - time.time()))
        return time_when(lambda: self.read(self.path)["held"] > 0) - opens_at

    def some_waiting_orders(self) -> list[str]:
        users = range(1, 1 + min(POLLED_ORDERS, self.shape.entries // INSTANCES))
        orders = (self.read(f"{self.path}/users/buyer-{user:08}/orders")["orders"][0] for user in users)
        return [order["order_id"] for order in orders if order["status"] == "waiting"]

    @contextmanager
    def in_use(self, orders: list[str]) -> Iterator[None]:
        """Entries keep coming, so that no instance can reuse its last look. Each is asked for its place."""
        is_over = Event()

        def trickle() -> None:
            while not is_over.wait(0.1):
                number = next(self.latecomers)
                entry = {"product_id": self.product.id, "user_id": f"late-{number}", "variant": "000"}
                self.seckill.call("POST", "/purchase", entry, instance=number % INSTANCES)
                order = json.loads(self.seckill.call("GET", f"/orders/{orders[0]}", instance=number % INSTANCES))
                if order["ahead"] is None and self.shape.is_polled:
                    raise BenchError("a poll was answered without its place")

        urls = [f"{url}/orders/{order}" for url in self.seckill.urls for order in orders]
        with ThreadPoolExecutor() as pool:
            tasks = [pool.submit(trickle)]
            if self.shape.is_polled:
                seconds = self.method.rounds * self.method.seconds + 1
                tasks.append(pool.submit(poll_steadily, urls, STEADY_POLLS_A_SECOND, seconds))
            try:
                yield
            finally:
                is_over.set()
            for task in tasks:
                task.result()

    def rates_of_a_light_sale(self) -> list[float]:
        """One buyer at a time, so that each wait for Redis shows."""
        product, load = Product(), ClosedLoop(seconds=self.method.seconds, connections=1)
        self.seckill.create(product)
        rounds = range(self.method.rounds)
        tallies = [load.run(self.seckill.urls[:1], product.id, 1 + number * MOST_REQUESTS // 100) for number in rounds]
        books = self.seckill.audit(product)
        if books.violations or books.sold != sum(tally.acknowledged for tally in tallies):
            raise BenchError(f"the books of the light sale are wrong: {books}")
        self.seckill.delete(product)
        return [tally.acknowledged / tally.seconds for tally in tallies]

    def longest_script_us(self) -> int:
        logs = [primary.client.slowlog_get(-1) for primary in self.cluster.primaries]
        return max((int(entry["duration"]) for log in logs for entry in log), default=SLOW_US)

    def read(self, path: str) -> dict[str, Any]:
        return dict(json.loads(self.seckill.call("GET", path)))
