"""What is measured as instances, distance and primaries are added."""

from dataclasses import dataclass
from itertools import product

from .cluster import Cluster, local_cluster
from .load import CONNECTIONS, ClosedLoop, Tally
from .method import Method, Section
from .service import Product
from .stage import Stage
from .throttle import throttled
from .turn import Arm

SINGLE_LOCK = Product(segments=1, batch=1)
INSTANCE_COUNTS = (1, 4, 8)
PRIMARY_COUNTS = (1, 2, 4, 8)
DESIGNS = ("default", "one segment", "Lua", "single lock")


def cell(instances: int, is_far: bool) -> str:
    return f"{instances} × instance, {int(is_far)} ms"


CELLS = [cell(*shape) for shape in product(INSTANCE_COUNTS, (False, True))]


def shapes(stage: Stage, method: Method) -> Section:
    """Bare orders a second by instances and the distance to Redis, with `replicated` durability"""
    section = Section()
    for is_far in (False, True):
        # All counts take turns together, since they are compared. An idle instance costs next to nothing.
        with Stage(stage.cluster, stage.programs, is_far=is_far) as own:
            arms = []
            for own.instances in INSTANCE_COUNTS:
                seckill, name = own.seckill("replicated"), cell(own.instances, is_far)
                arms += [
                    Arm(f"{name}: one segment", seckill, method.flat_out, Product(segments=1)),
                    Arm(f"{name}: default", seckill, method.flat_out),
                    Arm(f"{name}: Lua", own.lua("replicated"), method.flat_out),
                ]
            section.arms |= method.in_turns(arms).arms
    return section


@dataclass(frozen=True)
class OnSlowRedis:
    load: ClosedLoop
    cluster: Cluster
    share: float

    def run(self, urls: list[str], product: str, first_user: int) -> Tally:
        with throttled([server.process.child.pid for server in self.cluster.servers], self.share):
            return self.load.run(urls, product, first_user)


def scale_out(stage: Stage, method: Method) -> Section:
    """Orders a second where Redis is the limit, since each of its processes has the same small share of a core"""
    section = Section()
    # One cluster at a time, since the gossip of the others would take from it.
    for count in PRIMARY_COUNTS:
        with local_cluster(count) as cluster, Stage(cluster, stage.programs) as own:
            seckill = own.seckill("replicated")
            crowd = ClosedLoop(seconds=2 * method.seconds, connections=CONNECTIONS * count)
            services = (seckill, seckill, own.lua("replicated"), seckill)
            products = (Product(), Product(segments=1), Product(), SINGLE_LOCK)
            arms = [
                Arm(f"{count} × primary: {design}", service, OnSlowRedis(crowd, cluster, method.share), product)
                for design, service, product in zip(DESIGNS, services, products, strict=True)
            ]
            section.arms |= method.in_turns(arms).arms
    return section
