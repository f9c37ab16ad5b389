"""One real Chromium for all the pages' tests, from the PATH or from CARDRL_CHROMIUM."""

import os
import shutil

import pytest

from tests.play.web.driving import LAPTOP

NAMES = (os.environ.get("CARDRL_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
OFFLINE = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = 60_000


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, NAMES)), None)
    if not path and not os.environ.get("CARDRL_REQUIRE_BROWSER"):
        pytest.skip("no browser: install chromium, or set CARDRL_CHROMIUM")
    api = pytest.importorskip("playwright.sync_api")  # The server's tests run without it.
    api.expect.set_options(timeout=PATIENCE_MS)
    with api.sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=path, args=OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    with browser.new_context(viewport=LAPTOP) as context:
        errors = []
        context.on("weberror", lambda problem: errors.append(problem.error))
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()
    assert not errors
