"""What the service aims for. A ratio is taken within each round, and judged by the median of the rounds."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Literal

from .method import Section
from .scale import CELLS, DESIGNS, cell
from .shop import SHOP_CELLS, shape

Measure = Callable[[Section], list[float]]


@dataclass
class Target:
    name: str
    section: str
    measure: Measure
    bound: Literal["at least", "at most"]
    value: float
    unit: str = ""

    def is_met(self, rounds: list[float]) -> bool:
        return median(rounds) >= self.value if self.bound == "at least" else median(rounds) <= self.value


def ratio(arm: str, other: str, figure: str = "rate") -> Measure:
    return lambda section: [
        getattr(ours, figure) / getattr(theirs, figure)
        for ours, theirs in zip(section.arms[arm], section.arms[other], strict=True)
    ]


def figure_of(arm: str, figure: str) -> Measure:
    return lambda section: [getattr(turn, figure) for turn in section.arms[arm]]


def worst_cell(other: str, cells: list[str] = CELLS) -> Measure:
    return lambda section: min((ratio(f"{it}: default", f"{it}: {other}")(section) for it in cells), key=median)


def widest_over_best_of_one(section: Section) -> list[float]:
    return min((ratio(WIDEST, f"1 × primary: {design}")(section) for design in DESIGNS), key=median)


def over_the_better_postgres(section: Section) -> list[float]:
    return min((ratio("seckill", arm)(section) for arm in section.arms if arm.startswith("PostgreSQL")), key=median)


def all_failures(section: Section) -> list[float]:
    return [sum(turn.failures for turns in section.arms.values() for turn in turns)]


def instructions(request: str) -> Measure:
    return lambda section: [section.counts[f"seckill: {request}, 256 connections"]["instructions"]]


def highest(*starts: str) -> Measure:
    return lambda section: [max(value for name, value in section.figures.items() if name.startswith(starts))]


def lowest(*starts: str) -> Measure:
    return lambda section: [min(value for name, value in section.figures.items() if name.startswith(starts))]


def over(figure: str, other: str) -> Measure:
    return lambda section: [section.figures[figure] / section.figures[other]]


def at_least(value: float, section: str, name: str, measure: Measure) -> Target:
    return Target(name, section, measure, "at least", value)


def at_most(value: float, section: str, name: str, measure: Measure, unit: str = "") -> Target:
    return Target(name, section, measure, "at most", value, unit)


OURS, LUA = "seckill, replicated", "Lua, replicated"
FAR_8, FAR_1 = (f"{cell(instances, is_far=True)}: default" for instances in (8, 1))
WIDEST = "8 × primary: default"
SERVED = "line: seconds from the opening until all are served"
IDLE = "line: Redis commands a second, with nothing to serve"
WIDE_IDLE = over("idle Redis commands a second: 5,000 lanes", "idle Redis commands a second: 1 lane")
WIDE_POLLS = over("polls a second: 500 variants, polled", "polls a second: 1 lane")
FOUR = shape(4, 1_024)
DEFAULT_OF_FOUR = ratio(f"{FOUR}: default", f"{FOUR}: one segment")
SCARCE = [ratio(f"{it} × instance, 8 × segment", f"{it} × instance, 1 × segment", "seconds") for it in (1, 4)]
TARGETS = [
    at_most(42_000, "cost", "instructions for a purchase", instructions("purchase")),
    at_most(32_000, "cost", "instructions for a refusal with a key", instructions("refusal")),
    at_least(1.5, "shop", "paid orders over the Lua peer's, one instance", ratio("seckill", "Lua")),
    at_least(12, "shop", "paid orders over the single lock's", ratio("seckill", "single lock")),
    at_least(4, "shop", "paid orders over the better PostgreSQL peer's", over_the_better_postgres),
    at_least(0.45, "shop", "paid orders over bare ones", ratio("seckill, without retries", "seckill, bare orders")),
    at_least(0.9, "shop-instances", "paid orders over the Lua peer's, the worst cell", worst_cell("Lua", SHOP_CELLS)),
    at_least(0.9, "shop-instances", "default over one segment, 256 connections on each of 4", DEFAULT_OF_FOUR),
    at_least(1.4, "spike", "answers to a spike, over the Lua peer's", ratio("seckill", "Lua")),
    at_most(1.5, "scarce", "time for scarce variants, 8 segments over 1", SCARCE[0]),
    at_most(1.5, "scarce", "the same on 4 instances", SCARCE[1]),
    at_most(0, "scarce", "buyers who got a 503", all_failures),
    at_least(12, "throughput", "orders a second, over the single lock", ratio(OURS, "single lock, replicated")),
    at_least(1.6, "throughput", "over the Lua peer, one instance", ratio(OURS, LUA)),
    at_least(1.5, "throughput", "over the Lua peer, `primary`", ratio("seckill, primary", "Lua, primary")),
    at_least(0.55, "throughput", "as a share of the ceiling", ratio(OURS, "ceiling")),
    at_most(0.2, "throughput", "busiest primary's CPU, over the Lua peer's", ratio(OURS, LUA, "busiest_primary_us")),
    at_least(20, "redisson", "over Java and Redisson with one lock", ratio("seckill", "Redisson, one lock")),
    at_least(5, "redisson", "over Java and Redisson with segments", ratio("seckill", "Redisson, segments")),
    at_least(0.7, "shapes", "8 instances over 1, Redis 1 ms away", ratio(FAR_8, FAR_1)),
    at_least(0.95, "shapes", "default over one segment, in the worst cell", worst_cell("one segment")),
    at_least(1, "shapes", "over the Lua peer, in the worst cell", worst_cell("Lua")),
    at_least(7, "scale-out", "Redis the limit: 8 primaries over the best on 1", widest_over_best_of_one),
    at_least(15, "scale-out", "Redis the limit: over the Lua peer", ratio(WIDEST, "8 × primary: Lua")),
    at_least(0.9, "refusals", "sold out, no key, as a share of the ceiling", ratio("sold out, no key", "ceiling")),
    *(
        at_least(0.7, "refusals", f"{arm}, with a key, as a share of the ceiling", ratio(arm, "ceiling"))
        for arm in ("sold out", "not open", "paused")
    ),
    at_least(0.85, "carts", "one item of 20 variants, over a plain product", ratio("1 of 20 variants", "plain")),
    at_least(0.5, "carts", "carts of 3 from 500 variants", ratio("3 of 500 variants", "plain")),
    at_least(0.9, "carts", "answers, nine tenths on a sold-out size", ratio("nine tenths on a sold-out size", "plain")),
    at_most(1.5, "carts", "time of a spike on 10 sizes", ratio("spike, 10 sizes of 50", "spike, plain", "seconds")),
    at_least(0.85, "carts", "three variants on one pool", ratio("3 variants on one pool", "plain")),
    at_most(1.5, "carts", "time of a spike on a hall", ratio("spike, a hall of 500", "spike, plain", "seconds")),
    at_most(300, "carts", "Redis memory for an order of one item", figure_of("1 of 20 variants", "redis_bytes"), " B"),
    at_least(0.8, "line", "entries before the draw, over orders", ratio("entries before the draw", "plain orders")),
    at_least(0.8, "line", "entries after the draw, over orders", ratio("entries after it", "plain orders")),
    at_most(2, "line", "the long line, from its opening until all are served", highest(f"long {SERVED}"), " s"),
    at_most(2, "line", "that time, over the short line's", over(f"long {SERVED}", f"short {SERVED}")),
    at_most(2, "line", "until a returned unit is served", highest("long line: seconds until a returned"), " s"),
    at_least(0.5, "line", "polls of waiting orders, as a share of the ceiling", highest("long line: polls")),
    at_most(400, "line", "Redis memory for each entry", highest("long line: Redis bytes"), " B"),
    at_most(100, "line", "the service's memory with the long line", highest("long line: MiB"), " MiB"),
    at_most(1.2, "line", "work with nothing to serve, long line over short", over(f"long {IDLE}", f"short {IDLE}")),
    at_least(0.9, "wide-lines", "a light sale beside the worst line, over alone", lowest("the light sale")),
    at_most(10, "wide-lines", "the longest script", highest("ms of the longest"), " ms"),
    at_most(1.5, "wide-lines", "work with nothing to serve, 5,000 lanes over 1", WIDE_IDLE),
    at_least(0.8, "wide-lines", "polls a second, 500 variants over 1", WIDE_POLLS),
    at_most(1, "wide-lines", "first served of 5,000 lanes", highest("seconds until the first is served: 5,000"), " s"),
    at_most(1, "staff", "a user's orders across all products", highest("seconds to find a user's"), " s"),
    at_most(2, "staff", "a payment in one sale", highest("seconds to find a payment"), " s"),
    at_least(0.9, "staff", "a live sale during searches, over alone", ratio("during searches", "alone")),
    at_most(5, "staff", "the long sale's report", highest("seconds for the report"), " s"),
    at_most(3, "recovery", "from an empty Redis to the next sale", highest("seconds to heal"), " s"),
    at_most(30, "recovery", "the longer of backup and restore", highest("seconds to back", "seconds to restore"), " s"),
    at_most(150, "recovery", "the instance's memory meanwhile", highest("MiB"), " MiB"),
    at_least(0.85, "sign-in", "orders with JWKS and returning buyers, over none", ratio("JWKS", "no token")),
    at_least(5_000, "webhooks", "webhooks a second, to a local endpoint", highest("a second, to a local")),
    at_least(500, "webhooks", "to one that takes 100 ms", highest("a second, to one that")),
    at_most(500, "webhooks", "from an order to its webhook, p99", highest("ms from an order"), " ms"),
    at_most(100, "webhooks", "the sink's memory with its endpoint down", highest("MiB"), " MiB"),
    at_least(30, "slow-lock", "64 segments over one, 1 ms in the lock", ratio("64 segments", "1 segment")),
    at_most(1, "latency", "p99 at half of the best rate, over the Lua peer's", ratio("seckill", "Lua", "p99_ms")),
    at_least(0.95, "long-sale", "the long sale's last tenth, over its first", ratio("last tenth", "first tenth")),
    at_most(300, "long-sale", "Redis memory for each order", figure_of("last tenth", "redis_bytes"), " B"),
    at_most(64, "connections", "memory at 1,000 connections", figure_of("seckill", "peak_memory_mib"), " MiB"),
    at_most(200, "idle", "idle products: Redis commands a second", highest("Redis commands")),
    at_least(0.95, "idle", "idle products: a live sale's rate", ratio("beside them", "alone, not scraped")),
    at_most(1, "idle", "idle products: the list's first page", highest("seconds for the list's first"), " s"),
    at_most(100, "idle", "idle products: memory", highest("MiB, idle"), " MiB"),
    at_most(256, "idle", "memory after 50 scrapes at once", highest("MiB, after"), " MiB"),
    at_least(0.8, "overload", "orders at 10× overload, over the best rate", ratio("at ten times that", "best")),
    at_most(0, "overload", "confirms refused at 10× overload", highest("confirms refused")),
    at_most(256, "bounds", "memory under exports or unfinished heads", highest("MiB"), " MiB"),
]
