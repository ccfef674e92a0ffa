"""The arms of a section take turns, so that a machine's slow moment is shared among them."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .load import ClosedLoop
from .turn import Arm, Turn, take_turn

WARM_UP = ClosedLoop(seconds=0.5)


@dataclass
class Section:
    # Each arm's turns, one for each round.
    arms: dict[str, list[Turn]] = field(default_factory=dict)
    # What was measured once, beside them.
    figures: dict[str, float] = field(default_factory=dict)
    # For each kind of request, what it costs in each unit.
    counts: dict[str, dict[str, float]] = field(default_factory=dict)
    # The share of the cores' time that a virtual machine's host gave to others meanwhile.
    stolen: float = 0


@dataclass
class Method:
    rounds: int
    seconds: float
    jvm_warm_up: int
    long_sale: int
    idle_products: int
    # Of a core, for each Redis process, where Redis is to be the limit.
    share: float

    @property
    def flat_out(self) -> ClosedLoop:
        return ClosedLoop(seconds=self.seconds)

    def in_turns(self, arms: list[Arm]) -> Section:
        one_for_each_service = {arm.service: arm for arm in reversed(arms)}
        for arm in one_for_each_service.values():
            take_turn(replace(arm, load=WARM_UP, product=replace(arm.product, variants=())))
        section = Section({arm.name: [] for arm in arms})
        for number in range(self.rounds):
            # Every other round runs backwards, so that a drift favours no arm.
            for arm in arms[:: -1 if number % 2 else 1]:
                turn = take_turn(arm)
                announce(f"round {number + 1} of {self.rounds}: {arm.name}: {turn.rate:,.0f} a second")
                section.arms[arm.name].append(turn)
        return section


def announce(progress: str) -> None:
    print(f"  {progress}", file=sys.stderr)


def seconds_for(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began
