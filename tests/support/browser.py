"""A real browser page that can reach only this machine."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def open_page():
    """The page records its script errors in `errors` and its requests in `requested_urls`."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)
    if not program:
        pytest.skip("not installed: chromium")
    with sync_playwright() as playwright:
        loopback_only = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=program, args=[loopback_only])
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.errors, page.requested_urls = [], []
        page.on("pageerror", lambda error: page.errors.append(error))
        page.on("request", lambda request: page.requested_urls.append(request.url))
        yield page
        browser.close()
