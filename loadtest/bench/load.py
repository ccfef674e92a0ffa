"""The outside load tools: wrk for a closed loop, oha for a fixed arrival rate."""

import json
import os
from abc import ABC, abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from .process import BenchError, output_of

CONNECTIONS = 256
SCRIPT = Path(__file__).with_name("buyers.lua")
ANSWER_TIMEOUT = "10s"
MOST_SECONDS = 600
# The script numbers its users with eight digits, and each of up to eight instances gets its own range.
MOST_REQUESTS = 10_000_000
# oha cannot count, and draws each body from a file. With this many for each request, 1 in 40 is drawn again.
BODIES_FOR_EACH_REQUEST = 20


@dataclass
class Tally:
    """Of purchases. The times take in the confirms too."""

    answers: int
    # With a status of 400 or more.
    refused: int
    # Requests without an answer in time.
    lost: int
    seconds: float
    p50_ms: float
    p99_ms: float
    replayed: int = 0
    refused_confirms: int = 0

    @property
    def acknowledged(self) -> int:
        return self.answers - self.refused - self.replayed


class Load(Protocol):
    def run(self, urls: list[str], product: str, first_user: int) -> Tally: ...


class Tool(ABC):
    """Runs once for each instance, all at the same time. A percentile is that of the slowest instance."""

    def run(self, urls: list[str], product: str, first_user: int) -> Tally:
        def run_one(index: int) -> Tally:
            return self.run_share(urls[index], product, first_user + index * MOST_REQUESTS, len(urls))

        with ThreadPoolExecutor(len(urls)) as pool:
            parts = [vars(tally) for tally in pool.map(run_one, range(len(urls)))]
        times = {name: max(part[name] for part in parts) for name in ("seconds", "p50_ms", "p99_ms")}
        return Tally(**{name: sum(part[name] for part in parts) for name in parts[0]} | times)

    @abstractmethod
    def run_share(self, url: str, product: str, first_user: int, shares: int) -> Tally: ...


@dataclass(frozen=True)
class ClosedLoop(Tool):
    """Each connection buys again as soon as it is answered, until the seconds or the requests are used up."""

    seconds: float = MOST_SECONDS
    requests: int = MOST_REQUESTS
    connections: int = CONNECTIONS
    with_key: bool = True
    confirms: bool = False
    # In each cart, drawn from this many variants. None for a product without variants.
    items: int = 0
    variants: int = 0
    # Of the crowd, that ask for the first variant. If any do, nobody else does.
    tenths_on_the_first: int = 0
    # Each item's quantity is drawn from 1 to this.
    largest: int = 1
    # Of the purchases, that repeat a recent one. `requests` does not count them.
    tenths_retried: int = 0
    # A file with a header for each of a few users, who come again and again.
    returning: Path | None = None

    def run_share(self, url: str, product: str, first_user: int, shares: int) -> Tally:
        # The script ends the run long before this.
        limit, connections = round(self.seconds) + 20, self.connections // shares
        flags = ("-t", 1, "-c", connections, "-d", limit, "--timeout", ANSWER_TIMEOUT, "-s", SCRIPT)
        habits = ("key" if self.with_key else "no-key", "confirm" if self.confirms else "no-confirm")
        carts = (self.items, self.variants, self.tenths_on_the_first, self.largest)
        repeats = (self.tenths_retried, *filter(None, [self.returning]))
        arguments = (product, connections, first_user, self.requests // shares, self.seconds, *habits, *carts)
        output = output_of("wrk", *map(str, (*flags, url, "--", *arguments, *repeats)), seconds=2 * limit)
        tally = Tally(**json.loads(output.splitlines()[-1]))
        if tally.seconds >= min(limit, MOST_SECONDS):
            raise BenchError(f"{url} did not answer every request in {tally.seconds:.0f} s:\n{output}")
        return tally


@dataclass(frozen=True)
class FixedRate(Tool):
    """Latency includes the time that a request waits for a free connection."""

    seconds: float
    rate: int
    connections: int = CONNECTIONS

    def run_share(self, url: str, product: str, first_user: int, shares: int) -> Tally:
        rate, connections = self.rate // shares, self.connections // shares
        requests = round(rate * self.seconds)
        # In memory: on a disk, it would hold up Redis's own writes.
        with open(os.memfd_create("bodies"), "w") as bodies:
            users = range(first_user, first_user + requests * BODIES_FOR_EACH_REQUEST)
            bodies.writelines(
                f'{{"product_id":"{product}","user_id":"buyer-{user:08}",'
                f'"idempotency_key":"00000000-5ec0-4111-8000-{user:012}"}}\n'
                for user in users
            )
            bodies.flush()
            pace = ("-n", requests, "-q", rate, "--latency-correction", "-c", connections, "-t", ANSWER_TIMEOUT)
            request = ("-m", "POST", "-T", "application/json", "-Z", f"/proc/{os.getpid()}/fd/{bodies.fileno()}")
            flags = ("--no-tui", "--output-format", "json", "--worker-threads", 1, *pace, *request)
            report = json.loads(output_of("oha", *map(str, flags), f"{url}/purchase", seconds=MOST_SECONDS))
        statuses = {int(status): count for status, count in report["statusCodeDistribution"].items()}
        return Tally(
            answers=sum(statuses.values()),
            refused=sum(count for status, count in statuses.items() if status >= 400),
            replayed=statuses.get(200, 0),
            lost=sum(report["errorDistribution"].values()),
            seconds=report["summary"]["total"],
            p50_ms=(report["latencyPercentiles"]["p50"] or 0) * 1e3,
            p99_ms=(report["latencyPercentiles"]["p99"] or 0) * 1e3,
        )


def polls_a_second(url: str, orders: list[str], seconds: float) -> float:
    flags = ("-t", 1, "-c", CONNECTIONS, "-d", max(1, round(seconds)), "-s", SCRIPT.with_name("polls.lua"))
    return float(output_of("wrk", *map(str, flags), url, "--", *orders, seconds=MOST_SECONDS).splitlines()[-1])


def poll_steadily(urls: list[str], rate: int, seconds: float) -> None:
    with open(os.memfd_create("urls"), "w") as file:
        print(*urls, sep="\n", file=file, flush=True)
        flags = ("--no-tui", "--worker-threads", 1, "-q", rate, "-z", f"{seconds}s", "--urls-from-file")
        output_of("oha", *map(str, flags), f"/proc/{os.getpid()}/fd/{file.fileno()}", seconds=MOST_SECONDS)
