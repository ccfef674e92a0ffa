"""What is measured on one instance beside its Redis, and the list of all sections."""

from collections.abc import Callable
from dataclasses import replace
from statistics import median

from .carts import SPIKE_BUYERS, carts
from .cost import cost
from .integration import sign_in, webhooks
from .limits import bounds, idle, overload
from .line import line
from .load import ClosedLoop, FixedRate, Load
from .method import WARM_UP, Method, Section, announce
from .recovery import recovery
from .scale import SINGLE_LOCK, scale_out, shapes
from .scarce import scarce
from .service import Product
from .shop import shop, shop_instances
from .staff import staff
from .stage import Durability, Stage
from .turn import Arm, take_steps, take_turn
from .wide_lines import wide_lines

# Far more than is usual, since it is faster with a lock for most connections.
REDISSON_SEGMENTS = Product(segments=192)
SCARCE = Product(stock=100)
# Enough requests to sell SCARCE out, and to reach every segment of a product.
LEAD_IN = 1_000


def throughput(stage: Stage, method: Method) -> Section:
    """Orders a second"""
    replicated, load = stage.seckill("replicated"), method.flat_out
    arms = [
        Arm("ceiling", stage.ceiling(), load),
        Arm("seckill, replicated", replicated, load),
        Arm("Lua, replicated", stage.lua("replicated"), load),
        Arm("seckill, primary", stage.seckill("primary"), load),
        Arm("Lua, primary", stage.lua("primary"), load),
        Arm("single lock, replicated", replicated, load, SINGLE_LOCK),
    ]
    return method.in_turns(arms)


def redisson(stage: Stage, method: Method, durability: Durability = "replicated") -> Section:
    """Orders a second against Java and Redisson, with `replicated` durability"""
    peer, load = stage.redisson(durability), method.flat_out
    segments = Arm("Redisson, segments", peer, load, REDISSON_SEGMENTS)
    announce(f"warming the JVM up with {method.jvm_warm_up:,} orders")
    take_turn(replace(segments, load=ClosedLoop(requests=method.jvm_warm_up)))
    arms = [Arm("seckill", stage.seckill(durability), load), Arm("Redisson, one lock", peer, load), segments]
    return method.in_turns(arms)


def redisson_primary(stage: Stage, method: Method) -> Section:
    """Orders a second against Java and Redisson, with `primary` durability"""
    return redisson(stage, method, "primary")


def refusals(stage: Stage, method: Method) -> Section:
    """Answers a second to a crowd that cannot buy"""
    seckill, keyed = stage.seckill("replicated"), method.flat_out
    keyless = replace(keyed, with_key=False)
    arms = [
        Arm("ceiling", stage.ceiling(), keyed),
        Arm("sold out, no key", seckill, keyless, SCARCE, LEAD_IN),
        Arm("sold out", seckill, keyed, SCARCE, LEAD_IN),
        Arm("not open", seckill, keyed, Product(opens_at="2999-01-01T00:00:00Z"), LEAD_IN),
        Arm("paused", seckill, keyed, Product(paused=True), LEAD_IN),
    ]
    return method.in_turns(arms)


def spike(stage: Stage, method: Method) -> Section:
    """A spike of 100,000 buyers on 100 units, with `replicated` durability"""
    load = ClosedLoop(requests=SPIKE_BUYERS)
    arms = [
        Arm("seckill", stage.seckill("replicated"), load, SCARCE),
        Arm("Lua", stage.lua("replicated"), load, SCARCE),
    ]
    return method.in_turns(arms)


def slow_lock(stage: Stage, method: Method) -> Section:
    """Orders a second with 1 ms of work in the lock, and one order for each hold"""
    seckill = stage.seckill("replicated", "--simulate-work", "1ms")
    arms = [
        Arm("1 segment", seckill, method.flat_out, SINGLE_LOCK),
        Arm("64 segments", seckill, method.flat_out, Product(segments=64, batch=1)),
    ]
    return method.in_turns(arms)


def latency(stage: Stage, method: Method) -> Section:
    """Latency at a fixed arrival rate, half of seckill's best, with `replicated` durability"""
    seckill = stage.seckill("replicated")
    best = method.in_turns([Arm("seckill, flat out", seckill, method.flat_out)])
    load = FixedRate(method.seconds, round(median(turn.rate for turn in best.arms["seckill, flat out"]) / 2))
    services = {"seckill": seckill, "Lua": stage.lua("replicated")}
    arms = [Arm(name, service, load, lead_in=LEAD_IN) for name, service in services.items()]
    return Section(best.arms | method.in_turns(arms).arms)


def long_sale(stage: Stage, method: Method) -> Section:
    """One long sale, during which Redis rewrites its append-only files as it does by default"""
    tenth = method.long_sale // 10
    steps: list[Load] = [ClosedLoop(requests=tenths * tenth) for tenths in (1, 8, 1)]
    names = ("first tenth", "between", "last tenth")
    arm = Arm("the long sale", stage.seckill("replicated"), WARM_UP)
    take_turn(arm)
    stage.cluster.configure("auto-aof-rewrite-percentage", 100)
    stage.callback(stage.cluster.configure, "auto-aof-rewrite-percentage", 0)
    section = Section({name: [] for name in names})
    for number in range(method.rounds):
        announce(f"round {number + 1} of {method.rounds}")
        for name, turn in zip(names, take_steps(arm, steps), strict=True):
            section.arms[name].append(turn)
    return section


def connections(stage: Stage, method: Method) -> Section:
    """Orders a second on 1,000 connections"""
    load = replace(method.flat_out, connections=1_000)
    return method.in_turns([Arm("seckill", stage.seckill("replicated"), load)])


# A section's docstring is the title of its table.
SECTIONS: dict[str, Callable[[Stage, Method], Section]] = {
    "shop": shop,
    "shop-instances": shop_instances,
    "throughput": throughput,
    "redisson": redisson,
    "refusals": refusals,
    "spike": spike,
    "carts": carts,
    "scarce": scarce,
    "line": line,
    "wide-lines": wide_lines,
    "staff": staff,
    "recovery": recovery,
    "sign-in": sign_in,
    "webhooks": webhooks,
    "slow-lock": slow_lock,
    "latency": latency,
    "long-sale": long_sale,
    "connections": connections,
    "shapes": shapes,
    "scale-out": scale_out,
    "idle": idle,
    "overload": overload,
    "bounds": bounds,
    "cost": cost,
    "redisson-primary": redisson_primary,
}
# The first is `make cost`. The other would take a second JVM's warm-up, and no target needs it.
ONLY_ON_REQUEST = {"cost", "redisson-primary"}
# Earlier names, which still work.
ALIASES = {"sold-out": "refusals", "scaling": "scale-out"}
