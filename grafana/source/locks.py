"""The single lock on the left, segments on the right."""

from collections.abc import Callable

from grafana_foundation_sdk.builders import dashboard

from panels import WINDOW, Panel, board, figure, graph, quantiles

# A product's settings decide its side, so a comparison shows up without being picked.
SIDES = {"Single lock": 'segments="1", batch="1"', "Segmented": 'segments!="1"'}


def of_side(side: str, series: str) -> str:
    return f"{series} and on (product) seckill_product_info{{{SIDES[side]}}}"


def rate(side: str, counter: str) -> str:
    return of_side(side, f"rate({counter}{WINDOW})")


def orders(side: str) -> str:
    created = rate(side, 'seckill_purchases_total{outcome="created"}')
    return f"sum({created})"


def peak(side: str) -> Panel:
    return figure(f"{side}: peak orders a second", "The most in the time shown.", orders(side), is_peak=True)


def queue(side: str) -> Panel:
    waiting = of_side(side, "seckill_queue_depth")
    return graph(
        f"{side}: waiting requests",
        "For each segment's lock, on all instances.",
        {"#{{segment}}": f"sum by (segment) ({waiting})"},
        stacked=True,
    )


def timing(name: str, description: str, histogram: str) -> Callable[[str], Panel]:
    return lambda side: graph(f"{side}: {name}", description, quantiles(rate(side, f"{histogram}_bucket")), unit="s")


def batch(side: str) -> Panel:
    mean = f"sum({rate(side, 'seckill_batch_size_sum')}) / sum({rate(side, 'seckill_batch_size_count')})"
    return graph(f"{side}: requests in one hold", "The mean batch.", {"mean": mean})


def primaries(side: str) -> Panel:
    # Every instance reports the same counter.
    ordered = f"max by (product, segment, node) ({rate(side, 'seckill_segment_ordered_units_total')})"
    return graph(
        f"{side}: each primary's share",
        "Of the units ordered. One lock lives on one primary, however many the cluster has.",
        {"{{node}}": f"sum by (node) ({ordered}) / scalar(sum({ordered}))"},
        unit="percentunit",
        stacked=True,
    )


def side_by_side(*panels: Callable[[str], Panel]) -> list[list[Panel]]:
    return [[panel(side) for side in SIDES] for panel in panels]


def build() -> dashboard.Dashboard:
    both = graph("Orders a second, both sides", "On one scale.", {side: orders(side) for side in SIDES})
    latency = timing("latency", "From a purchase's arrival to its answer.", "seckill_purchase_duration_seconds")
    wait = timing("lock wait", "From joining the queue to the grant of the lock.", "seckill_lock_wait_seconds")
    hold = timing("lock hold", "From the grant of the lock to the acknowledged commit.", "seckill_lock_hold_seconds")
    sections = {
        "Throughput": [*side_by_side(peak), [both], *side_by_side(latency)],
        "At the lock": side_by_side(queue, wait, hold, batch),
        "Redis": side_by_side(primaries),
    }
    return board("Locks", "The single lock and segmented stock, side by side.", sections)
