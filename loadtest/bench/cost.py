"""What one request costs, in counts that a busy machine does not bend. The service runs under callgrind."""

import re
import time
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from shutil import copy

from .load import ClosedLoop
from .method import Method, Section, announce
from .process import BenchError, output_of
from .service import Product, Service
from .stage import Stage
from .turn import faults_in

CALLGRIND = (
    *("valgrind", "--quiet", "--tool=callgrind", "--fair-sched=yes", "--collect-systime=yes"),
    *("--compress-strings=no", "--callgrind-out-file=counts"),
)
ALLOCATOR = re.compile(r"mi_w?(m|z|re)alloc")
# Outside callgrind this reads the clock without entering the kernel.
NO_SYSTEM_CALL = "clock_gettime"
CONNECTION_COUNTS = (32, 256)
REQUESTS = 4_000
# Enough to sell a scarce product out, and to compile each path that the requests take.
LEAD_IN = 600
IDLE_SECONDS = 2
# A start has work of its own.
START_SECONDS = 2
UNITS = ("instructions", "allocations", "system calls", "round trips to Redis", "commands in Redis")


@dataclass(frozen=True)
class Counts:
    instructions: float
    allocations: float
    system_calls: float
    round_trips: float
    commands: float

    def __sub__(self, other: "Counts") -> "Counts":
        return Counts(*(own - others for own, others in zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, factor: float) -> "Counts":
        return Counts(*(own * factor for own in astuple(self)))


def read_profile(path: Path, in_redis: Counts) -> Counts:
    """A line of costs belongs to the last `fn=`, unless it follows `calls=`, where it repeats the callee's costs."""
    instructions = allocations = system_calls = 0
    function, callee, is_of_a_call = "", "", False
    for line in path.read_text().splitlines():
        name, _, value = line.partition("=")
        if name == "fn":
            function = value
        elif name == "cfn":
            callee = value
        elif name == "calls":
            is_of_a_call, enters_the_allocator = True, ALLOCATOR.match(callee) and "mi_" not in function[:4]
            allocations += int(value.split()[0]) if enters_the_allocator else 0
        elif re.match(r"[-+*\d]", line):
            _, own_instructions, own_system_calls, *_ = ("0", "0", "0") if is_of_a_call else (*line.split(), "0", "0")
            instructions += int(own_instructions)
            system_calls += 0 if function.startswith(NO_SYSTEM_CALL) else int(own_system_calls)
            is_of_a_call = False
    return replace(in_redis, instructions=instructions, allocations=allocations, system_calls=system_calls)


class Meter:
    """Counts one instance's work, less what it does when idle."""

    def __init__(self, service: Service, profiles: Path) -> None:
        self.service, self.process, self.profiles = service, service.processes[0], profiles
        time.sleep(START_SECONDS)
        self._begin()
        time.sleep(IDLE_SECONDS)
        counts, seconds = self._end("idle")
        self.idle = counts * (1 / seconds)

    def each_request(self, name: str, product: Product, load: ClosedLoop) -> Counts:
        product = replace(product, id=Product().id)
        self.service.create(product)
        lead_in = replace(load, requests=LEAD_IN).run(self.service.urls, product.id, 1)
        self._begin()
        tally = load.run(self.service.urls, product.id, 1 + LEAD_IN)
        counts, seconds = self._end(f"{name}, {load.connections}")
        if (books := self.service.audit(product)) and (faults := faults_in(books, product, [lead_in, tally], load)):
            raise BenchError(f"the books of {name} are wrong: {'; '.join(faults)}")
        self.service.delete(product)
        return (counts - self.idle * seconds) * (1 / tally.answers)

    def _begin(self) -> None:
        output_of("callgrind_control", "--zero", str(self.process.child.pid))
        self.began, self.redis_before = time.monotonic(), self._redis_counts()

    def _end(self, name: str) -> tuple[Counts, float]:
        in_redis = self._redis_counts() - self.redis_before
        output_of("callgrind_control", "--dump", str(self.process.child.pid))
        seconds = time.monotonic() - self.began
        dump = max(self.process.log_path.parent.glob("counts.*"), key=lambda path: int(path.suffix[1:]))
        self.profiles.mkdir(parents=True, exist_ok=True)
        return read_profile(Path(copy(dump, self.profiles / re.sub(r"\W+", "-", name))), in_redis), seconds

    def _redis_counts(self) -> Counts:
        """A primary also reads its replica's acknowledgements, which are no round trips of the service."""
        infos = [primary.ask("INFO", "all") for primary in self.service.cluster.primaries]
        acknowledgements = sum(info.get("cmdstat_replconf", {}).get("calls", 0) for info in infos)
        reads, commands = (sum(info[f"total_{name}_processed"] for info in infos) for name in ("reads", "commands"))
        return Counts(0, 0, 0, reads - acknowledgements, commands - acknowledgements)


def cost(stage: Stage, method: Method) -> Section:
    """The cost of one request with a key, on one instance with `replicated` durability"""
    stage.launcher = CALLGRIND
    # Under callgrind a request takes fifty times as long.
    services = {
        "seckill": lambda: stage.seckill("replicated", "--request-timeout", "60s"),
        "Lua": lambda: stage.lua("replicated"),
        "ceiling": stage.ceiling,
    }
    rows: dict[str, Counts] = {}
    for name, start in services.items():
        meter = Meter(start(), stage.programs.peers.parent / "profiles" / name)
        for connections in CONNECTION_COUNTS:
            announce(f"{name}, {connections} connections")
            load = ClosedLoop(requests=REQUESTS, connections=connections)
            costs = {"purchase": meter.each_request("purchase", Product(), load)}
            if name != "ceiling":
                held = Product(hold_seconds=600)
                paid = meter.each_request("paid order", held, replace(load, confirms=True))
                costs["confirm"] = paid - meter.each_request("hold", held, load)
                costs["refusal"] = meter.each_request("refusal", Product(stock=100), load)
            rows |= {f"{name}: {request}, {connections} connections": counts for request, counts in costs.items()}
    return Section(counts={name: dict(zip(UNITS, astuple(row), strict=True)) for name, row in rows.items()})
