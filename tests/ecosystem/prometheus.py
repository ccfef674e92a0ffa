"""Asks the stack's Prometheus."""

import math

from processes import PATIENCE
from service import http
from stack import Stack


def ask(stack: Stack, path: str, **parameters) -> dict:
    reply = http.get(f"{stack.url('prometheus')}/api/v1/{path}", params=parameters, timeout=PATIENCE).json()
    assert reply["status"] == "success", (parameters, reply)
    return reply["data"]


def now(stack: Stack, query: str) -> list[float]:
    return [float(series["value"][1]) for series in ask(stack, "query", query=query)["result"]]


def history(stack: Stack, query: str, start: float, end: float) -> list[tuple[dict, list[float]]]:
    """The labels and values of each series that has something to draw."""
    result = ask(stack, "query_range", query=query, start=start, end=end, step=1)["result"]
    drawn = [(series["metric"], [float(value) for _, value in series["values"]]) for series in result]
    drawn = [(labels, list(filter(math.isfinite, values))) for labels, values in drawn]
    return [(labels, values) for labels, values in drawn if values]
