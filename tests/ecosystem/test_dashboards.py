import json
import re
import shutil
import sys
import time
from pathlib import Path

import pytest
import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models.dashboard import Dashboard, Panel

import prometheus
from processes import ROOT, call, succeed, until
from service import http
from stack import compose_config

register_default_plugins()

FILES = sorted((ROOT / "grafana/dashboards").glob("*.json"))
DASHBOARDS = [Dashboard.from_json(json.loads(file.read_text())) for file in FILES]
PANELS = {panel.title: panel for board in DASHBOARDS for panel in board.panels if isinstance(panel, Panel)}
STOCK = 300
# k6's sale confirms its orders at once, so these are drawn for a product whose holds expire.
ABOUT_HOLDS = {"Held", "Order changes a second"}
ABOUT_THE_LINE = {"Waiting in line", "Entries served a second"}

# These rest at zero while all is well, or between two scrapes. Every other panel must rise.
MAY_STAY_AT_ZERO = {
    "Failing",
    "Waiting requests",
    "Segmented: waiting requests",
    "Instances down",
    "Primaries out of reach",
    "Unreadable segments",
    "Redis errors a second",
    "Halted products",
    "Healings",
}


@pytest.fixture(scope="module")
def draw(stack):
    """Runs the load profile's sale and comparison. Gives what a panel would draw of them, for each query."""
    until("a scrape of both instances", lambda: prometheus.now(stack, "sum(up) == 2"))
    start = time.time()
    with_holds = stack.service.create("holds", stock=20, hold_seconds=10)
    with_a_line = stack.service.create("line", stock=15, limit_per_user=1, line={"per_second": 1})
    for buyer in range(20):
        stack.service.buy(with_holds, f"buyer-{buyer}")
        stack.service.buy(with_a_line, f"buyer-{buyer}")
    sale = stack.run_k6(RATE="100", STOCK=str(STOCK), SEGMENTS="6")
    sold_out = re.search(r"product (sale-[\d-]+)", sale)[1]
    stack.run_k6("compare.js", DURATION="5", CONNECTIONS="32")
    ended = time.time()
    until("one more scrape", lambda: prometheus.now(stack, f"min(timestamp(up)) > {ended}"))

    def draw(title: str) -> list[list[tuple[dict, list[float]]]]:
        # Grafana's window is four scrape intervals.
        queries = [target.expr.replace("$__rate_interval", "4s") for target in PANELS[title].targets]
        product = with_holds if title in ABOUT_HOLDS else with_a_line if title in ABOUT_THE_LINE else sold_out
        return [prometheus.history(stack, query.replace("$product", product), start, ended) for query in queries]

    return draw


def test_the_files_are_what_their_source_builds(tmp_path):
    succeed(sys.executable, "grafana/source/build.py", tmp_path)
    built = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert built == {file.name: file.read_text() for file in FILES}, "run `make dashboards`"


def test_grafanas_own_types_keep_all_that_the_files_say(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "grafana/source")
    from build import for_the_pinned_grafana

    assert [board.title for board in DASHBOARDS] == ["Locks", "Sale"]
    for file, board in zip(FILES, DASHBOARDS, strict=True):
        assert json.loads(for_the_pinned_grafana(JSONEncoder().encode(board))) == json.loads(file.read_text())


def test_the_files_match_the_schema_of_the_grafana_that_compose_pins(tmp_path):
    shutil.copytree(Path(__file__).with_name("grafana_schema"), tmp_path, dirs_exist_ok=True)
    version = json.loads((tmp_path / "package.json").read_text())["devDependencies"]["@grafana/schema"]
    assert compose_config()["services"]["grafana"]["image"] == f"grafana/grafana:{version}"
    boards = (json.loads(file.read_text()) for file in FILES)
    (tmp_path / "boards.ts").write_text(f"""
        import type {{ Board }} from "./board";
        export const boards: Board[] = {json.dumps(list(boards), indent=1)};
    """)
    call("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", folder=tmp_path)
    flags = ["--strict", "--noEmit", "--skipLibCheck", "--module", "nodenext"]
    call(tmp_path / "node_modules/.bin/tsc", *flags, "boards.ts", folder=tmp_path)


def test_a_figure_shows_its_present_value_or_that_it_is_unknown():
    for panel in (panel for panel in PANELS.values() if panel.type_val == "stat"):
        assert panel.field_config.defaults.no_value == "unknown"
        assert panel.options.reduce_options.calcs == ["max"] or all(target.instant for target in panel.targets)


def test_no_two_panels_share_a_title():
    assert len(PANELS) == sum(isinstance(panel, Panel) for board in DASHBOARDS for panel in board.panels)


@pytest.mark.parametrize("title", PANELS)
def test_every_query_of_the_panel_draws_something(draw, title):
    assert PANELS[title].targets
    for target, drawn in zip(PANELS[title].targets, draw(title), strict=True):
        assert drawn, target.expr
        assert title in MAY_STAY_AT_ZERO or any(max(values) > 0 for _, values in drawn), target.expr
        for label in re.findall(r"{{(\w+)}}", target.legend_format):
            assert all(label in labels for labels, _ in drawn), target.legend_format


def test_two_instances_do_not_double_the_stock(draw):
    [[(_, available)]], [[(_, sold)]] = draw("Available"), draw("Sold")
    assert (available[-1], sold[-1]) == (0, STOCK)
    assert [values[-1] for _, values in draw("Available in each segment")[0]] == [0] * 6


def test_one_primary_bears_the_single_lock_and_all_share_the_segments(draw):
    [[(_, single)]], [segmented] = draw("Single lock: each primary's share"), draw("Segmented: each primary's share")
    assert set(single) == {1}
    assert len(segmented) == 3
    assert sum(shares[-1] for _, shares in segmented) == pytest.approx(1)


@pytest.mark.usefixtures("draw")
def test_the_product_menu_offers_the_latest_sale_first(stack):
    [menu] = DASHBOARDS[1].templating.list_val
    series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", menu.query).groups()
    assert max(prometheus.ask(stack, f"label/{label}/values", **{"match[]": series})).startswith("sale-")


def test_each_alert_fires_at_its_fault_and_not_at_a_near_miss():
    rules = yaml.safe_load((ROOT / "grafana/alerts.yml").read_text())["groups"][0]["rules"]
    tests = yaml.safe_load((ROOT / "grafana/alerts.test.yml").read_text())["tests"]
    assert {rule["alert"] for rule in rules} == {
        case["alertname"] for test in tests for case in test["alert_rule_test"]
    }
    succeed("promtool", "test", "rules", "grafana/alerts.test.yml")


@pytest.mark.usefixtures("draw")
def test_the_alerts_read_series_that_exist(stack):
    # No sink runs here. tests/service/webhooks/ reads its series.
    read = set(re.findall(r"seckill_(?!sink_)\w+", (ROOT / "grafana/alerts.yml").read_text()))
    assert read <= set(prometheus.ask(stack, "label/__name__/values"))


def test_the_manual_lists_every_metric_family(stack):
    metrics = http.get(f"{stack.service.url}/metrics", headers={"Authorization": f"Bearer {stack.service.token}"})
    served = re.findall(r"^# TYPE (\w+)", metrics.text, re.MULTILINE)
    listed = re.findall(r"^\| `(seckill_\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(served)
