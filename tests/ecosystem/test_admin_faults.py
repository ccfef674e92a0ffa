"""/admin changes things once and tells the truth, through lost answers and a broken Redis."""

import base64
import os
import re
import signal

import pytest
from playwright.sync_api import expect

from endpoint import endpoint
from processes import SECKILL, Process, succeed, until
from staff import (
    agree,
    button,
    check_fits_and_meets_wcag_aa,
    column,
    dialog,
    field,
    fill,
    link,
    losing_answers,
    open_admin,
    order_of,
    status,
    tile,
    unique,
    writes_of,
)


def redis(node: str, *command: str) -> str:
    return succeed("redis-cli", "-u", f"redis://{node}", *command)


def segments_of(demo, sale: str) -> list[dict]:
    return demo.call("GET", "products", sale, "segments")["segments"]


def skip_a_second(page) -> None:
    """The page's next reading or repeat then comes at once. It needs `page.clock.install`."""
    page.clock.fast_forward(1_000)


def begin_restock(page, units: str) -> None:
    button(page, "Restock").click()
    field(page, "Units").fill(units)
    button(page, "Change the stock").click()


def test_a_double_click_neither_skips_the_question_nor_restocks_twice(page, demo):
    sale, writes = demo.create(stock=5), writes_of(page)
    open_admin(page, demo, f"sales/{sale}")
    button(page, "Pause").click()
    # As if the dialog's button had opened under the pointer.
    button(page, "Pause the sale").dispatch_event("click", {"detail": 2})
    button(page, "Go back").click()
    button(page, "Restock").click()
    field(page, "Units").fill("10")
    button(page, "Change the stock").dblclick()
    expect(tile(page, "Available")).to_have_text("15")
    assert [write.method for write in writes] == ["POST"]


def test_a_restock_counts_once_through_lost_answers_a_reload_and_a_second_try(page, demo):
    sale, writes = demo.create(stock=5), writes_of(page)
    open_admin(page, demo, f"sales/{sale}")
    with losing_answers(page):
        begin_restock(page, "10")
        expect(dialog(page)).to_contain_text("no answer yet")
        page.reload()
        expect(page.locator("#unsettled")).to_contain_text(f"Add 10 units to {sale}: no answer yet")
        begin_restock(page, "10")
        expect(dialog(page)).to_contain_text("must settle first")
    expect(page.locator("#toast")).to_have_text(f"Added 10 units to {sale}.")
    assert len({write.post_data for write in writes}) == 1 < len(writes)
    assert demo.product(sale)["total"] == 15


def test_a_change_that_stays_unanswered_waits_for_a_person(page, demo):
    sale = demo.create(stock=5)
    page.clock.install()
    open_admin(page, demo, f"sales/{sale}")
    page.route("**/restock", lambda route: route.fulfill(status=504, body="<h1>Gateway Time-out</h1>"))
    begin_restock(page, "10")
    expect(dialog(page)).to_contain_text("no answer yet")
    page.clock.fast_forward("02:00")
    expect(page.locator("#unsettled")).to_contain_text("It may or may not be done.")
    page.unroute("**/restock")
    page.reload()
    expect(button(page, "Send it again")).to_be_visible()
    assert demo.product(sale)["total"] == 5
    button(page, "Send it again").click()
    expect(tile(page, "Available")).to_have_text("15")


def test_creating_refunding_blocking_and_deleting_each_outlast_a_lost_answer(page, demo):
    def lose_the_answer_to(verb: str, done: str) -> None:
        with losing_answers(page):
            button(dialog(page), verb).click()
            expect(dialog(page)).to_contain_text("no answer yet")
        skip_a_second(page)
        expect(page.locator("#toast")).to_contain_text(done)

    sale = unique("lamp")
    page.clock.install()
    open_admin(page, demo, "new-sale")
    fill(page, {"Name of the sale": sale, "Units for sale": "5"})
    button(page, "Review the sale").click()
    lose_the_answer_to("Create the sale", f"Created {sale}.")

    open_admin(page, demo, f"orders/{order_of(demo, sale, 'reseller', quantity=2)}")
    button(page, "Refund").click()
    lose_the_answer_to("Refund it", "Refunded order")
    assert demo.product(sale)["available"] == 5
    button(page, "Block the account").click()
    lose_the_answer_to("Block", "Blocked reseller.")
    assert [it["user_id"] for it in demo.call("GET", "blocked")["blocked"]] == ["reseller"]

    open_admin(page, demo, f"sales/{sale}/settings")
    button(page, "Delete this sale").click()
    field(page, "Type the sale's name").fill(sale)
    field(page, "Erase its orders too").check()
    lose_the_answer_to("Delete for good", f"Deleted {sale}.")


def test_the_rate_is_drawn_only_for_time_that_the_page_watched(page, demo):
    sale = demo.create(stock=1_000, hold_seconds=900)
    for _ in range(10):
        demo.buy(sale, "before")
    page.clock.install()
    open_admin(page, demo, f"sales/{sale}/live")
    expect(page.get_by_text("Segments by Redis node")).to_be_visible()
    skip_a_second(page)
    expect(page.locator(".rate b")).to_have_text("0")
    assert page.locator(".plot .unknown").count() > 50

    page.route("**/segments?*", lambda route: route.abort())
    skip_a_second(page)
    expect(page.get_by_text("Not live.")).to_be_visible()
    expect(page.locator(".rate b")).to_have_text("\N{EN DASH}")
    for _ in range(10):
        demo.buy(sale, "unwatched")
    page.clock.fast_forward("00:10")
    page.unroute("**/segments?*")
    skip_a_second(page)
    expect(page.locator(".rate b")).to_have_text("0")
    expect(page.locator(".plot i")).to_have_count(0)

    demo.call("POST", "orders", order_of(demo, sale, "watched", quantity=500), "cancel")
    skip_a_second(page)
    expect(page.locator(".plot i").first).to_be_visible()
    expect(page.get_by_text(re.compile("^Peak [01]$"))).to_be_visible()


def test_a_sale_that_is_made_anew_stays_on_show_and_one_that_is_gone_does_not(page, demo):
    sale = demo.create(stock=5)
    page.clock.install()
    open_admin(page, demo, f"sales/{sale}/live")
    expect(page.locator(".node").first).to_be_visible()
    demo.delete(sale)
    with page.expect_response(lambda answer: answer.status == 404 and "/segments" not in answer.url) as absent:
        skip_a_second(page)
    absent.value.finished()
    assert page.locator(".node").first.is_visible()
    page.clock.fast_forward("00:05")
    expect(page.get_by_text("There is no such sale.")).to_be_visible()
    demo.create(sale, stock=7)
    expect(tile(page, "Available")).to_have_text("7")


def test_the_operator_sees_a_halt_with_its_cause_and_a_remedy_that_works(page, demo, tmp_path):
    sale = demo.create("it's halted", stock=5, segments=1)
    demo.buy(sale, "ann")
    as_admin = {"folder": tmp_path, "SECKILL_SERVER": demo.url, "SECKILL_ADMIN_TOKEN": demo.token}
    (tmp_path / "backup.jsonl").write_text(succeed(SECKILL, "product", "backup", sale, **as_admin))
    [segment] = segments_of(demo, sale)
    redis(segment["node"], "DEL", segment["stock_key"].removesuffix("stock") + "users")
    with pytest.raises(AssertionError, match="unavailable"):
        demo.buy(sale, "bo")
    until("the halt", lambda: demo.call("GET", "products", state="halted", partial="true")["products"])

    open_admin(page, demo, "operations")
    link(page, sale).click()
    expect(status(page)).to_have_text("Halted")
    expect(column(page, "Detail").first).to_contain_text("lost some of its keys")
    check_fits_and_meets_wcag_aa(page)
    remedy = page.locator("pre", has_text="--from").inner_text()
    succeed("sh", "-c", remedy.replace("seckill", SECKILL, 1), **as_admin)
    expect(page.get_by_text("The books balance.")).to_be_visible()
    button(page, "Resume").click()
    agree(page, "can order again", "Resume the sale")
    expect(status(page)).to_have_text("On sale")


def test_the_operator_sees_a_sink_and_forgets_it(page, demo, tmp_path):
    secret = "whsec_" + base64.b64encode(os.urandom(32)).decode()
    with endpoint(lambda *_: b"") as url:
        sink = Process([SECKILL, "sink", "--redis", demo.redis, "--webhook", url, "--webhook-secret", secret], tmp_path)
        try:
            sink.wait_for("the sink to be known", lambda: demo.call("GET", "sinks")["sinks"])
        finally:
            sink.stop()
    open_admin(page, demo, "operations")
    expect(column(page, "Kind")).to_have_text(["Webhook"])
    page.get_by_role("button", name="Forget").click()
    agree(page, "gone for good", "Forget the sink")
    expect(page.get_by_text("No sink has run")).to_be_visible()


def test_with_a_primary_killed_each_view_says_what_it_cannot_read_and_then_recovers(page, demo):
    """It is the last, since it leaves the cluster a node short."""
    sale = demo.create(unique("lamp"), stock=30, segments=3)
    segments = segments_of(demo, sale)
    orders = [demo.buy(sale, f"buyer-{number}") for number in range(20)]
    catalog_slot = redis(segments[0]["node"], "CLUSTER", "KEYSLOT", "{catalog}").strip()
    victim = next(it for it in segments if redis(it["node"], "CLUSTER", "COUNTKEYSINSLOT", catalog_slot) == "0\n")
    stranded = next(order for order in orders if order["segment"] == victim["index"])
    replica = "{}:{}".format(*re.search(r"ip=(.*?),port=(\d+)", redis(victim["node"], "INFO", "replication")).groups())
    open_admin(page, demo, f"orders/{stranded['order_id']}")
    button(page, "Refund").click()

    redis(replica, "CONFIG", "SET", "cluster-replica-no-failover", "yes")
    os.kill(int(re.search(r"process_id:(\d+)", redis(victim["node"], "INFO", "server"))[1]), signal.SIGKILL)
    button(page, "Refund it").click()
    expect(dialog(page).get_by_role("alert")).to_contain_text(re.compile("Not done|no answer yet"))

    open_admin(page, demo, f"sales/{sale}/live")
    expect(page.locator(".node.down h3")).to_have_text([victim["node"]])
    expect(page.locator(".node:not(.down)")).to_have_count(2)
    expect(page.get_by_text("Some stock is out of reach.")).to_be_visible()
    expect(page.locator(".rate b")).to_have_text("0")
    open_admin(page, demo, f"sales?name={sale}")
    expect(column(page, "State")).to_contain_text(["Partly counted"])
    open_admin(page, demo, f"orders?q={stranded['user_id']}")
    expect(page.get_by_text("This list may be incomplete")).to_be_visible()
    open_admin(page, demo, f"sales/{sale}/report")
    expect(page.get_by_text("The report cannot be made now.")).to_be_visible()
    button(page, "Download orders").click()
    with page.expect_download() as download:
        button(page, "Download what can be read").click()
    assert download.value.suggested_filename == f"{sale}-orders-incomplete.csv"
    link(page, "Overview").click()
    begin_restock(page, "10")
    expect(dialog(page).get_by_role("alert")).to_contain_text("Not done.")

    redis(replica, "CLUSTER", "FAILOVER", "TAKEOVER")
    expect(page.get_by_text("Some stock is out of reach.")).to_have_count(0)
    agree(page, "adds 10 units", "Change the stock")
    assert demo.product(sale)["total"] == 40
    link(page, "Live").click()
    expect(page.locator(".node:not(.down)")).to_have_count(3)
    button(page, "Run the audit").click()
    expect(page.get_by_text("The books balance.")).to_be_visible()
