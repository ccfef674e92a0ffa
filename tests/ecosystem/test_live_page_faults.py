"""The page tells the truth when things change under it or go wrong. All of it at a phone's width."""

import re
import time

import pytest
from playwright.sync_api import expect

from browsing import (
    PHONE,
    choose,
    from_now,
    hold_back,
    newest_order_id,
    part,
    press,
    purchases_sent,
    set_hidden,
    visit,
    wait_until,
)

READINGS = "**/products/**"
INVITING = re.compile("inviting")
SIZES = [{"id": "S", "stock": 1}, {"id": "M", "stock": 1}]


@pytest.fixture(autouse=True)
def on_a_phone(page):
    page.set_viewport_size(PHONE)


def record(page, expression):
    """Gives a function that tells each value which the expression has had, in any frame that was painted."""
    page.evaluate(
        f"""() => {{
            const part = (name) => button.shadowRoot.querySelector(`[part~=${{name}}]`);
            const look = () => (seen.add({expression}), requestAnimationFrame(look));
            window.seen = new Set();
            look();
        }}"""
    )
    return lambda: page.evaluate("[...seen]")


@pytest.mark.parametrize("is_first_answered", [True, False])
def test_a_press_just_after_the_opening_counts_though_one_came_just_before(page, demo, is_first_answered):
    product = demo.create(stock=5, opens_at=from_now(hours=1))
    # The page's clock stands still, so the two presses are no time apart.
    page.clock.install(time="2027-01-01")
    page.clock.pause_at("2027-01-02")
    visit(page, demo, product=product)
    purchases = hold_back(page, "**/purchase")
    press(page, "Buy")
    wait_until(page, "the first purchase", lambda: purchases)
    refusal = purchases[0].fetch()
    demo.call("PATCH", "products", product, body={"opens_at": from_now()})
    if is_first_answered:
        purchases[0].fulfill(response=refusal)
        expect(part(page, "note")).to_have_text("No order. The sale has not opened yet.")
    part(page, "buy").click(click_count=2)
    if not is_first_answered:
        purchases[0].fulfill(response=refusal)
    wait_until(page, "the second purchase", lambda: len(purchases) == 2)
    purchases[1].continue_()
    expect(part(page, "note", "status")).to_have_text(["", "It is yours"])
    assert demo.product(product)["sold"] == 1


def test_a_held_enter_key_and_a_double_click_each_make_one_order(page, demo):
    product, sent = demo.create(stock=9), purchases_sent(page)
    page.clock.install()
    visit(page, demo, product=product)
    part(page, "buy").focus()
    page.keyboard.down("Enter")
    expect(part(page, "order")).to_have_count(1)
    for _ in range(4):
        page.clock.fast_forward(1_000)
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")

    page.get_by_role("button", name="Buy another").focus()
    for _ in range(4):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    expect(part(page, "buy", "note")).to_have_text(["Buy", ""])
    assert len(sent) == 1

    press(page, "Buy")
    expect(part(page, "order")).to_have_count(2)
    part(page, "buy").click(force=True)
    expect(part(page, "buy", "note")).to_have_text(["Ordered", ""])
    assert (len(sent), demo.product(product)["sold"]) == (2, 2)


def test_an_entry_is_still_there_when_the_link_is_opened_in_a_new_tab(page, demo):
    product = demo.create(stock=0, limit_per_user=1, line={})
    visit(page, demo, product=product)
    press(page, "Enter")
    entry = newest_order_id(page)
    # With `noopener` the tab starts with an empty `sessionStorage`, as it does after the first has been closed.
    with page.context.expect_page() as opened:
        page.evaluate("window.open(location.href, '_blank', 'noopener')")
    page.goto("about:blank")
    expect(part(opened.value, "buy", "status", "order-id")).to_have_text(
        ["Entered", "You are in line", f"Order {entry}"]
    )


def test_through_a_long_outage_the_size_on_show_is_the_size_that_is_bought(page, demo):
    product, sent = demo.create(variants=SIZES), purchases_sent(page)
    page.clock.install()
    visit(page, demo, product=product)
    choose(page, "S")
    page.route(re.compile("/purchase|/products/"), lambda route: route.abort())
    press(page, "Buy")
    wait_until(page, "half a minute of tries", lambda: len(sent) > 6, step_ms=5_000)
    expect(part(page, "state")).to_have_text("Not live")
    expect(part(page, "note")).to_contain_text("Checking whether your order of 1 × S went through")
    expect(page.get_by_role("radio", name="M")).to_be_disabled()
    part(page, "variant").last.click(force=True)
    press(page, "Buy")
    expect(part(page, "chosen")).to_contain_text("S")

    page.unroute(re.compile("/purchase|/products/"))
    wait_until(page, "the order", part(page, "order").is_visible, step_ms=2_000)
    expect(part(page, "items")).to_have_text("1 × S")
    assert all(purchase == sent[0] for purchase in sent)
    choose(page, "M")
    press(page, "Buy")
    expect(part(page, "items")).to_have_text(["1 × M", "1 × S"])


@pytest.mark.parametrize(
    ("window", "state", "countdown", "why"),
    [
        ({"entries_from": 1}, "Entries not open yet", "Entries open in", "Entries have not opened yet."),
        ({"entries_until": -1}, "Entries closed", "Closes in", "Entries have closed."),
    ],
)
def test_a_raffle_outside_its_entry_window_says_so_and_does_not_invite(page, demo, window, state, countdown, why):
    line = {edge: from_now(hours=hours) for edge, hours in window.items()}
    visit(page, demo, product=demo.create(stock=5, limit_per_user=1, closes_at=from_now(hours=2), line=line))
    expect(part(page, "state", "countdown", "note")).to_have_text([state, re.compile(f"^{countdown}"), why])
    expect(part(page, "buy")).not_to_have_attribute("part", INVITING)
    press(page, "Enter")
    expect(part(page, "state", "note")).to_have_text([state, f"No order. {why}"])


def test_only_a_size_with_held_units_may_come_back(page, demo):
    shared = [{"id": size, "uses": {"cloth": 1}} for size in ["L", "XL"]]
    product = demo.create(variants=SIZES + shared, pools=[{"id": "cloth", "stock": 1}], hold_seconds=900)
    paid, *_ = (
        demo.call("POST", "purchase", body={"product_id": product, "user_id": "bob", "variant": size})
        for size in ["S", "M", "L"]
    )
    demo.call("POST", "orders", paid["order_id"], "confirm")
    visit(page, demo, product=product)
    expect(page.locator("#held, #sold")).to_have_text(["2", "1"])
    may_come_back = "Sold out for now. Some that are held may come back."
    for size, note in [("M", may_come_back), ("S", "Sold out."), ("XL", may_come_back)]:
        choose(page, size)
        expect(part(page, "note")).to_have_text(note)


def test_slow_answers_are_no_outage_and_not_even_an_outage_moves_buy(page, demo):
    visit(page, demo, product=demo.create(stock=5))
    expect(part(page, "buy")).to_have_attribute("part", INVITING)
    expect(page.locator("#available")).to_have_text("5")
    seen = record(page, "`${part('state').textContent} at ${part('buy').offsetTop}`")
    readings = hold_back(page, READINGS)
    for _ in range(3):
        wait_until(page, "a reading", lambda: readings)
        asked_at = time.monotonic()
        wait_until(page, "a second to pass", lambda: time.monotonic() > asked_at + 1)  # noqa: B023
        while readings:
            readings.pop().continue_()
    (while_slow,) = seen()
    assert while_slow.startswith("On sale")

    page.clock.install()
    set_hidden(page, False)
    page.clock.fast_forward(5_500)
    expect(part(page, "outage")).to_be_visible()
    wait_until(page, "a frame", lambda: len(seen()) > 1)
    assert seen() == [while_slow, while_slow.replace("On sale", "Not live")]
    page.unroute(READINGS)
    wait_until(page, "the service", part(page, "outage").is_hidden, step_ms=1_000)


def test_a_hidden_tab_hears_of_its_turn_and_calls_the_buyer_back(page, demo):
    product = demo.create(stock=0, limit_per_user=1, hold_seconds=900, line={})
    page.add_init_script(
        """window.notified = [];
        window.Notification = class extends EventTarget {
            static permission = "default";
            static requestPermission = () => (Notification.permission = "granted");
            constructor(title) { super(); notified.push(title); }
        }"""
    )
    page.clock.install()
    visit(page, demo, product=product)
    press(page, "Enter")
    press(page, "Notify me")
    set_hidden(page, True)
    page.clock.fast_forward(60_000)
    demo.call("POST", "products", product, "restock", body={"quantity": 1, "idempotency_key": "k"})
    wait_until(page, "the title", lambda: page.title() == f"Your turn! {product} · seckill", step_ms=1_000)
    assert page.evaluate("notified") == ["Your turn!"]
    expect(part(page, "status", "outage")).to_have_text(["Held for you"])
    set_hidden(page, False)
    expect(page).to_have_title(f"{product} · seckill")


def test_a_refusal_goes_when_the_limit_is_raised(page, demo):
    product = demo.create(variants=SIZES, limit_per_user=1)
    visit(page, demo, product=product)
    for size in ["S", "M"]:
        choose(page, size)
        press(page, "Buy")
        expect(part(page, "order")).to_have_count(1)
    expect(part(page, "note")).to_have_text("No order. That would be more than one person may have.")
    demo.call("PATCH", "products", product, body={"limit_per_user": 2})
    expect(part(page, "note")).to_be_empty()
    expect(part(page, "buy")).to_have_attribute("part", INVITING)


def test_a_refusal_goes_when_the_line_has_room_again(page, demo):
    product = demo.create(stock=0, segments=1, limit_per_user=1, line={"capacity": 1})
    rival = demo.buy(product, "bob")
    visit(page, demo, product=product)
    expect(part(page, "note")).to_have_text("The line is full.")
    press(page, "Enter")
    expect(part(page, "note")).to_have_text("No order. The line is full.")
    demo.call("POST", "orders", rival["order_id"], "cancel")
    expect(part(page, "note")).to_have_text("None is free now. Any that come back go to the next in line.")
    expect(part(page, "buy")).to_have_attribute("part", INVITING)


def test_sixteen_sizes_all_show_on_a_phone(page, demo):
    visit(page, demo, product=demo.create(variants=[{"id": f"{36 + half / 2}", "stock": 10} for half in range(16)]))
    expect(part(page, "variant")).to_have_count(16)
    assert page.locator("#stock").is_visible(), "it would push the sizes down if it came later"
    part(page, "variants").evaluate("(sizes) => sizes.scrollIntoView({block: 'center'})")
    for size in part(page, "variant").all():
        expect(size).to_be_in_viewport(ratio=0.99)


def test_a_product_that_is_made_anew_does_not_blink_out_but_one_that_is_gone_goes(page, demo):
    product = demo.create(stock=5)
    page.clock.install()
    visit(page, demo, product=product)
    press(page, "Buy")
    expect(page.locator("#sold")).to_have_text("1")
    seen = record(page, "stock.checkVisibility() && part('buy').checkVisibility()")
    with page.expect_response(lambda response: response.status == 404):
        demo.delete(product)
    demo.create(product, stock=7)
    expect(page.locator("#available")).to_have_text("7")
    wait_until(page, "the old order to go", part(page, "order").is_hidden, step_ms=500)
    assert seen() == [True]
    demo.delete(product)
    wait_until(page, "the notice", page.get_by_text(f"There is no product “{product}”").is_visible, step_ms=1_000)


def test_a_reload_goes_on_with_the_same_key_and_size(page, demo):
    product, sent = demo.create(variants=SIZES), purchases_sent(page)
    visit(page, demo, product=product)
    page.route("**/purchase", lambda route: route.abort())
    choose(page, "M")
    press(page, "Buy")
    expect(part(page, "unsure")).to_be_visible()
    page.reload()
    expect(part(page, "chosen", "unsure")).to_contain_text(["M", "1 × M"])
    page.unroute("**/purchase")
    expect(part(page, "items")).to_have_text("1 × M")
    assert len(sent) > 1 and all(purchase == sent[0] for purchase in sent)


def test_an_old_press_buys_nothing_when_the_service_is_back(page, demo):
    product = demo.create(stock=5)
    page.clock.install()
    visit(page, demo, product=product)
    page.route("**/purchase", lambda route: route.abort())
    press(page, "Buy")
    expect(part(page, "unsure")).to_be_visible()
    page.clock.fast_forward("03:00")
    page.unroute("**/purchase")
    expect(part(page, "note")).to_have_text("No answer came. If your order was made, it is shown here.")
    assert demo.product(product)["sold"] == 0


@pytest.mark.parametrize("error_page", [{"body": "<h1>Gateway Time-out</h1>"}, {"json": {"code": "timeout"}}])
def test_a_proxys_504_is_retried_with_the_same_key(page, demo, error_page):
    product, sent = demo.create(stock=5), purchases_sent(page)
    page.clock.install()
    visit(page, demo, product=product)
    tries = hold_back(page, "**/purchase")
    press(page, "Buy")
    wait_until(page, "the purchase", lambda: tries)
    tries[0].fetch()
    tries[0].fulfill(status=504, **error_page)
    wait_until(page, "a second try", lambda: len(tries) == 2, step_ms=500)
    # `busy` says only that this try did nothing.
    tries[1].fulfill(status=503, content_type="application/problem+json", body='{"code": "busy"}')
    wait_until(page, "a third try", lambda: len(tries) == 3, step_ms=500)
    expect(part(page, "unsure")).to_be_visible()
    tries[2].continue_()
    expect(part(page, "note", "status")).to_have_text(["", "It is yours"])
    assert (demo.product(product)["sold"], sent) == (1, [sent[0]] * 3)


def test_an_answer_never_shows_under_another_product(page, demo):
    first, second = demo.create(stock=5), demo.create(stock=5)
    visit(page, demo, product=first)
    purchases = hold_back(page, "**/purchase")
    press(page, "Buy")
    wait_until(page, "the purchase", lambda: purchases)
    visit(page, demo, product=second)
    expect(page.locator("#product-id")).to_have_text(second)
    with page.expect_request_finished(lambda request: request.url.endswith("/purchase")):
        purchases[0].continue_()
    demo.buy(second, "bob")
    expect(page.locator("#sold")).to_have_text("1")
    expect(part(page, "buy", "note", "status")).to_have_text(["Buy", ""])
    visit(page, demo, product=first)
    expect(part(page, "note", "status")).to_have_text(["", "It is yours"])
