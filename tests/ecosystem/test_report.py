import json

import pytest
from playwright.sync_api import expect

from browsing import PHONE, check_fits_and_meets_wcag_aa
from processes import SECKILL, succeed

SMALLEST_TEXT = """Math.min(...[...document.querySelectorAll('text, td, li, dd, p')].map(
    (it) => parseFloat(getComputedStyle(it).fontSize) * (it.getScreenCTM?.().a ?? 1)))"""
CLIPPED = """[...document.querySelectorAll('text, td')].filter(
    (it) => it.getBoundingClientRect().right > it.closest('svg, main').getBoundingClientRect().right).length"""
BAR_LENGTHS = """[...document.querySelector('svg').querySelectorAll('rect[x]')].map((it) => it.getBBox().width)"""


def test_the_report_opens_with_the_winner_and_reads_at_any_width(page, tmp_path):
    flags = ["--seconds", "0.6", "--connections", "8", "--json", "run.json", "--report", "report.html"]
    succeed(SECKILL, "compare", *flags, folder=tmp_path)
    run = json.loads((tmp_path / "run.json").read_text())
    page.goto((tmp_path / "report.html").as_uri())

    best = max(row["ratio"] for row in run["rows"] if row["work_ms"] == 0)
    expect(page.locator("h1")).to_contain_text(f"{best:.1f} times the single lock")
    expect(page.locator("main")).to_contain_text(run["processor"])
    lengths, rates = page.evaluate(BAR_LENGTHS), [row["orders_per_second"] for row in run["rows"]]
    on_one_scale = [rate / max(rates) for rate in rates]
    assert [length / max(lengths) for length in lengths] == pytest.approx(on_one_scale, abs=0.005)
    for size in [PHONE, {"width": 800, "height": 600}, {"width": 1280, "height": 800}]:
        page.set_viewport_size(size)
        check_fits_and_meets_wcag_aa(page)
        assert page.evaluate(CLIPPED) == 0
        assert page.evaluate(SMALLEST_TEXT) >= 13
