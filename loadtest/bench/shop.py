"""The shop's crowd: each order is held and then paid for, and three purchases in ten are retries."""

from dataclasses import replace

from .load import CONNECTIONS, ClosedLoop
from .method import Method, Section
from .scale import SINGLE_LOCK
from .service import Product
from .stage import Stage
from .turn import Arm

HELD = Product(hold_seconds=600)
# Instances, and connections in all.
SHAPES = ((1, CONNECTIONS), (4, CONNECTIONS), (8, CONNECTIONS), (4, 4 * CONNECTIONS), (8, 8 * CONNECTIONS))
BALANCED = "4 × instance behind a balancer"
# A row for each unit has to be inserted first, so this is only a few times what a turn sells.
UNITS_IN_POSTGRES_FOR_A_SECOND = 20_000


def shape(instances: int, connections: int) -> str:
    return f"{instances} × instance, {connections:,} connections"


SHOP_CELLS = [*(shape(*each) for each in SHAPES), BALANCED]


def crowd(method: Method) -> ClosedLoop:
    return replace(method.flat_out, confirms=True, tenths_retried=3)


def shop(stage: Stage, method: Method) -> Section:
    """Paid orders a second on one instance"""
    seckill, load = stage.seckill("replicated"), crowd(method)
    one_row, unit_rows = stage.postgres()
    in_rows = replace(HELD, stock=round(UNITS_IN_POSTGRES_FOR_A_SECOND * max(1, method.seconds)))
    arms = [
        Arm("seckill", seckill, load, HELD),
        Arm("seckill, without retries", seckill, replace(load, tenths_retried=0), HELD),
        Arm("seckill, bare orders", seckill, method.flat_out),
        Arm("Lua", stage.lua("replicated"), load, HELD),
        Arm("single lock", seckill, load, replace(SINGLE_LOCK, hold_seconds=HELD.hold_seconds)),
        Arm("PostgreSQL, one stock row", one_row, load, in_rows),
        Arm("PostgreSQL, a row for each unit", unit_rows, load, in_rows),
    ]
    return method.in_turns(arms)


def shop_instances(stage: Stage, method: Method) -> Section:
    """Paid orders a second on several instances"""
    services, arms = {}, []
    for stage.instances in {instances for instances, _ in SHAPES}:
        services[stage.instances] = stage.seckill("replicated"), stage.lua("replicated")
    cells = {shape(count, connections): (*services[count], connections) for count, connections in SHAPES}
    # Elsewhere a confirm or a retry reaches the instance that made the order. Here it reaches any.
    cells[BALANCED] = (stage.balanced(services[4][0]), stage.balanced(services[4][1]), CONNECTIONS)
    for name, (seckill, lua, connections) in cells.items():
        load = replace(crowd(method), connections=connections)
        arms += [
            Arm(f"{name}: one segment", seckill, load, replace(HELD, segments=1)),
            Arm(f"{name}: default", seckill, load, HELD),
            Arm(f"{name}: Lua", lua, load, HELD),
        ]
    return method.in_turns(arms)
