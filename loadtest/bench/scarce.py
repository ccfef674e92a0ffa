"""The end of a sale, where nearly every order needs units from another segment."""

from dataclasses import replace

from .carts import with_variants
from .load import ClosedLoop
from .method import Method, Section
from .stage import Stage
from .turn import Arm

VARIANTS, UNITS_OF_EACH = 500, 3
# The crowd draws its variants, and this many buyers ask for each at least three times.
BUYERS = 10_000


def scarce(stage: Stage, method: Method) -> Section:
    """A crowd of 10,000 that sells out 500 variants of 3 units"""
    load = ClosedLoop(requests=BUYERS, items=1, variants=VARIANTS)
    product, arms = with_variants(*[UNITS_OF_EACH] * VARIANTS), []
    for stage.instances in (1, 4):
        seckill = stage.seckill("replicated")
        for segments in (1, 8):
            name = f"{stage.instances} × instance, {segments} × segment"
            arms.append(Arm(name, seckill, load, replace(product, segments=segments)))
    return method.in_turns(arms)
