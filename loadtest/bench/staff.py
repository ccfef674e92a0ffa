"""How long staff wait for a search and a report, and what a search takes from a live sale."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

from .load import ClosedLoop, Load, Tally
from .method import Method, Section, announce, seconds_for
from .process import BenchError
from .seckill import Seckill
from .service import Product
from .stage import Stage
from .turn import Arm

PAYMENT = "metadata.payment=pi_wanted"


def find(seckill: Seckill, query: str, expected: int) -> None:
    """Follows the pages to the end."""
    found, after = 0, ""
    while True:
        page = json.loads(seckill.call("GET", f"/orders?{query}&limit=1000{after}"))
        found += len(page["orders"])
        if page["next"] is None:
            break
        after = f"&after={page['next']}"
    if found != expected:
        raise BenchError(f"{query} found {found} orders of {expected}")


@dataclass(frozen=True)
class WhileSearched:
    load: Load
    search: Callable[[], None]

    def run(self, urls: list[str], product: str, first_user: int) -> Tally:
        is_over = Event()

        def search_without_pause() -> None:
            while not is_over.is_set():
                self.search()

        with ThreadPoolExecutor(1) as pool:
            searches = pool.submit(search_without_pause)
            try:
                return self.load.run(urls, product, first_user)
            finally:
                is_over.set()
                searches.result()


def staff(stage: Stage, method: Method) -> Section:
    """Orders a second while staff search without pause"""
    seckill, past, many = stage.seckill("replicated"), Product(), method.long_sale // 10

    def buy(product: Product) -> str:
        return str(
            json.loads(seckill.call("POST", "/purchase", {"product_id": product.id, "user_id": "ann"}))["order_id"]
        )

    def find_the_payment() -> None:
        find(seckill, f"product_id={past.id}&{PAYMENT}", 1)

    seckill.create(past)
    ClosedLoop(requests=many - 1).run(seckill.urls, past.id, 1)
    seckill.call("PATCH", f"/orders/{buy(past)}", {"metadata": {"payment": "pi_wanted"}})
    section = method.in_turns(
        [
            Arm("alone", seckill, method.flat_out),
            Arm("during searches", seckill, WhileSearched(method.flat_out, find_the_payment)),
        ]
    )
    section.figures[f"seconds to find a payment among {many:,} orders"] = seconds_for(find_the_payment)

    announce("a long sale, for its report")
    ClosedLoop(requests=method.long_sale - many).run(seckill.urls, past.id, many)
    seconds = seconds_for(lambda: seckill.call("GET", f"/products/{past.id}/report"))
    section.figures[f"seconds for the report of {method.long_sale:,} orders"] = seconds
    seckill.delete(past)

    products = [Product(stock=100) for _ in range(method.idle_products // 10)]
    with ThreadPoolExecutor(64) as pool:
        list(pool.map(seckill.create, products))
        list(pool.map(buy, products))
        seconds = seconds_for(lambda: find(seckill, "user_id=ann", len(products)))
        list(pool.map(seckill.delete, products))
    section.figures[f"seconds to find a user's orders in {len(products):,} products"] = seconds
    stage.cluster.settle()
    return section
