"""Is the sale going well?

Every instance reports the same stock, so those queries take the `max`. Counts of requests are summed.
"""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models.dashboard import VariableRefresh, VariableSort

from panels import DATA_SOURCE, WINDOW, board, figure, graph, quantile, quantiles

PRODUCT = 'product="$product"'
LATENCY = f"rate(seckill_purchase_duration_seconds_bucket{{{PRODUCT}}}{WINDOW})"


def units(state: str) -> str:
    return f'max(seckill_product_units{{{PRODUCT}, state="{state}"}})'


def purchases(outcomes: str) -> str:
    return f'rate(seckill_purchases_total{{{PRODUCT}, outcome=~"{outcomes}"}}{WINDOW})'


def build() -> dashboard.Dashboard:
    glance = [
        figure("Available", "Units that can be bought now.", units("available"), unit="locale"),
        figure("Held", "Units of orders that await payment.", units("held"), unit="locale"),
        figure("Sold", "Units of confirmed orders.", units("sold"), unit="locale"),
        figure("Orders a second", "New orders, on all instances.", f"sum({purchases('created')})"),
        figure(
            "Failing",
            "The share of purchases answered 503. Being told that it is sold out is no failure.",
            f"sum({purchases('busy|unavailable|outcome_unknown')}) / clamp_min(sum({purchases('.+')}), 1e-9)",
            unit="percentunit",
            red_from=0.01,
        ),
        figure(
            "p99 latency", "From a purchase's arrival to its answer.", quantile(99, LATENCY), unit="s", red_from=0.5
        ),
    ]
    stock = [
        graph(
            "Stock",
            "The top edge is the product's total, which only a restock moves.",
            {"{{state}}": f"max by (state) (seckill_product_units{{{PRODUCT}}})"},
            stacked=True,
        ),
        graph(
            "Available in each segment",
            "Segments drain side by side. One that runs short takes from the others.",
            {"#{{segment}}": f'max by (segment) (seckill_segment_units{{{PRODUCT}, state="available"}})'},
        ),
    ]
    buyers = [
        graph(
            "Answers a second",
            "What buyers were told.",
            {"{{outcome}}": f"sum by (outcome) ({purchases('.+')})"},
            stacked=True,
        ),
        graph("Latency", "From a purchase's arrival to its answer.", quantiles(LATENCY), unit="s"),
    ]
    pressure = [
        graph(
            "Waiting requests",
            "On each instance. A segment answers busy once 2,000 purchases wait for it.",
            {"{{instance}}": f"sum by (instance) (seckill_queue_depth{{{PRODUCT}}})"},
        ),
        graph(
            "Transfers a second",
            "Stock moving between segments, which is usual as a sale nears its end.",
            {"transfers": f"sum(rate(seckill_transfers_total{{{PRODUCT}}}{WINDOW}))"},
        ),
        graph(
            "Order changes a second",
            "What becomes of held orders. Cancelled and expired ones return their units.",
            {"{{status}}": f"sum by (status) (rate(seckill_order_changes_total{{{PRODUCT}}}{WINDOW}))"},
            stacked=True,
        ),
    ]
    line = [
        graph(
            "Waiting in line",
            "Entries that have not been served. It is empty for a product without a line.",
            {"waiting": f"max(seckill_line_waiting{{{PRODUCT}}})"},
        ),
        graph(
            "Entries served a second",
            "On all instances. It follows the units that are free, and the line's per_second.",
            {"served": f"sum(rate(seckill_line_served_total{{{PRODUCT}}}{WINDOW}))"},
        ),
    ]
    health = [
        figure("Instances down", "That Prometheus cannot scrape.", 'sum(1 - up{job="seckill"})', red_from=1),
        figure(
            "Primaries out of reach",
            "That some instance cannot reach.",
            "sum(1 - min by (node) (seckill_redis_up))",
            red_from=1,
        ),
        figure(
            "Fewest healthy replicas",
            "With none, a primary's orders would be lost with it.",
            "min(seckill_redis_healthy_replicas)",
            red_below=1,
        ),
        figure(
            "Unreadable segments",
            "While there are any, the product's stock is unknown.",
            f"max(seckill_unreadable_segments{{{PRODUCT}}})",
            red_from=1,
        ),
    ]
    forgetting = [
        figure(
            "Halted products",
            "Of all products. Redis has lost some of each for good, and each waits for a restore.",
            "max(seckill_halted_products)",
            red_from=1,
        ),
        graph(
            "Healings",
            "Since each instance started: the times that Redis lost a product's writes, and they were put back.",
            {"{{instance}}": "sum by (instance) (seckill_healings_total)"},
        ),
    ]
    redis = [
        graph(
            "Redis p99 round trip",
            "To each primary, the wait for its replicas included.",
            {
                "{{node}}": "histogram_quantile(0.99, sum by (node, le) "
                f"(rate(seckill_redis_round_trip_seconds_bucket{WINDOW})))"
            },
            unit="s",
        ),
        graph(
            "Redis errors a second",
            "Round trips that failed.",
            {"{{node}}": f"sum by (node) (rate(seckill_redis_errors_total{WINDOW}))"},
        ),
    ]
    product = (
        dashboard.QueryVariable("product")
        .label("Product")
        .datasource(DATA_SOURCE)
        .query("label_values(seckill_product_info, product)")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        # The load tests' ids end in the time, so the latest comes first.
        .sort(VariableSort.ALPHABETICAL_DESC)
    )
    sections = {
        "The sale": [glance, stock],
        "Buyers": [buyers, pressure],
        "The line": [line],
        "Health": [health, redis, forgetting],
    }
    return board("Sale", "Is the sale going well?", sections).with_variable(product)
