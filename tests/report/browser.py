"""Opening a report in headless Chromium."""

from types import SimpleNamespace

from playwright.sync_api import sync_playwright

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


def inspect_page(path, chromium):
    errors, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(offline=True)
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        return SimpleNamespace(
            errors=errors,
            requests=[url for url in requests if url != path.as_uri() and not url.startswith("data:")],
            scripts=page.locator("script").count(),
            figures=page.locator("figure img").count(),
            broken=page.evaluate("[...document.images].filter(i => !i.naturalWidth).map(i => i.alt)"),
            text=page.inner_text("body"),
        )
