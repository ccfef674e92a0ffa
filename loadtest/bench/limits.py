"""What is measured at the edges: many idle products, overload, and clients that take memory."""

import json
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from http.client import HTTPException
from statistics import median
from urllib.parse import urlsplit

from .cluster import local_cluster
from .load import ClosedLoop, FixedRate, Load, Tally
from .method import Method, Section, announce, seconds_for
from .process import BenchError
from .seckill import Seckill
from .service import Product
from .stage import Stage
from .turn import Arm

QUIET_SECONDS = 5
SLOW_CONNECTIONS = 15_000
# Just under the most that a request's head may have.
SLOW_HEAD = b"POST /purchase HTTP/1.1\r\nCookie: " + b"x" * 30_000
EXPORTED_ORDERS = 10_000
PAID_HOLDS = 50


def failures_among(count: int, at_once: int, action: Callable[[int], object]) -> int:
    def fails(number: int) -> bool:
        with suppress(BenchError, HTTPException, OSError):
            action(number)
            return False
        return True

    with ThreadPoolExecutor(at_once) as pool:
        return sum(pool.map(fails, range(count)))


@dataclass(frozen=True)
class WhileScraped:
    load: Load
    seckill: Seckill

    def run(self, urls: list[str], product: str, first_user: int) -> Tally:
        is_over = threading.Event()

        def scrape_each_second() -> None:
            while not is_over.wait(1):
                self.seckill.call("GET", "/metrics")

        with ThreadPoolExecutor(1) as pool, ExitStack() as stack:
            stack.callback(pool.submit(scrape_each_second).result)
            stack.callback(is_over.set)
            return self.load.run(urls, product, first_user)


def idle(stage: Stage, method: Method) -> Section:
    """Orders a second beside idle products with holds, while scraped each second"""
    with local_cluster(len(stage.cluster.primaries)) as cluster, Stage(cluster, stage.programs) as own:
        crowded = own.seckill("replicated")
        announce(f"creating {method.idle_products:,} products")
        if failures_among(method.idle_products, 16, lambda _: crowded.create(Product(stock=100, hold_seconds=600))):
            raise BenchError("an idle product could not be created")
        time.sleep(2)
        before = cluster.commands_so_far()
        time.sleep(QUIET_SECONDS)
        figures = {"Redis commands a second": (cluster.commands_so_far() - before) / QUIET_SECONDS}
        figures["MiB, idle"] = crowded.peak_memory_mib()
        figures["KiB of metrics"] = len(crowded.call("GET", "/metrics")) / 1024
        figures["seconds for the list's first page"] = seconds_for(lambda: crowded.call("GET", "/products?limit=500"))
        figures["seconds to list them all"] = seconds_for(lambda: crowded.call("GET", "/products"))

        alone = stage.seckill("replicated")
        arms = [
            Arm("alone, not scraped", alone, method.flat_out),
            Arm("beside them", crowded, WhileScraped(method.flat_out, crowded)),
        ]
        section = method.in_turns(arms)
        figures["of 50 scrapes at once, failed"] = failures_among(50, 50, lambda _: crowded.call("GET", "/metrics"))
        figures["MiB, after all that"] = crowded.peak_memory_mib()
    return Section(section.arms, figures)


@dataclass(frozen=True)
class WhileSomePay:
    """Holds are made before the load, and confirmed in the midst of it."""

    load: FixedRate
    seckill: Seckill
    refusals: list[int] = field(default_factory=list)

    def run(self, urls: list[str], product: str, first_user: int) -> Tally:
        bodies = ({"product_id": product, "user_id": f"payer-{number}"} for number in range(PAID_HOLDS))
        orders = [json.loads(self.seckill.call("POST", "/purchase", body))["order_id"] for body in bodies]

        def confirm(number: int) -> None:
            time.sleep(self.load.seconds * (0.3 + 0.6 * number / PAID_HOLDS))
            self.seckill.call("POST", f"/orders/{orders[number]}/confirm", instance=number % len(urls))

        with ThreadPoolExecutor(1) as pool:
            refused = pool.submit(failures_among, PAID_HOLDS, PAID_HOLDS, confirm)
            tally = self.load.run(urls, product, first_user)
        self.refusals.append(refused.result())
        # For the audit. At the rate of the rest, so that they do not raise it.
        tally.seconds *= 1 + PAID_HOLDS / max(1, tally.answers - tally.refused)
        tally.answers += PAID_HOLDS
        return tally


def overload(stage: Stage, method: Method) -> Section:
    """Orders a second on 4 instances and one segment, with 3 ms of work in the lock for each"""
    stage.instances = 4
    seckill, product = stage.seckill("replicated", "--simulate-work", "3ms"), Product(segments=1, hold_seconds=600)
    best = method.in_turns([Arm("best", seckill, ClosedLoop(seconds=method.seconds, connections=128), product)])
    rate = round(10 * median(turn.rate for turn in best.arms["best"]))
    # Enough connections for every request to wait out its timeout.
    load = WhileSomePay(FixedRate(4 * method.seconds, rate, connections=2 * rate), seckill)
    overloaded = method.in_turns([Arm("at ten times that", seckill, load, product)])
    return Section(best.arms | overloaded.arms, {"confirms refused": sum(load.refusals)})


def bounds(stage: Stage, _: Method) -> Section:
    """One instance's memory, under clients that take it"""
    seckill, product = stage.seckill("replicated"), Product()
    seckill.create(product)
    ClosedLoop(requests=EXPORTED_ORDERS).run(seckill.urls, product.id, 1)

    def export(_: int) -> None:
        if seckill.call("GET", f"/products/{product.id}/orders").count("\n") != EXPORTED_ORDERS:
            raise BenchError("an export lacks orders")

    figures: dict[str, float] = {"of 100 exports at once, failed": failures_among(100, 100, export)}
    figures["MiB, 100 exports"] = seckill.peak_memory_mib()
    seckill.delete(product)

    for name, head in (("30 KB", SLOW_HEAD), ("4 KB", SLOW_HEAD[:4_000])):
        seckill = stage.seckill("replicated", "--idle-timeout", "60s")
        with ExitStack() as clients:
            for _number in range(SLOW_CONNECTIONS):
                client = socket.create_connection(("127.0.0.1", urlsplit(seckill.urls[0]).port))
                with suppress(ConnectionError):
                    clients.enter_context(client).sendall(head)
            seckill.call("GET", "/healthz")
            figures[f"MiB, {SLOW_CONNECTIONS:,} unfinished heads of {name}"] = seckill.peak_memory_mib()
    return Section(figures=figures)
