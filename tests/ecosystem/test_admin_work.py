"""Each kind of staff does a day's work on /admin."""

import csv
import re
from datetime import datetime
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from processes import until
from service import Demo
from staff import (
    PHONE,
    agree,
    button,
    check_fits_and_meets_wcag_aa,
    column,
    dialog,
    expect_error,
    field,
    fill,
    link,
    open_admin,
    order_of,
    status,
    tile,
    unique,
)

TOKENS = {
    "read": "the+boss/reads=only",
    "read,orders": "support-helps-buyers",
    "read,products": "stock-is-managed-here",
}
SIZES = [{"id": "42", "stock": 2}, {"id": "43", "stock": 10}]


def name_of(scopes: str) -> str:
    return "may-" + scopes.replace(",", "-")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    lines = [f"{name_of(scopes)} {scopes} {token}\n" for scopes, token in TOKENS.items()]
    (folder / "tokens").write_text("".join(lines))
    with Demo(folder, "--admin-tokens", "tokens") as demo:
        yield demo


def live_in(page, zone: str) -> None:
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", {"timezoneId": zone})


def row(page, name: str):
    return page.get_by_role("group", name=name, exact=True)


def test_a_merchandiser_creates_a_sale_with_pools_a_line_and_a_window_in_their_own_zone(page, demo):
    sale = unique("concert")
    live_in(page, "Europe/Berlin")
    open_admin(page, demo, token=TOKENS["read,products"])
    link(page, "New sale").click()
    field(page, "Name of the sale").fill(sale)
    field(page, "What is sold").select_option("Sizes or other variants")
    button(page, "Add a pool").click()
    fill(row(page, "Pool 1"), {"Name": "hall", "Stock": "1,000"})
    fill(row(page, "Variant 1"), {"Name": "family", "Takes from hall": "4"})
    button(page, "Add a variant").click()
    fill(row(page, "Variant 2"), {"Name": "student", "Stock": "1.000", "Takes from hall": "1"})
    field(page, "Buyers wait in a line").check()
    fill(page, {"Opens": "2099-03-29T02:30", "Closes": "2099-07-01T09:00", "Time to pay": "10"})
    button(page, "Review the sale").click()
    expect_error(field(row(page, "Variant 2"), "Stock"), "Write a whole number")
    expect_error(field(page, "Opens"), "The clocks skip this time in Europe/Berlin.")

    field(row(page, "Variant 2"), "Stock").fill("100")
    field(page, "Opens").fill("2099-07-01T10:00")
    for label, error, mended in [
        ("Closes", "This must be after the opening.", "2099-07-01T12:00"),
        ("Limit per account", "A line needs one", "4"),
    ]:
        button(page, "Review the sale").click()
        agree(page, "Takes 4 from hall", "Create the sale")
        expect_error(field(page, label), error)
        expect(field(page, label)).to_be_focused()
        field(page, label).fill(mended)
    button(page, "Review the sale").click()
    agree(page, "1 Jul 2099, 10:00", "Create the sale")

    expect(status(page)).to_have_text("Scheduled")
    made = demo.product(sale)
    assert datetime.fromisoformat(made["opens_at"]) == datetime.fromisoformat("2099-07-01T10:00+02:00")
    assert [(it["id"], it["stock"], it["uses"]) for it in made["variants"]] == [
        ("family", None, {"hall": 4}),
        ("student", 100, {"hall": 1}),
    ]
    assert (made["pools"][0]["total"], made["hold_seconds"], made["line"]["waiting"]) == (1000, 600, 0)

    button(page, "Restock hall").click()
    field(page, "Units").fill("40")
    agree(page, "from 1,000 to 1,040", "Change the stock")
    button(page, "Add a variant").click()
    fill(dialog(page), {"Name": "pair", "Takes from hall": "2"})
    agree(page, "It sells from its pools", "Add the variant")
    button(page, "Add a pool").click()
    field(dialog(page), "Name").fill("balcony")
    agree(page, "adds the pool balcony", "Add the pool")
    expect(column(page, "Available")).to_have_text(["260", "100", "520", "1,040", "0"])


def test_a_spreadsheet_shows_what_it_will_make_and_names_its_doubts(page, demo):
    sale = unique("tee")
    open_admin(page, demo, "new-sale")
    field(page, "Name of the sale").fill(sale)
    field(page, "What is sold").select_option("Sizes or other variants")
    button(page, "Use a spreadsheet").click()
    field(page, "Paste the cells").fill("id\tstock\n42\t100\n43\t150\nSumme\t250")
    expect(dialog(page)).to_contain_text("Line 4")
    expect(button(page, "Use these variants")).to_be_disabled()
    field(page, "Take every row as it is").check()
    expect(column(dialog(page), "Variant")).to_have_text(["42", "43", "Summe"])

    export = "SKU;Title;Qty\n042;Tee;7\nGröße M;Tee;5\n".encode("utf-16")
    field(page, "Or upload a CSV file").set_input_files({"name": "shop.csv", "mimeType": "text/csv", "buffer": export})
    fill(page, {"Column of names": "SKU", "Column of stock": "Qty"})
    expect(dialog(page)).to_contain_text("2 variants with 12 units in all.")
    expect(field(page, "Take every row as it is")).not_to_be_checked()
    button(page, "Use these variants").click()
    button(page, "Review the sale").click()
    agree(page, "12 in all", "Create the sale")
    assert [(it["id"], it["stock"]) for it in demo.product(sale)["variants"]] == [("042", 7), ("Größe M", 5)]


def test_a_merchandiser_finds_steers_and_deletes_a_sale(page, demo):
    closes_at = "2099-01-01T00:00:30.000Z"
    sale = demo.create(unique("boot"), variants=SIZES, closes_at=closes_at)
    order_of(demo, sale, "ann", variant="42")
    open_admin(page, demo, f"sales/{sale}")
    button(page, "Restock 42").click()
    field(page, "Change").select_option("Withdraw unsold units")
    field(page, "Units").fill("2")
    button(page, "Change the stock").click()
    expect_error(field(page, "Units"), "Variant")
    field(page, "Units").fill("1")
    agree(page, f"withdraws 1 unit from 42 in {sale}", "Change the stock")
    button(page, "Add a variant").click()
    field(page, "Name").fill("44")
    agree(page, "no stock until you restock it", "Add the variant")
    button(page, "Edit 43").click()
    field(page, "Limit per account").fill("2")
    agree(page, "2 per account", "Save the variant")
    expect(column(page, "Available")).to_have_text(["0", "10", "0"])
    button(page, "Pause").click()
    agree(page, "Nobody can order", "Pause the sale")

    link(page.get_by_role("main"), "Sales").click()
    field(page, "Name contains").fill("BOOT")
    field(page, "State").select_option("Paused")
    expect(page).to_have_url(f"{demo.url}/admin#/sales?name=BOOT&state=paused")
    page.reload()
    expect(column(page, "Sale")).to_have_text([sale])
    link(page, sale).click()

    link(page, "Settings").click()
    field(page, "Limit per account").fill("3")
    field(page, "Presale codes").fill("FANS2099\nabc")
    demo.call("PATCH", "products", sale, body={"hold_seconds": 77})
    button(page, "Review the changes").click()
    agree(page, "FANS2099, abc", "Save the changes")
    expect(field(page, "Presale codes")).to_have_attribute("aria-invalid", "true")
    field(page, "Presale codes").clear()
    button(page, "Review the changes").click()
    agree(page, "3 unitsWas: None", "Save the changes")
    changed = demo.product(sale)
    assert (changed["limit_per_user"], changed["hold_seconds"], changed["closes_at"]) == (3, 77, closes_at)
    assert changed["variants"][1]["limit_per_user"] == 2

    link(page, "Settings").click()
    button(page, "Delete this sale").click()
    field(page, "Type the sale's name").fill(sale)
    button(page, "Delete for good").click()
    expect_error(field(page, "Erase its orders too"), "This sale has had orders")
    field(page, "Erase its orders too").check()
    agree(page, "with 1 unit sold", "Delete for good")
    expect(link(page, "101")).to_be_visible()
    expect(link(page, sale)).to_have_count(0)


def test_support_finds_an_order_by_whatever_the_buyer_knows(page, demo):
    sale, user = demo.create(stock=100, hold_seconds=900), "ann+shoes@example.com"
    order = order_of(demo, sale, user, reference="cart-9")
    demo.call("POST", "orders", order, "confirm", body={"metadata": {"payment": "pi_1", "psp": "ch_7"}})
    for number in range(60):
        demo.buy(sale, f"other-{number}")
    open_admin(page, demo, "orders", TOKENS["read,orders"])
    search = page.get_by_role("searchbox")
    for known in [user, "cart-9", "pi_1", order.lower(), "ch_7"]:
        search.fill(known)
        search.press("Enter")
        expect(column(page, "Account")).to_have_text([] if known == "ch_7" else [user])
    expect(page.get_by_text("No order matches")).to_be_visible()
    field(page, "Match").select_option("Payment")
    field(page, "Stored under").fill("psp")
    button(page, "Search").click()
    expect(column(page, "Account")).to_have_text([user])

    open_admin(page, demo, f"sales/{sale}/orders?status=held")
    expect(column(page, "Status")).to_have_count(50)
    button(page, "Show more").click()
    expect(column(page, "Status")).to_have_text(["Held"] * 60)


def test_support_extends_changes_confirms_and_refunds_an_order(page, demo):
    sale = demo.create(variants=SIZES, hold_seconds=900)
    order = order_of(demo, sale, "bo", variant="43")
    before = datetime.fromisoformat(demo.call("GET", "orders", order)["expires_at"])
    open_admin(page, demo, f"orders/{order}", TOKENS["read,orders"])
    history = page.locator(".history b")
    button(page, "Extend the hold").click()
    agree(page, "keeps 1 × 43 for bo until", "Extend it")
    assert (datetime.fromisoformat(demo.call("GET", "orders", order)["expires_at"]) - before).seconds == 1800
    expect(history).to_have_count(2)

    button(page, "Change items").click()
    fill(dialog(page), {"42": "3", "43": ""})
    button(page, "Change the order").click()
    expect_error(row(page, "Units of each variant"), "Variant")
    field(dialog(page), "42").fill("2")
    agree(page, "bo will have 2 × 42, in place of 1 × 43", "Change the order")
    expect(history).to_have_count(3)
    button(page, "Confirm payment").click()
    field(page, "Payment id").fill("pi_2")
    agree(page, "sells 2 × 42 to bo", "Confirm the order")
    button(page, "Refund").click()
    field(page, "Put the units back on sale").uncheck()
    agree(page, "writes that off", "Refund it")

    expect(status(page)).to_have_text("Refunded")
    expect(history).to_have_text(["Ordered", "Hold moved", "Items changed", "Confirmed", "Refunded and written off"])
    assert (demo.call("GET", "orders", order)["metadata"], demo.product(sale)["total"]) == ({"payment": "pi_2"}, 10)


def test_support_confirms_a_late_payment_and_cannot_cancel_what_was_paid_meanwhile(page, demo):
    sale = demo.create(stock=5, hold_seconds=1)
    late = order_of(demo, sale, "cy")
    demo.call("PATCH", "products", sale, body={"hold_seconds": 900})
    paid = order_of(demo, sale, "di")
    open_admin(page, demo, f"orders/{paid}")
    button(page, "Cancel the order").click()
    demo.call("POST", "orders", paid, "confirm")
    button(page, "Cancel it").click()
    expect(dialog(page).get_by_role("alert")).to_contain_text("confirmed meanwhile")

    until("the hold to run out", lambda: demo.call("GET", "orders", late)["status"] == "expired")
    open_admin(page, demo, f"orders/{late}")
    button(page, "Confirm a late payment").click()
    agree(page, "taken from the stock again", "Confirm the order")
    expect(status(page)).to_have_text("Confirmed")
    button(page, "Edit the note").click()
    field(page, "Note").fill("Paid by transfer")
    agree(page, "The buyer does not", "Save the note")
    assert (demo.product(sale)["sold"], demo.call("GET", "orders", late)["metadata"]) == (
        2,
        {"note": "Paid by transfer"},
    )


def test_support_sees_an_entrys_place_and_cancels_it(page, demo):
    sale = demo.create(stock=0, limit_per_user=1, line={})
    _, second = (order_of(demo, sale, user) for user in ["kim", "lou"])
    open_admin(page, demo, f"orders/{second}", TOKENS["read,orders"])
    expect(page.get_by_text("In line, with about 1 ahead.")).to_be_visible()
    button(page, "Cancel the order").click()
    agree(page, "lou loses this place in line", "Cancel it")
    expect(page.locator(".history b")).to_have_text(["Entered the line", "Cancelled"])


def test_support_blocks_a_pasted_list_and_unblocks_one(page, demo):
    sale, bots = demo.create(stock=10, hold_seconds=900), ["bot/1", "bot+2", "bot 3"]
    for bot in bots:
        demo.buy(sale, bot)
    open_admin(page, demo, "blocked", TOKENS["read,orders"])
    button(page, "Block accounts").click()
    fill(dialog(page), {"Accounts": "\n".join([*bots, "", " bot/1 "]), "Reason": "One card"})
    field(page, "Cancel their held and waiting orders").check()
    agree(page, "blocks 3 accounts", "Block")
    expect(column(page, "Reason")).to_have_text(["One card"] * 3)
    assert demo.product(sale)["held"] == 0

    button(page, "Unblock bot/1").click()
    agree(page, "can order again", "Unblock")
    assert demo.buy(sale, "bot/1")["status"] == "held"
    with pytest.raises(AssertionError, match="user_blocked"):
        demo.buy(sale, "bot+2")


def test_the_boss_reads_the_report_and_downloads_the_orders(page, demo):
    sale = demo.create(unique("drop"), variants=SIZES)
    for user, size in [("ed", "42"), ("flo", "42"), ("gus", "43")]:
        order_of(demo, sale, user, variant=size)
    with pytest.raises(AssertionError, match="sold_out"):
        order_of(demo, sale, "hal", variant="42")
    until("the refusal to be counted", lambda: demo.call("GET", "products", sale, "report")["refused"])
    open_admin(page, demo, f"sales/{sale}/report", TOKENS["read"])
    expect(tile(page, "Units sold")).to_have_text("3")
    expect(column(page, "Sold")).to_have_text(["2", "1"])
    expect(column(page, "Turned away")).to_have_text(["1", "0"])
    columns = page.locator(".plot span").evaluate_all("(all) => all.map((it) => it.title)")
    assert sum(int(re.search(r"(\d+) unit", title)[1]) for title in columns) == 3

    with page.expect_download() as download:
        button(page, "Download orders").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert download.value.suggested_filename == f"{sale}-orders.csv"
    assert sorted(row["user_id"] for row in rows) == ["ed", "flo", "gus"]


def test_a_token_is_offered_only_what_its_scopes_allow(page, demo):
    sale = demo.create(stock=5)
    order = order_of(demo, sale, "ivy")
    for view, state, scope, buttons in [
        (f"sales/{sale}", "On sale", "products", ["Pause", "Restock"]),
        (f"orders/{order}", "Confirmed", "orders", ["Change items", "Refund", "Block the account", "Edit the note"]),
    ]:
        for scopes, token in TOKENS.items():
            open_admin(page, demo, view, token)
            expect(page.locator("#account b")).to_have_text(name_of(scopes))
            expect(status(page)).to_have_text(state)
            expect(page.get_by_role("main").get_by_role("button")).to_have_text(buttons if scope in scopes else [])


def test_signing_in_keeps_the_view_and_a_links_token_leaves_the_address(page, demo):
    page.goto(f"{demo.url}/admin#/sales/101/live")
    field(page, "Staff token").fill("not-the-token-at-all")
    page.keyboard.press("Enter")
    expect_error(field(page, "Staff token"), "The service does not know this token.")
    check_fits_and_meets_wcag_aa(page)
    page.keyboard.insert_text(demo.token)
    page.keyboard.press("Enter")
    expect(page).to_have_title("101 · Live · seckill")

    button(page, "Sign out").click()
    page.reload()
    expect(field(page, "Staff token")).to_be_visible()
    page.goto(f"{demo.url}/admin#token={TOKENS['read']}")
    expect(page.locator("#account")).to_contain_text(name_of("read"))
    expect(page).to_have_url(f"{demo.url}/admin#/")


def test_a_restock_needs_only_the_keyboard_and_live_counts_keep_the_focus(page, demo):
    sale = demo.create(stock=5)
    open_admin(page, demo, f"sales/{sale}")
    expect(tile(page, "Available")).to_have_text("5")
    for _ in ["Pause", "Overview", "Orders", "Report", "Live", "Settings", "Restock"]:
        page.keyboard.press("Tab")
    demo.buy(sale, "jo")
    expect(tile(page, "Available")).to_have_text("4")
    page.keyboard.press("Enter")
    page.keyboard.type("20\n")
    expect(tile(page, "Available")).to_have_text("24")
    expect(button(page, "Restock")).to_be_focused()


def test_every_view_fits_a_phone_meets_wcag_aa_and_shows_markup_as_text(page, demo):
    markup = "<img src=x onerror=alert(1)>/?#%" + "w" * 60
    demo.create(markup, variants=[{"id": markup, "stock": 5}], hold_seconds=900)
    order, sale = order_of(demo, markup, markup, variant=markup, reference=markup), f"sales/{quote(markup, safe='')}"
    demo.call("PUT", "blocked", markup, body={"reason": markup})
    page.set_viewport_size(PHONE)
    views = {
        "sales?name=img": markup,
        "new-sale": "Name of the sale",
        sale: "Sizes and variants",
        f"{sale}/orders": f"1 × {markup}",
        f"{sale}/report": "Demand by size",
        f"{sale}/live": "Segments by Redis node",
        "blocked": markup,
        "operations": markup,
        f"orders/{order}": "Held until",
    }
    for place, (view, text) in enumerate(views.items()):
        page.emulate_media(color_scheme=["light", "dark"][place % 2])
        open_admin(page, demo, view)
        expect(page.get_by_role("main")).to_contain_text(text)
        check_fits_and_meets_wcag_aa(page)
    button(page, "Change items").click()
    field(dialog(page), markup).fill("2")
    expect(dialog(page)).to_contain_text(f"{markup} will have")
    check_fits_and_meets_wcag_aa(page)
    expect(page.locator("img")).to_have_count(1)
