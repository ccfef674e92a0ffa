"""The results as Markdown. A figure is the median of the rounds, with the lowest and highest in brackets."""

from collections.abc import Iterable
from statistics import median

from .method import Section
from .sections import SECTIONS
from .targets import TARGETS
from .turn import Turn

ARM_COLUMNS = [
    *("arm", "a second", "seconds", "p50 ms", "p99 ms"),
    *("service µs", "each primary µs", "all replicas µs", "load tool µs", "acknowledged", "failures"),
]


def section_report(name: str, section: Section) -> str:
    parts = [f"## {SECTIONS[name].__doc__}\n"]
    if section.arms:
        parts.append(table(ARM_COLUMNS, (arm_row(*arm) for arm in section.arms.items())))
    if section.figures:
        parts.append(table(["figure", "measured"], ([what, number(value)] for what, value in section.figures.items())))
    if section.counts:
        rows = ([request, *map(number, counts.values())] for request, counts in section.counts.items())
        parts.append(table(["request", *next(iter(section.counts.values()))], rows))
    if section.stolen >= 0.01:
        parts.append(f"The host gave {section.stolen:.0%} of this machine's time to others, which bends the figures.\n")
    return "\n".join(parts)


def arm_row(name: str, turns: list[Turn]) -> list[str]:
    # The busiest first, since which primary that is may change from round to round.
    primaries = zip(*(sorted(turn.primaries_us, reverse=True) for turn in turns), strict=True)
    return [
        name,
        spread([turn.rate for turn in turns]),
        number(median(turn.seconds for turn in turns)),
        number(median(turn.p50_ms for turn in turns)),
        spread([turn.p99_ms for turn in turns]),
        spread([turn.service_us for turn in turns]),
        ", ".join(f"{median(rounds):.1f}" for rounds in primaries),
        number(median(turn.all_replicas_us for turn in turns)),
        number(median(turn.load_tool_us for turn in turns)),
        f"{median(turn.acknowledged for turn in turns):,.0f}",
        f"{sum(turn.failures for turn in turns):,}",
    ]


def targets_report(sections: dict[str, Section]) -> str:
    rows = []
    for target in TARGETS:
        if target.section in sections:
            rounds = target.measure(sections[target.section])
            goal = f"{target.bound} {target.value:g}{target.unit}"
            rows.append([target.name, goal, spread(rounds, target.unit), "met" if target.is_met(rounds) else "missed"])
    return f"## Targets\n\n{table(['measure', 'target', 'measured', 'result'], rows)}" if rows else ""


def table(columns: list[str], rows: Iterable[list[str]]) -> str:
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [columns, ["---"] * len(columns), *rows])


def spread(rounds: list[float], unit: str = "") -> str:
    middle = number(median(rounds)) + unit
    return f"{middle} ({number(min(rounds))} to {number(max(rounds))})" if len(rounds) > 1 else middle


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
