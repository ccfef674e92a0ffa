"""The two kinds of panel, and the frame that both dashboards share."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model

DATA_SOURCE = style.DataSourceRef(type_val="prometheus", uid="prometheus")
TAG = "seckill"
WINDOW = "[$__rate_interval]"
UNKNOWN = "unknown"

# A series with one of these names has the same colour in every panel.
COLOURS = {
    "green": "available|created|confirmed",
    "yellow": "held",
    "blue": "sold|sold_out",
    "purple": "replayed",
    "orange": "busy",
    "red": "unavailable|outcome_unknown",
}

Panel = stat.Panel | timeseries.Panel
Queries = Mapping[str, str]
"""PromQL, by the legend of its series."""


def graph(title: str, description: str, queries: Queries, *, unit: str = "short", stacked: bool = False) -> Panel:
    stacking = style.StackingMode.NORMAL if stacked else style.StackingMode.NONE
    panel = (
        timeseries.Panel()
        .height(8)
        .min(0)
        .fill_opacity(45 if stacked else 8)
        .show_points(style.VisibilityMode.NEVER)
        .stacking(common.StackingConfig().mode(stacking))
        .legend(common.VizLegendOptions().show_legend(True).placement(style.LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI))
    )
    for colour, names in COLOURS.items():
        fixed = model.DynamicConfigValue(id_val="color", value={"mode": "fixed", "fixedColor": colour})
        panel.override_by_regexp(f"/^({names})$/", [fixed])
    return _filled(panel, title, description, queries, unit)


def figure(
    title: str,
    description: str,
    query: str,
    *,
    unit: str = "short",
    is_peak: bool = False,
    red_from: float | None = None,
    red_below: float | None = None,
) -> Panel:
    """One big number: the present value, or the peak of the time shown. With a bound it is green or red.

    The present value comes from an instant query. Over a range, Grafana would show the last value of a series
    that has ended, such as the stock from before a segment was lost.
    """
    steps = [model.Threshold(color="text")]
    if red_from is not None:
        steps = [model.Threshold(color="green"), model.Threshold(color="red", value=red_from)]
    if red_below is not None:
        steps = [model.Threshold(color="red"), model.Threshold(color="green", value=red_below)]
    # Without a colour of its own, an unknown figure would have the first step's, which may be green.
    unknown = model.DashboardSpecialValueMapOptions(
        match=model.SpecialValueMatch.NULL_AND_NAN, result=model.ValueMappingResult(text=UNKNOWN, color="text")
    )
    panel = (
        stat.Panel()
        .height(4)
        .graph_mode(style.BigValueGraphMode.AREA if is_peak else style.BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["max" if is_peak else "last"]))
        .no_value(UNKNOWN)
        .mappings([model.SpecialValueMap(options=unknown)])
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
    )
    return _filled(panel, title, description, {title: query}, unit, is_instant=not is_peak)


def board(title: str, description: str, sections: Mapping[str, Sequence[Sequence[Panel]]]) -> dashboard.Dashboard:
    """A section is a list of lines, and a line's panels share its width evenly."""
    others = dashboard.DashboardLink("Dashboards").type(model.DashboardLinkType.DASHBOARDS).tags([TAG]).keep_time(True)
    result = (
        dashboard.Dashboard(title)
        .uid(f"{TAG}-{title.lower()}")
        .description(description)
        .tags([TAG])
        .link(others)
        .time("now-3m", "now")
        .timezone("browser")
        .timepicker(dashboard.TimePicker().refresh_intervals(["2s", "5s", "30s", "1m"]))
        .refresh("2s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
    )
    for heading, lines in sections.items():
        result.with_row(dashboard.Row(heading))
        for line in lines:
            if 24 % len(line):
                raise ValueError(f"a line of {heading!r} has {len(line)} panels, which cannot share 24 columns")
            for panel in line:
                result.with_panel(panel.span(24 // len(line)))
    return result


def quantiles(bucket_rates: str) -> Queries:
    return {f"p{rank}": quantile(rank, bucket_rates) for rank in (50, 99)}


def quantile(rank: int, bucket_rates: str) -> str:
    return f"histogram_quantile({rank / 100}, sum by (le) ({bucket_rates}))"


def _filled(panel: Panel, title: str, description: str, queries: Queries, unit: str, is_instant: bool = False) -> Panel:
    for name, (legend, query) in zip(ascii_uppercase, queries.items(), strict=False):
        target = prometheus.Dataquery().ref_id(name).expr(query).legend_format(legend)
        panel.with_target(target.instant() if is_instant else target.range())
    return panel.title(title).description(description).datasource(DATA_SOURCE).unit(unit)
