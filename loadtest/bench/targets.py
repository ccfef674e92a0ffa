"""What the service aims for. A ratio is taken within each round, and judged by the median of the rounds."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import Literal

from .sections import Section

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
        for ours, theirs in zip(section[arm], section[other], strict=True)
    ]


def figure_of(arm: str, figure: str) -> Measure:
    return lambda section: [getattr(turn, figure) for turn in section[arm]]


OURS = "seckill, replicated"
TARGETS = [
    Target(
        "orders a second, over the single lock", "throughput", ratio(OURS, "single lock, replicated"), "at least", 12
    ),
    Target(
        "over one Lua script for each request, `primary`",
        "throughput",
        ratio("seckill, primary", "Lua, primary"),
        "at least",
        1.5,
    ),
    Target("over Java and Redisson with one lock", "redisson", ratio("seckill", "Redisson, one lock"), "at least", 20),
    Target("over Java and Redisson with segments", "redisson", ratio("seckill", "Redisson, segments"), "at least", 5),
    Target("as a share of the ceiling, `replicated`", "throughput", ratio(OURS, "ceiling"), "at least", 0.55),
    Target(
        '"sold out" as a share of the ceiling, no key', "sold-out", ratio("seckill, no key", "ceiling"), "at least", 0.9
    ),
    Target(
        '"sold out" as a share of the ceiling, with a key',
        "sold-out",
        ratio("seckill, with a key", "ceiling"),
        "at least",
        0.7,
    ),
    Target(
        "busiest primary's CPU for each order, over the Lua peer's",
        "throughput",
        ratio(OURS, "Lua, replicated", "busiest_primary_us"),
        "at most",
        0.2,
    ),
    Target("64 segments over one, 1 ms in the lock", "slow-lock", ratio("64 segments", "1 segment"), "at least", 30),
    Target(
        "p99 at half of the best rate, over the Lua peer's", "latency", ratio("seckill", "Lua", "p99_ms"), "at most", 1
    ),
    Target(
        "rate in the long sale's last tenth, over its first",
        "long-sale",
        ratio("last tenth", "first tenth"),
        "at least",
        0.95,
    ),
    Target("Redis memory for each order", "long-sale", figure_of("last tenth", "redis_bytes"), "at most", 300, " B"),
    Target(
        "the service's memory at 1,000 connections",
        "connections",
        figure_of("seckill", "peak_memory_mib"),
        "at most",
        64,
        " MiB",
    ),
]
