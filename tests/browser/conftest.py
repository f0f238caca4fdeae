import os
from pathlib import Path

import pytest
from browsing import Server, launch, visitor
from playwright.sync_api import sync_playwright


@pytest.fixture(scope="package")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="package")
def browser(playwright):
    if (chromium := launch(playwright)) is None:
        reason = "The browser tests need Chromium: run `.venv/bin/playwright install chromium`, or put it on PATH"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    yield chromium
    chromium.close()


@pytest.fixture
def page(browser, request):
    """Fails a test whose page asked for anything outside. KATTN_SCREENSHOTS names a folder for its last look."""
    page = visitor(browser)
    yield page
    if folder := os.environ.get("KATTN_SCREENSHOTS"):
        page.set_viewport_size({"width": 1366, "height": 1500})
        page.wait_for_timeout(700)
        page.screenshot(path=Path(folder) / f"{request.node.name}.png")
    page.context.close()
    assert page.outside == []


@pytest.fixture(scope="package")
def server(browser, tagger_folder, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("served"), "--model", tagger_folder) as running:
        yield running
        assert "Traceback" not in running.output(), running.output()
