"""A sale from the buyer's side, on the live page."""

import hashlib
import re

import pytest
from playwright.sync_api import Error, expect

from browsing import (
    PHONE,
    check_fits_and_meets_wcag_aa,
    choose,
    from_now,
    newest_order_id,
    part,
    press,
    visit,
    wait_until,
)
from service import Demo


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_the_page_opens_on_the_demos_product_and_drops_a_token_from_its_address(page, demo):
    requests = []
    page.on("request", lambda request: requests.append(f"{request.url} {request.headers}"))
    visit(page, demo, token=demo.token)
    expect(page.locator("#product-id, #available")).to_have_text(["101", "100"])
    assert not any(demo.token in text for text in [page.url, *requests])


def test_a_buyer_takes_the_last_unit(page, demo):
    product = demo.create(stock=1)
    visit(page, demo, product=product)
    page.get_by_label("Buy as").fill(" ann ")
    page.get_by_role("button", name="Buy").press("Enter")
    expect(part(page, "state", "buy", "status")).to_have_text(["Sold out", "Ordered", "It is yours"])
    expect(part(page, "buy")).to_be_focused()
    order = demo.call("GET", "orders", newest_order_id(page))
    assert (order["product_id"], order["user_id"]) == (product, "ann")

    page.get_by_label("Buy as").fill("bob")
    press(page, "Buy")
    expect(part(page, "note", "status")).to_have_text(["No order. Sold out."])


def test_a_buyer_chooses_a_size_and_sees_each_ones_stock(page, demo):
    sizes = [{"id": "042", "stock": 1}, {"id": "<i>43</i>", "stock": 2}, {"id": "44", "stock": 2, "paused": True}]
    visit(page, demo, product=demo.create(variants=sizes))
    expect(part(page, "variant")).to_have_text(["0421 left", "<i>43</i>2 left", "44paused"])
    press(page, "Buy")
    expect(part(page, "note")).to_have_text("No order. Choose one first.")
    choose(page, "44")
    press(page, "Buy")
    expect(part(page, "note")).to_have_text("No order. This one is paused.")
    choose(page, "042")
    press(page, "Buy")
    expect(part(page, "items")).to_have_text("1 × 042")
    expect(part(page, "variant").first).to_have_text("042none left")


def test_an_entry_is_followed_through_the_draw_to_its_turn_and_its_lot_can_be_checked(page, demo):
    product = demo.create(stock=0, limit_per_user=1, hold_seconds=900, opens_at=from_now(hours=1), line={})
    for rival in ["bob", "cy"]:
        demo.buy(product, rival)
    page.clock.install()
    visit(page, demo, product=product)
    user = page.get_by_label("Buy as").input_value()
    press(page, "Enter")
    expect(part(page, "progress")).to_have_text("The draw will give you a place")
    expect(page.locator("#waiting")).to_have_text("3")
    page.get_by_text("Check your lot").click()
    expect(part(page, "seed")).to_contain_text("Shown after the draw")
    fingerprint = part(page, "seed-hash").inner_text()

    demo.call("PATCH", "products", product, body={"opens_at": from_now()})
    expect(part(page, "seed-check")).to_have_text("The seed matches its fingerprint.")
    seed = part(page, "seed").inner_text()
    assert sha256(seed) == fingerprint
    expect(part(page, "lot")).to_have_text(sha256(seed + user))
    expect(page.locator("main")).not_to_contain_text("Anyone can check")
    ahead = sorted([user, "bob", "cy"], key=lambda it: sha256(seed + it)).index(user)
    place = f"{ahead} ahead of you" if ahead else "You are next"
    wait_until(page, "a place", part(page, "progress").get_by_text(place).is_visible, step_ms=1_000)

    demo.call("POST", "products", product, "restock", body={"quantity": 3, "idempotency_key": "k"})
    wait_until(page, "the turn", page.get_by_text("Held for you").is_visible, step_ms=1_000)
    expect(page.locator("#waiting")).to_have_text("0")


def test_a_buyer_can_leave_the_line_but_not_by_a_double_click(page, demo):
    visit(page, demo, product=demo.create(stock=0, limit_per_user=1, line={}))
    press(page, "Enter")
    page.get_by_role("button", name="Leave the line").dblclick()
    press(page, "Leave the line")
    expect(part(page, "status")).to_have_text("You are in line")
    order = newest_order_id(page)
    press(page, "Yes, leave")
    expect(part(page, "buy", "status")).to_have_text(["Enter", "Cancelled"])
    assert demo.call("GET", "orders", order)["status"] == "cancelled"


def test_a_hold_counts_down_until_it_is_cancelled_or_confirmed(page, demo):
    page.clock.install()
    visit(page, demo, product=demo.create(stock=4, hold_seconds=900))
    press(page, "Buy")
    expect(part(page, "progress")).to_have_text(re.compile(r"^1[45]:\d\d left to pay$"))
    expect(page.locator("#held, #sold")).to_have_text(["1", "0"])
    press(page, "Cancel")
    press(page, "Yes, cancel")
    expect(part(page, "status")).to_have_text("Cancelled")
    press(page, "Buy")
    expect(part(page, "status")).to_have_text(["Held for you"])
    demo.call("POST", "orders", newest_order_id(page), "confirm")
    wait_until(page, "the confirmation", page.get_by_text("It is yours").is_visible, step_ms=1_000)
    expect(page.locator("#held, #sold")).to_have_text(["0", "1"])


def test_the_countdown_follows_the_servers_clock_through_every_state(page, demo):
    product = demo.create(stock=10, opens_at=from_now(days=2, minutes=30), closes_at=from_now(days=3, hours=5.5))
    page.clock.set_system_time("2001-01-01")
    visit(page, demo, product=product)
    for change, state, countdown in [
        ({"paused": False}, "Coming soon", r"Opens in 2 d 00:[23]\d:\d\d"),
        ({"opens_at": None}, "On sale", r"Closes in 3 d 05:[23]\d:\d\d"),
        ({"paused": True, "closes_at": from_now(minutes=30)}, "Paused", r"Closes in [23]\d:\d\d"),
        ({"closes_at": from_now(seconds=-1)}, "Ended", ""),
    ]:
        demo.call("PATCH", "products", product, body=change)
        expect(part(page, "state", "countdown")).to_have_text([state, re.compile(f"^{countdown}$")])


def test_where_buyers_must_sign_in_a_visitor_only_watches_and_is_greeted_without_product_101(page, tmp_path):
    with Demo(tmp_path, "--trust-user-id=false") as demo:
        demo.delete("101")
        visit(page, demo)
        expect(page.locator("#welcome")).to_contain_text("Which sale would you like to watch?")
        demo.create("kettle", stock=7)
        page.get_by_label("Product id").fill(" kettle ")
        press(page, "Watch")
        expect(page.locator("#available")).to_have_text("7")
        expect(part(page, "note")).to_contain_text("sells only to buyers who have signed in")
        expect(page.locator("#welcome")).to_be_hidden()


def test_ids_stay_text(page, demo):
    product = """<img src=x onerror="document.title='x'">/../?a=1&b#%2F 秒杀"""
    visit(page, demo)
    page.get_by_label("Buy as").fill("<b>ann</b> &+")
    page.get_by_label("Product id").fill(product)
    press(page, "Watch")
    expect(page.locator("#greeting")).to_have_text(f"There is no product “{product}”")
    demo.create(product, stock=3)
    expect(page.locator("#product-id")).to_have_text(product)
    press(page, "Buy")
    expect(page.locator("#sold")).to_have_text("1")
    page.reload()
    expect(part(page, "status")).to_have_text("It is yours")
    expect(page.locator("main img")).to_have_count(0)
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>markup</b>'")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_part_fits_a_phone_and_meets_wcag_aa(page, demo, scheme):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme=scheme)
    sizes = [{"id": "W" * 128, "stock": 10**11}, {"id": "none", "stock": 0}]
    rules = {"limit_per_user": 2, "hold_seconds": 900, "opens_at": from_now(hours=1), "priority_codes": ["FANS2027"]}
    product = demo.create(scheme.ljust(128, "W"), variants=sizes, line={}, **rules)
    visit(page, demo, product=product)
    page.get_by_role("radio").first.check()
    press(page, "Enter")
    page.get_by_text("Check your lot").click()
    press(page, "Leave the line")
    check_fits_and_meets_wcag_aa(page)

    demo.call("PATCH", "products", product, body={"opens_at": from_now()})
    expect(part(page, "status")).to_have_text("Held for you")
    demo.call("PATCH", "products", product, body={"paused": True})
    choose(page, "none")
    press(page, "Enter")
    expect(part(page, "state", "refused")).to_have_text(["Paused", "No order. The sale is paused."])
    check_fits_and_meets_wcag_aa(page)
