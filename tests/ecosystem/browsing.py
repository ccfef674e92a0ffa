"""What a visitor does in the browser."""

from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from urllib.parse import urlencode

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import Locator, Page, Route

from processes import until
from service import Service

PHONE = {"width": 320, "height": 640}


def visit(page: Page, service: Service, **fragment: str) -> None:
    page.goto(f"{service.url}/#{urlencode(fragment)}")


def press(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()


def part(page: Page, *names: str) -> Locator:
    """The parts of `<seckill-buy>` that have any of these names, in the page's order."""
    return page.locator(", ".join(f"[part~='{name}']:not([hidden])" for name in names))


def choose(page: Page, variant: str) -> None:
    page.locator(f"[part~='variant']:has(bdi:text-is('{variant}')) input").check()


def newest_order_id(page: Page) -> str:
    return part(page, "order-id").first.inner_text().removeprefix("Order ")


def purchases_sent(page: Page) -> list[dict]:
    """Their bodies. The list grows as the page sends more."""
    sent = []
    page.on(
        "request", lambda it: it.method == "POST" and it.url.endswith("/purchase") and sent.append(it.post_data_json)
    )
    return sent


def hold_back(page: Page, pattern: str) -> list[Route]:
    """Requests wait in the list until the test answers them."""
    routes = []
    page.route(pattern, lambda route: routes.append(route))
    return routes


def wait_until(page: Page, what: str, condition: Callable[[], object], step_ms: int = 0) -> None:
    """Lets Playwright hear from the page meanwhile. With `step_ms`, the page's clock hurries."""
    until(what, lambda: (page.clock.fast_forward(step_ms) if step_ms else page.evaluate("0")) or condition())


def set_hidden(page: Page, is_hidden: bool) -> None:
    """A headless browser never hides a tab, so this tells the page what a real one would."""
    page.evaluate(
        """(value) => {
            Object.defineProperty(document, "hidden", { value, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        is_hidden,
    )


def from_now(**span: float) -> str:
    return (datetime.now(timezone(timedelta(hours=8))) + timedelta(**span)).isoformat()


def check_fits_and_meets_wcag_aa(page: Page) -> None:
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    results = Axe().run(page, options={"runOnly": ["wcag2a", "wcag2aa", "wcag21aa"]})
    assert results.violations_count == 0, results.generate_report()
    assert "color-contrast" in [rule["id"] for rule in results.response["passes"]]
