"""`/seckill.js` on a shop's own origin, with buyers who bring a JWT. The pages are those of docs/integrating.md."""

import re
import shutil
import time
from pathlib import Path

import pytest
from joserfc import jwt
from joserfc.jwk import OctKey
from playwright.sync_api import expect

from browsing import (
    PHONE,
    check_fits_and_meets_wcag_aa,
    choose,
    from_now,
    newest_order_id,
    part,
    press,
    purchases_sent,
    set_hidden,
    wait_until,
)
from processes import ROOT, SECKILL, Process, call, free_ports
from service import Demo, http
from shop_site import shop_site

SECRET = "a secret that only these tests use"
EXAMPLE_SHOP = Path(SECKILL).with_name("examples") / "shop"
GUIDE = (ROOT / "docs/integrating.md").read_text().partition("Put the buy button on your page")[2]
RECIPE, CUSTOMISING, OWN_DRAWING = re.findall(r"```(?:html|js)\n(.*?)```", GUIDE, re.DOTALL)
SIZES = [{"id": "42", "stock": 3}, {"id": "43", "stock": 3}]


def token_of(user, seconds=300):
    return jwt.encode({"alg": "HS256"}, {"sub": user, "exp": int(time.time()) + seconds}, OctKey.import_key(SECRET))


@pytest.fixture(scope="module")
def running_site():
    with shop_site() as site:
        yield site


@pytest.fixture(scope="module")
def example_address():
    return f"127.0.0.1:{free_ports(1)[0]}"


@pytest.fixture(scope="module")
def demo(tmp_path_factory, running_site, example_address):
    flags = ["--jwt-secret", SECRET, "--cors-origin", f"{running_site.url},http://{example_address}"]
    with Demo(tmp_path_factory.mktemp("demo"), "--request-timeout", "10s", *flags) as demo:
        yield demo


@pytest.fixture
def site(running_site):
    running_site.token, running_site.policy = token_of("ann"), None
    return running_site


@pytest.fixture
def page(browser):
    """Fails the test if the page throws or breaks its policy. Unlike the live page, it spans two origins."""
    page, faults = browser.new_page(viewport=PHONE), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    yield page
    page.unroute_all(behavior="ignoreErrors")
    page.close()
    assert faults == []


@pytest.fixture
def sell(page, site, demo):
    """Creates a product, and opens a page that sells it."""

    def open_page(markup=RECIPE, **settings):
        product = demo.create(**settings)
        site.markup = markup.replace("https://sale.example", demo.url).replace('"sneaker"', f'"{product}"')
        page.goto(site.url)
        return product

    return open_page


def test_the_guides_recipe_sells_in_under_ten_lines_and_under_a_strict_policy(page, site, demo, sell):
    assert len(RECIPE.splitlines()) < 10
    site.policy = f"default-src 'none'; script-src {demo.url}; connect-src 'self' {demo.url}; img-src 'self'"
    site.policy += "; require-trusted-types-for 'script'"
    site.token = None
    sell(variants=SIZES, hold_seconds=900)
    expect(part(page, "variant")).to_have_text(["423 left", "433 left"])
    page.get_by_role("link", name="Sign in to buy").click()
    expect(page).to_have_url(f"{site.url}/sign-in")

    site.token = token_of("ann")
    page.goto(site.url)
    choose(page, "43")
    press(page, "Buy")
    order = demo.call("GET", "orders", newest_order_id(page))
    assert (order["user_id"], order["items"]) == ("ann", [{"variant": "43", "quantity": 1}])
    page.get_by_role("link", name="Pay").click()
    expect(page).to_have_url(f"{site.url}/pay?order_id={order['order_id']}&version=1")


def test_the_example_shop_takes_a_buyer_from_sign_in_to_payment(page, demo, example_address, tmp_path):
    product = demo.create('a "sneaker" & more', variants=SIZES, limit_per_user=1, hold_seconds=900)
    settings = {"SECKILL_SERVER": demo.url, "SECKILL_ADMIN_TOKEN": demo.token, "SHOP_PRODUCT": product}
    settings |= {"SHOP_JWT_SECRET": SECRET, "SHOP_PAYMENT_SECRET": "s3cret", "SHOP_LISTEN": example_address}
    shop = Process([str(EXAMPLE_SHOP)], tmp_path, settings | {"SHOP_CURSOR_FILE": "cursor"})
    try:
        shop.wait_for("its address", lambda: "Listening on" in shop.log())
        page.goto(f"http://{example_address}")
        page.get_by_role("link", name="Sign in to buy").click()
        page.get_by_label("Name").fill("Zoë & co")
        press(page, "Sign in")
        choose(page, "42")
        press(page, "Buy")
        order = newest_order_id(page)
        check_fits_and_meets_wcag_aa(page)
        page.get_by_role("link", name="Pay").click()
        expect(page.get_by_role("heading")).to_have_text("Pay")
        as_another_user = http.post(page.url, cookies={"shop_user": b"bob".hex()}, allow_redirects=False)
        assert as_another_user.status_code == 403
        press(page, "Pay now")
        expect(part(page, "status")).to_have_text("It is yours")
        assert demo.call("GET", "orders", order)["user_id"] == "Zoë & co"
        shop.wait_for("the shipment", lambda: f"ship a cart, 1 of size 42 (order {order})" in shop.log())
    finally:
        shop.stop()


def test_a_shop_brings_its_own_token_words_and_style_and_an_expired_token_is_renewed(page, site, sell):
    site.token, logged = None, []
    page.on("console", lambda line: line.type == "log" and logged.append(line.text))
    tokens = f"renew ? '{token_of('ann')}' : '{token_of('ann', seconds=-600)}'"
    # This script stands first, so it sets the properties before the element is defined.
    sell(f"<script>auth = {{accessToken: ({{renew}}) => {tokens}}}</script>{CUSTOMISING}{RECIPE}", variants=SIZES)
    expect(part(page, "variant")).to_have_text(["42noch 3", "43noch 3"])
    expect(part(page, "buy")).to_have_css("background-color", "rgb(102, 51, 153)")
    expect(part(page, "buy")).to_have_css("text-transform", "uppercase")
    choose(page, "42")
    press(page, "Kaufen")
    wait_until(page, "the event", lambda: logged == ["confirmed"])


def test_a_shop_draws_the_sale_itself(page, sell):
    own_code = f"<script>getToken = () => '{token_of('ann')}'; draw = (...all) => (window.drawn = all)</script>"
    sell(f'{own_code}<script type="module">{OWN_DRAWING}window.sale = sale</script>', variants=SIZES)
    page.wait_for_function("window.drawn?.[0]?.available === 6")
    page.evaluate("sale.choose({variant: '42'}), sale.buy()")
    assert page.evaluate("drawn[1].map((order) => order.status)") == ["confirmed"]


def test_a_visitor_who_signs_in_in_another_tab_can_buy_on_their_return(page, site, sell):
    site.token = None
    sell(stock=1)
    expect(page.get_by_role("link")).to_have_text("Sign in to buy")
    set_hidden(page, True)
    site.token = token_of("ann")
    set_hidden(page, False)
    press(page, "Buy")
    expect(part(page, "status")).to_have_text("It is yours")


def test_one_users_unsettled_purchase_is_not_sent_for_the_next(page, site, demo, sell):
    product, sent = sell(stock=5), purchases_sent(page)
    page.route("**/purchase", lambda route: route.abort())
    press(page, "Buy")
    expect(part(page, "unsure")).to_be_visible()
    site.token = token_of("bob")
    page.reload()
    page.unroute("**/purchase")
    expect(part(page, "buy", "note")).to_have_text(["Buy", ""])
    press(page, "Buy")
    expect(part(page, "status")).to_have_text("It is yours")
    assert (sent[-1]["user_id"], demo.product(product)["sold"]) == ("bob", 1)
    assert sent[-1]["idempotency_key"] != sent[0]["idempotency_key"]


def test_a_buyer_who_is_signed_out_while_in_doubt_is_not_told_that_there_is_no_order(page, site, sell):
    page.clock.install()
    sell(stock=5)
    expired = {"status": 401, "content_type": "application/problem+json", "body": '{"code": "unauthorized"}'}
    page.route("**/purchase", lambda route: route.fulfill(**expired))
    page.route("**/purchase", lambda route: route.abort(), times=1)
    expect(part(page, "state")).to_have_text("On sale")
    site.token = None
    press(page, "Buy")
    wait_until(page, "the end of the tries", page.get_by_text("No answer came.").is_visible, step_ms=1_000)
    expect(page.get_by_role("link")).to_have_text("Sign in to buy")


def test_a_presale_code_buys_several_before_the_opening(page, sell):
    window = {"priority_opens_at": from_now(minutes=-1), "opens_at": from_now(hours=1)}
    markup = RECIPE.replace("<seckill-buy ", '<seckill-buy max-quantity="6" ')
    sell(markup, stock=9, limit_per_user=4, priority_codes=["FANS2027"], **window)
    expect(part(page, "state", "note")).to_have_text(["Presale", "Only buyers with early access can buy now."])
    expect(page.get_by_role("option")).to_have_text(["1", "2", "3", "4"])
    page.get_by_label("Quantity").select_option("3")
    page.get_by_label("Presale code").fill("FANS1999")
    press(page, "Buy")
    expect(part(page, "note")).to_have_text("No order. That code is not valid.")
    page.get_by_label("Presale code").fill(" fans2027")
    page.keyboard.press("Enter")
    expect(part(page, "status", "items")).to_have_text(["It is yours", "3 units"])


def test_an_entry_shows_its_likely_wait_while_there_is_one_and_is_polled_as_retry_after_says(page, site, sell):
    readings = []

    def far_back(route):
        response = route.fetch()
        body = response.json()
        for order in body["orders"]:
            order |= {"ahead": 1_200} | ({} if readings else {"estimated_wait_seconds": 600})
        readings.append(route)
        route.fulfill(response=response, json=body, headers=response.headers | {"retry-after": "30"})

    page.clock.install()
    sell(stock=0, limit_per_user=1, line={})
    press(page, "Enter")
    expect(part(page, "status")).to_have_text("You are in line")
    page.goto("about:blank")
    page.route("**/me", far_back)
    page.goto(site.url)
    expect(part(page, "progress", "wait")).to_have_text(["About 1,200 ahead of you", "Likely wait: about 10 min"])
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 1)
    page.clock.run_for(20_000)
    expect(part(page, "state")).to_have_text("Sold out")
    assert len(readings) == 1
    page.clock.run_for(14_000)
    expect(part(page, "progress", "wait")).to_have_text(["About 1,200 ahead of you"])
    assert len(readings) == 2


def test_the_module_and_the_live_page_pass_typescripts_strict_check(demo, tmp_path):
    shutil.copy(Path(__file__).with_name("typescript") / "package.json", tmp_path)
    call("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", folder=tmp_path)
    # The imports name the files as they are served, so every one of them is fetched from the service.
    parts = [f"seckill/{it.name}" for it in (ROOT / "src/http/button").glob("*.js") if it.name != "seckill.js"]
    for path in ["seckill.js", "page/main.js", "page/show.js", *parts]:
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_bytes(http.get(f"{demo.url}/{path}").content)
    flags = ["--strict", "--allowJs", "--checkJs", "--noEmit", "--module", "es2022", "--target", "es2022"]
    call(tmp_path / "node_modules/.bin/tsc", *flags, "--skipLibCheck", "page/main.js", folder=tmp_path)
