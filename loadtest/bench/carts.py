"""What variants, pools and carts cost, beside a plain product."""

from dataclasses import replace

from .load import ClosedLoop
from .method import Method, Section
from .service import PLENTY, Product
from .stage import Stage
from .turn import Arm

SPIKE_BUYERS = 100_000


def with_variants(*stocks: int, limit_per_user: int = 1) -> Product:
    return Product(stock=sum(stocks), variants=stocks, limit_per_user=limit_per_user)


def carts(stage: Stage, method: Method) -> Section:
    """Orders a second with variants and carts, or answers where the stock runs out"""
    seckill, load, spike = stage.seckill("replicated"), method.flat_out, ClosedLoop(requests=SPIKE_BUYERS)
    crowded = replace(load, items=1, variants=2, tenths_on_the_first=9)
    of_three = with_variants(*[PLENTY] * 500, limit_per_user=3)
    arms = [
        Arm("plain", seckill, load),
        Arm("1 of 20 variants", seckill, replace(load, items=1, variants=20), with_variants(*[PLENTY] * 20)),
        Arm("3 of 500 variants", seckill, replace(load, items=3, variants=500), of_three),
        Arm("nine tenths on a sold-out size", seckill, crowded, with_variants(0, PLENTY)),
        Arm("3 variants on one pool", seckill, replace(load, items=1, variants=3), Product(sharers=3)),
        Arm("spike, plain", seckill, spike, Product(stock=500)),
        Arm("spike, 10 sizes of 50", seckill, replace(spike, items=1, variants=10), with_variants(*[50] * 10)),
        Arm("spike, a hall of 500", seckill, replace(spike, items=1, variants=3), Product(stock=500, sharers=3)),
    ]
    if before := stage.programs.before:
        earlier = stage.enter_context(Stage(stage.cluster, replace(stage.programs, seckill=before)))
        arms.insert(1, Arm("plain, the build before", earlier.seckill("replicated"), load))
    return method.in_turns(arms)
