"""A real browser page that can reach only this machine."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def open_browser():
    """Yield a context, whose pages share a cache and their storage."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not program:
        pytest.skip("not installed: chromium")
    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=program, args=[loopback_only])
        yield browser.new_context(viewport={"width": 1366, "height": 768})
        browser.close()


def create_page(browser):
    """The page records its script errors in `errors` and its requests in `requested_urls`."""
    page = browser.new_page()
    page.errors, page.requested_urls = [], []
    page.on("pageerror", lambda error: page.errors.append(error))
    page.on("request", lambda request: page.requested_urls.append(request.url))
    return page


@contextmanager
def open_page():
    with open_browser() as browser:
        yield create_page(browser)
