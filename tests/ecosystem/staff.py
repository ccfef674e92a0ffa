"""What staff do on /admin."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import quote

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import Locator, Page, Request, Route, expect

from service import Service

PHONE = {"width": 320, "height": 640}


def open_admin(page: Page, service: Service, view: str = "sales", token: str | None = None) -> None:
    joint = "&" if "?" in view else "?"
    page.goto(f"{service.url}/admin#/{view}{joint}token={quote(token or service.token, safe='')}")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def unique(stem: str) -> str:
    return f"{stem}-{uuid.uuid4().hex[:8]}"


def button(within: Page | Locator, name: str) -> Locator:
    return within.get_by_role("button", name=name, exact=True)


def link(within: Page | Locator, name: str) -> Locator:
    return within.get_by_role("link", name=name, exact=True)


def field(within: Page | Locator, label: str) -> Locator:
    return within.get_by_label(label, exact=True)


def dialog(page: Page) -> Locator:
    return page.get_by_role("dialog")


def fill(within: Page | Locator, values: dict[str, str]) -> None:
    for label, value in values.items():
        field(within, label).fill(value)


def agree(page: Page, foretold: str, verb: str) -> None:
    """Checks what the dialog says that it will do, and has it done."""
    expect(dialog(page).locator(".effect")).to_contain_text(foretold)
    button(dialog(page), verb).click()
    expect(dialog(page)).to_have_count(0)


def expect_error(control: Locator, text: str) -> None:
    expect(control).to_have_attribute("aria-invalid", "true")
    expect(control).to_have_accessible_description(re.compile(f"^{re.escape(text)}"))


def status(page: Page) -> Locator:
    return page.locator(".title .badge")


def tile(page: Page, label: str) -> Locator:
    return page.locator(".tiles > div").filter(has=page.locator("dt", has_text=label)).locator("b")


def column(within: Page | Locator, label: str) -> Locator:
    return within.locator(f"td[data-label='{label}']")


def order_of(service: Service, product: str, user: str, **purchase) -> str:
    return service.call("POST", "purchase", body={"product_id": product, "user_id": user, **purchase})["order_id"]


def writes_of(page: Page) -> list[Request]:
    """Grows as the page sends them."""
    writes = []
    page.on("request", lambda request: request.method != "GET" and writes.append(request))
    return writes


@contextmanager
def losing_answers(page: Page) -> Iterator[None]:
    """Every write reaches the service, and no answer to one comes back."""

    def lose(route: Route) -> None:
        if route.request.method == "GET":
            route.fallback()
        elif is_losing:
            route.fetch()
            route.abort()
        else:
            route.fallback()

    # The route stays, since removing it would strand a request that it is handling.
    is_losing = True
    page.route("**/*", lose)
    yield
    is_losing = False


def check_fits_and_meets_wcag_aa(page: Page) -> None:
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    assert page.evaluate("[...document.querySelectorAll('dialog')].every((it) => it.scrollWidth <= it.clientWidth)")
    rules = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"], "resultTypes": ["violations"]}
    results = Axe().run(page, options=rules)
    assert results.violations_count == 0, results.generate_report()
    assert "color-contrast" in [rule["id"] for rule in results.response["passes"]]
