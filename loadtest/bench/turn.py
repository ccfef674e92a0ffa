"""One turn of one arm: a new product, the load, the audit, and an empty Redis again."""

import resource
from dataclasses import dataclass, field, replace

from .load import ClosedLoop, Load, Tally
from .process import BenchError
from .service import Books, Product, Service


@dataclass(frozen=True)
class Arm:
    name: str
    service: Service
    load: Load
    product: Product = field(default_factory=Product)
    # Requests that go to the same product first, and are audited but not measured.
    lead_in: int = 0


@dataclass
class Turn:
    """Rates and costs are for each order, or where the stock runs out, for each answer."""

    rate: float
    seconds: float
    p50_ms: float
    p99_ms: float
    service_us: float
    primaries_us: list[float]
    all_replicas_us: float
    load_tool_us: float
    acknowledged: int
    # Answers that were neither an order nor "sold out", and requests without one.
    failures: int = 0
    redis_bytes: float = 0
    peak_memory_mib: float = 0

    @property
    def busiest_primary_us(self) -> float:
        return max(self.primaries_us)


def take_turn(arm: Arm) -> Turn:
    return take_steps(arm, [arm.load])[0]


def take_steps(arm: Arm, steps: list[Load]) -> list[Turn]:
    """Measures each step by itself, all on one product."""
    product, cluster = replace(arm.product, id=Product().id), arm.service.cluster
    empty = cluster.used_memory()
    arm.service.create(product)
    tallies = [ClosedLoop(requests=arm.lead_in).run(arm.service.front_doors, product.id, 1)] if arm.lead_in else []
    turns = []
    for load in steps:
        before = cpu_seconds(arm.service)
        tally = load.run(
            arm.service.front_doors, product.id, 1 + sum(earlier.answers + earlier.lost for earlier in tallies)
        )
        after = cpu_seconds(arm.service)
        tallies.append(tally)
        is_sold_out = product.turns_some_away or sum(each.acknowledged for each in tallies) >= product.most_units
        served = tally.answers if is_sold_out else tally.acknowledged - tally.refused_confirms
        if served == 0:
            raise BenchError(f"{arm.name} served nobody:\n{arm.service.processes[0].log()[-2000:]}")
        tool, service, replicas, *primaries = (
            (end - start) * 1e6 / served for start, end in zip(before, after, strict=True)
        )
        times = (tally.seconds, tally.p50_ms, tally.p99_ms)
        turns.append(Turn(served / tally.seconds, *times, service, primaries, replicas, tool, tally.acknowledged))

    last = turns[-1]
    last.redis_bytes = (cluster.used_memory() - empty) / max(1, sum(tally.acknowledged for tally in tallies))
    last.peak_memory_mib = arm.service.peak_memory_mib()
    if books := arm.service.audit(product):
        last.failures = books.failures + sum(tally.lost + tally.refused_confirms for tally in tallies)
        if faults := faults_in(books, product, tallies, arm.load):
            raise BenchError(f"the books of {arm.name} are wrong: {'; '.join(faults)}")
    arm.service.delete(product)
    cluster.settle()
    return turns


def faults_in(books: Books, product: Product, tallies: list[Tally], load: Load) -> list[str]:
    acknowledged = sum(tally.acknowledged for tally in tallies)
    unknown = books.failures + sum(tally.lost for tally in tallies)
    told_sold_out = sum(tally.refused for tally in tallies) - books.failures
    faults = list(books.violations)
    units = max(1, load.items) if isinstance(load, ClosedLoop) else 1
    if not units * acknowledged <= books.sold <= min(units * (acknowledged + unknown), product.most_units):
        faults.append(f"{acknowledged} orders of {units} were acknowledged, and {books.sold} units are booked")
    if told_sold_out > 0 and not product.turns_some_away and books.sold < product.most_units:
        faults.append(f"{told_sold_out} buyers were turned away with {product.stock - books.sold} units left")
    unpaid = unknown + sum(tally.refused_confirms for tally in tallies)
    if isinstance(load, ClosedLoop) and load.confirms and books.held > unpaid:
        faults.append(f"{books.held} orders are still held")
    return faults


def cpu_seconds(service: Service) -> list[float]:
    """Of the load tool, the service, all replicas, and each primary."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return [
        children.ru_utime + children.ru_stime,
        sum(process.cpu_seconds() for process in service.processes),
        sum(replica.process.cpu_seconds() for replica in service.cluster.replicas),
        *(primary.cpu_seconds() for primary in service.cluster.primaries),
    ]
