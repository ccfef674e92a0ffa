"""What is measured. The arms of a section take turns, so that a machine's slow moment is shared among them."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from statistics import median

from .cluster import local_cluster
from .load import ClosedLoop, FixedRate, Load
from .service import Product
from .stage import Durability, Stage
from .turn import Arm, Turn, take_steps, take_turn

# Each arm's turns, one for each round.
Section = dict[str, list[Turn]]

SINGLE_LOCK = Product(segments=1, batch=1)
# Far more than is usual, since it is faster with a lock for most connections.
REDISSON_SEGMENTS = Product(segments=192)
SCARCE = Product(stock=100)
# Enough requests to sell SCARCE out, and to reach every segment of a product.
LEAD_IN = 1_000
SPIKE_BUYERS = 100_000
PRIMARY_COUNTS = (3, 6, 12)
WARM_UP = ClosedLoop(seconds=0.5)


@dataclass
class Method:
    rounds: int
    seconds: float
    jvm_warm_up: int
    long_sale: int

    @property
    def flat_out(self) -> ClosedLoop:
        return ClosedLoop(seconds=self.seconds)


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
    return in_turns(stage, method, arms)


def redisson(stage: Stage, method: Method, durability: Durability = "replicated") -> Section:
    """Orders a second against Java and Redisson, with `replicated` durability"""
    peer, load = stage.redisson(durability), method.flat_out
    segments = Arm("Redisson, segments", peer, load, REDISSON_SEGMENTS)
    announce(f"warming the JVM up with {method.jvm_warm_up:,} orders")
    take_turn(stage.cluster, replace(segments, load=ClosedLoop(requests=method.jvm_warm_up)))
    arms = [Arm("seckill", stage.seckill(durability), load), Arm("Redisson, one lock", peer, load), segments]
    return in_turns(stage, method, arms)


def redisson_primary(stage: Stage, method: Method) -> Section:
    """Orders a second against Java and Redisson, with `primary` durability"""
    return redisson(stage, method, "primary")


def sold_out(stage: Stage, method: Method) -> Section:
    """Answers a second once a product is sold out"""
    seckill, keyed = stage.seckill("replicated"), method.flat_out
    keyless = replace(keyed, with_key=False)
    arms = [
        Arm("ceiling", stage.ceiling(), keyed),
        Arm("seckill, no key", seckill, keyless, SCARCE, LEAD_IN),
        Arm("seckill, with a key", seckill, keyed, SCARCE, LEAD_IN),
    ]
    return in_turns(stage, method, arms)


def spike(stage: Stage, method: Method) -> Section:
    """A spike of 100,000 buyers on 100 units, with `replicated` durability"""
    load = ClosedLoop(requests=SPIKE_BUYERS)
    arms = [
        Arm("seckill", stage.seckill("replicated"), load, SCARCE),
        Arm("Lua", stage.lua("replicated"), load, SCARCE),
    ]
    return in_turns(stage, method, arms)


def slow_lock(stage: Stage, method: Method) -> Section:
    """Orders a second with 1 ms of work in the lock, and one order for each hold"""
    seckill = stage.seckill("replicated", "--simulate-work", "1ms")
    arms = [
        Arm("1 segment", seckill, method.flat_out, SINGLE_LOCK),
        Arm("64 segments", seckill, method.flat_out, Product(segments=64, batch=1)),
    ]
    return in_turns(stage, method, arms)


def latency(stage: Stage, method: Method) -> Section:
    """Latency at a fixed arrival rate, half of seckill's best, with `replicated` durability"""
    seckill = stage.seckill("replicated")
    best = in_turns(stage, method, [Arm("seckill, flat out", seckill, method.flat_out)])
    load = FixedRate(method.seconds, round(median(turn.rate for turn in best["seckill, flat out"]) / 2))
    services = {"seckill": seckill, "Lua": stage.lua("replicated")}
    arms = [Arm(name, service, load, lead_in=LEAD_IN) for name, service in services.items()]
    return best | in_turns(stage, method, arms)


def long_sale(stage: Stage, method: Method) -> Section:
    """One long sale, during which Redis rewrites its append-only files as it does by default"""
    tenth = method.long_sale // 10
    steps: list[Load] = [ClosedLoop(requests=tenths * tenth) for tenths in (1, 8, 1)]
    names = ("first tenth", "between", "last tenth")
    arm = Arm("the long sale", stage.seckill("replicated"), WARM_UP)
    take_turn(stage.cluster, arm)
    stage.cluster.configure("auto-aof-rewrite-percentage", 100)
    stage.callback(stage.cluster.configure, "auto-aof-rewrite-percentage", 0)
    section: Section = {name: [] for name in names}
    for number in range(method.rounds):
        announce(f"round {number + 1} of {method.rounds}")
        for name, turn in zip(names, take_steps(stage.cluster, arm, steps), strict=True):
            section[name].append(turn)
    return section


def connections(stage: Stage, method: Method) -> Section:
    """Orders a second on 1,000 connections"""
    load = replace(method.flat_out, connections=1_000)
    return in_turns(stage, method, [Arm("seckill", stage.seckill("replicated"), load)])


def scaling(stage: Stage, method: Method) -> Section:
    """Orders a second as primaries are added, each with a replica, all on this machine"""
    section: Section = {}
    # One cluster at a time, since the gossip of the others would take from it.
    for count in PRIMARY_COUNTS:
        with ExitStack() as stack:
            is_usual = count == len(stage.cluster.primaries)
            cluster = stage.cluster if is_usual else stack.enter_context(local_cluster(count))
            own = stack.enter_context(Stage(cluster, stage.programs))
            section |= in_turns(own, method, [Arm(f"{count} primaries", own.seckill("replicated"), method.flat_out)])
    return section


def in_turns(stage: Stage, method: Method, arms: list[Arm]) -> Section:
    one_for_each_service = {arm.service: arm for arm in reversed(arms)}
    for arm in one_for_each_service.values():
        take_turn(stage.cluster, replace(arm, load=WARM_UP))
    section: Section = {arm.name: [] for arm in arms}
    for number in range(method.rounds):
        # Every other round runs backwards, so that a drift favours no arm.
        for arm in arms[:: -1 if number % 2 else 1]:
            turn = take_turn(stage.cluster, arm)
            announce(f"round {number + 1} of {method.rounds}: {arm.name}: {turn.rate:,.0f} a second")
            section[arm.name].append(turn)
    return section


def announce(progress: str) -> None:
    print(f"  {progress}", file=sys.stderr)


# A section's docstring is the title of its table.
SECTIONS: dict[str, Callable[[Stage, Method], Section]] = {
    "throughput": throughput,
    "redisson": redisson,
    "sold-out": sold_out,
    "spike": spike,
    "slow-lock": slow_lock,
    "latency": latency,
    "long-sale": long_sale,
    "connections": connections,
    "scaling": scaling,
    "redisson-primary": redisson_primary,
}
# It would take a second JVM's warm-up, and no target needs it.
ONLY_ON_REQUEST = {"redisson-primary"}
