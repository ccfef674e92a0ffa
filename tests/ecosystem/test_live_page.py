import re
import shutil
from datetime import datetime, timedelta, timezone
from urllib.parse import urlencode

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from processes import PATIENCE
from service import Demo

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    """Fails the test if the page throws, breaks its own policy, or reaches for another origin."""
    page, faults, origins = browser.new_page(), [], set()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("request", lambda request: origins.add(request.url.split("/")[2]))
    yield page
    page.unroute_all(behavior="ignoreErrors")
    page.close()
    assert (faults, len(origins)) == ([], 1)


def visit(page, demo, **fragment):
    page.goto(f"{demo.url}/#{urlencode(fragment)}")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_the_demos_link_opens_the_page_ready_to_use(page, demo):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(demo.link)
    expect(page.locator("#available")).to_have_text("100")
    expect(page.locator(".segment b")).to_have_text(["20"] * 5)
    assert not any(demo.token in url for url in [page.url, *urls])
    page.reload()
    expect(page.locator(".segment")).to_have_count(5)


def test_the_crowd_drains_every_segment_to_zero_and_comes_again(page, tmp_path):
    with Demo(tmp_path, "--crowd", "--admin-token", "a&b c+#%") as demo:
        page.goto(demo.link)
        expect(page.locator("#rate")).to_have_text(re.compile(r"^[1-9]\d+$"))
        expect(page.locator("#state")).to_have_text("Sold out", timeout=3 * PATIENCE * 1000)
        expect(page.locator(".segment b")).to_have_text(["0"] * 12)
        expect(page.locator("#state")).to_have_text("On sale")
        assert demo.product("101")["available"] == 100
    expect(page.locator("#notice")).to_contain_text("the service does not answer")


def test_a_buyer_needs_no_token_to_take_the_last_unit(page, demo):
    product = demo.create(stock=1)
    visit(page, demo, product=product)
    page.get_by_label("User id").fill("ann")
    press(page, "Buy")
    expect(page.locator("#answer")).to_contain_text("It is yours")
    order = demo.call("GET", "orders", page.locator("#answer").inner_text().split()[-1])
    assert (order["product_id"], order["user_id"]) == (product, "ann")
    expect(page.locator("#state")).to_have_text("Sold out")
    expect(page.locator("#segments")).to_be_hidden()
    press(page, "Buy")
    expect(page.locator("#answer")).to_contain_text("No order")


def test_buying_again_after_a_lost_answer_makes_no_second_order(page, demo):
    product = demo.create(stock=5)
    visit(page, demo, product=product)
    page.route("**/purchase", lambda route: (route.fetch(), route.abort()), times=1)
    press(page, "Buy")
    expect(page.locator("#answer")).to_contain_text("Not sure yet")
    press(page, "Buy")
    expect(page.locator("#answer")).to_contain_text("It is yours")
    assert demo.product(product)["sold"] == 1
    press(page, "Buy")
    expect(page.locator("#sold")).to_have_text("2")


def test_the_token_shows_each_segment_under_its_node(page, demo):
    product = demo.create(stock=70, segments=7)
    demo.buy(product, "ann", quantity=4)
    visit(page, demo, product=product)
    for wrong in ["wrong", "ключ"]:
        page.get_by_label("Admin token").fill(wrong)
        press(page, "Unlock")
        expect(page.locator("#token-error")).to_have_text("That is not the admin token.")
    page.get_by_label("Admin token").fill(demo.token)
    press(page, "Unlock")

    segments = demo.call("GET", "products", product, "segments")["segments"]
    expect(page.locator(".node")).to_have_count(len({segment["node"] for segment in segments}))
    for segment in segments:
        tank = page.locator(".node", has_text=segment["node"]).locator(".segment", has_text=f"#{segment['index']}")
        expect(tank.locator("b")).to_have_text(str(segment["available"]))
        expect(tank.locator(".available")).to_have_attribute("style", f"height: {10 * segment['available']}%;")
    press(page, "Forget token")
    expect(page.locator("#segments")).to_be_hidden()


def test_ids_stay_text(page, demo):
    product = """<img src=x onerror="document.title='x'">/../?a=1&b#%2F 秒杀"""
    visit(page, demo, token=demo.token)
    page.get_by_label("Product id").fill(product)
    press(page, "Watch")
    expect(page.locator("#notice")).to_contain_text(f"There is no product “{product}”")
    demo.create(product, stock=3)
    expect(page.locator("#product-id")).to_have_text(product)
    page.get_by_label("User id").fill("<b>ann</b>")
    press(page, "Buy")
    expect(page.locator("#sold")).to_have_text("1")
    expect(page.locator("main img")).to_have_count(0)


def test_the_policy_forbids_making_markup_from_text(page, demo):
    visit(page, demo)
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>markup</b>'")


def test_the_countdown_follows_the_servers_clock_through_every_state(page, demo):
    def from_now(**span):
        return (datetime.now(timezone(timedelta(hours=8))) + timedelta(**span)).isoformat()

    product = demo.create(stock=10, opens_at=from_now(days=2, minutes=30), closes_at=from_now(days=3, hours=5.5))
    page.clock.set_system_time("2001-01-01")
    visit(page, demo, product=product)
    for change, state, countdown in [
        ({"paused": False}, "Scheduled", r"Opens in 2 d 00:[23]\d:\d\d"),
        ({"opens_at": None}, "On sale", r"Closes in 3 d 05:[23]\d:\d\d"),
        ({"paused": True, "closes_at": from_now(minutes=30)}, "Paused", r"Closes in 00:[23]\d:\d\d"),
        ({"closes_at": from_now(seconds=-1)}, "Closed", ""),
    ]:
        demo.call("PATCH", "products", product, body=change)
        expect(page.locator("#state")).to_have_text(state)
        expect(page.locator("#countdown")).to_have_text(re.compile(f"^{countdown}$"))


def test_a_held_unit_is_shown_apart_until_it_is_confirmed(page, demo):
    product = demo.create(stock=4, segments=1, hold_seconds=900)
    visit(page, demo, product=product, token=demo.token)
    press(page, "Buy")
    expect(page.locator("#answer")).to_contain_text("Held for you until")
    expect(page.locator("#held, #sold")).to_have_text(["1", "0"])
    expect(page.locator(".tank .held")).to_have_attribute("style", "height: 25%;")
    demo.call("POST", "orders", page.locator("#answer").inner_text().split()[-1], "confirm")
    expect(page.locator("#held, #sold")).to_have_text(["0", "1"])


@pytest.mark.parametrize("segments", [1, 48, 256])
def test_the_largest_product_fits_a_phone(page, demo, segments):
    page.set_viewport_size({"width": 320, "height": 640})
    product = demo.create(f"{segments}".ljust(128, "W"), stock=10**12, segments=segments)
    visit(page, demo, product=product, token=demo.token)
    expect(page.locator(".segment:visible")).to_have_count(segments)
    assert page.evaluate("document.documentElement.scrollWidth") == 320
