"""How long it takes to put back what Redis lost, and to back up and restore a long sale."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from .load import ClosedLoop
from .method import Method, Section, announce, seconds_for
from .process import BenchError, output_of, until
from .seckill import Seckill
from .service import Product
from .stage import Stage

MOST_SECONDS = 300


def recovery(stage: Stage, method: Method) -> Section:
    """Healing, backup and restore"""
    orders = method.long_sale // 20
    with Stage(stage.cluster, stage.programs) as own:
        figures = {f"seconds to heal {orders:,} orders": heal(own.seckill("replicated"), orders)}
    return Section(figures=figures | back_up_and_restore(stage, method.long_sale))


def sell(seckill: Seckill, orders: int) -> Product:
    product = Product()
    seckill.create(product)
    ClosedLoop(requests=orders).run(seckill.urls, product.id, 1)
    return product


def until_it_succeeds(what: str, request: Callable[[], None]) -> None:
    def succeeds() -> bool:
        with suppress(BenchError):
            request()
            return True
        return False

    until(what, succeeds)


def check_and_delete(seckill: Seckill, product: Product, orders: int) -> None:
    if not seckill.has_sold(product, orders):
        raise BenchError(f"{product.id} does not have its {orders} orders and a clean audit")
    # Just after a flush, a forced deletion gets 503.
    until_it_succeeds("the deletion", lambda: seckill.delete(product))
    seckill.cluster.settle()


def heal(seckill: Seckill, orders: int) -> float:
    """From an empty Redis until every segment is whole and sells."""
    product = sell(seckill, orders)

    def sell_again() -> None:
        seckill.call("POST", "/purchase", {"product_id": product.id, "user_id": "ann", "idempotency_key": "next"})
        seckill.call("GET", f"/products/{product.id}/segments")

    for primary in seckill.cluster.primaries:
        primary.client.flushall()
    seconds = seconds_for(lambda: until_it_succeeds("the sale to go on", sell_again))
    check_and_delete(seckill, product, orders + 1)
    return seconds


def back_up_and_restore(stage: Stage, orders: int) -> dict[str, float]:
    announce("a long sale, to back up")
    with Stage(stage.cluster, stage.programs) as own:
        product = sell(own.seckill("replicated"), orders)
    # A new instance, so that its memory is that of the backup and the restore alone.
    seckill = stage.seckill("replicated")
    file = Path(stage.enter_context(TemporaryDirectory(prefix="seckill-bench-")), "backup")

    def seconds_to(command: str) -> float:
        script = f'"$0" product {command} --server "$1"'
        words = (stage.programs.seckill, seckill.urls[0], product.id, file)
        return seconds_for(lambda: output_of("sh", "-c", script, *map(str, words), seconds=MOST_SECONDS))

    figures = {f"seconds to back up {orders:,} orders": seconds_to('backup "$2" > "$3"')}
    seckill.delete(product)
    figures["seconds to restore them"] = seconds_to('restore "$2" --from "$3"')
    figures["MiB of the instance meanwhile"] = seckill.peak_memory_mib()
    check_and_delete(seckill, product, orders)
    return figures
