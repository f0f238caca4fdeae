import os
from collections import defaultdict
from pathlib import Path

import pytest
from browsing import Server, copy_training_records, launch, log_in_everywhere, new_tab, profile
from playwright.sync_api import sync_playwright

from kattn_core.jobs import queue
from kattn_core.studies.table import TRAIN

# Compiling Streamlit's and Plotly's scripts is half the cost of a visit. So a profile's tabs share one process, which
# keeps what it has compiled, and spends nothing on optimising scripts that run for a second or two.
_THRIFTY = ("--renderer-process-limit=1", "--js-flags=--no-flush-bytecode --no-maglev --no-turbofan")
_FORGET_EARLIER_TESTS = """if (window === top && location.protocol === "http:" && !sessionStorage.hasForgotten) {
  localStorage.clear();
  sessionStorage.hasForgotten = true;
}"""
# With no GPU, each frame of a spinner is drawn by the processor.
_STILL = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("* { animation-duration: 0s !important; }");
  document.adoptedStyleSheets.push(sheet);
}"""


@pytest.fixture(scope="package")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="package")
def browser(playwright):
    if (chromium := launch(playwright, *_THRIFTY)) is None:
        reason = "The browser tests need Chromium: run `.venv/bin/playwright install chromium`, or put it on PATH"
        pytest.fail(reason) if os.environ.get("CI") else pytest.skip(reason)
    yield chromium
    chromium.close()


@pytest.fixture(scope="package")
def spare_profiles(browser):
    """By their locale. Each has a blank first tab, which keeps its process alive."""
    return defaultdict(list)


@pytest.fixture
def tab(browser, spare_profiles):
    """Each call gives the tab of another person. Fails a test whose tabs asked for anything outside."""
    lent = []

    def open_tab(role="owner", locale="en-US", color_scheme="light", viewport=None):
        context = spare_profiles[locale].pop() if spare_profiles[locale] else profile(browser, locale=locale)
        if not context.pages:
            context.new_page()
        log_in_everywhere(context, role)
        page = new_tab(context)
        page.add_init_script(_FORGET_EARLIER_TESTS + _STILL)
        page.emulate_media(color_scheme=color_scheme)
        if viewport:
            page.set_viewport_size(viewport)
        lent.append((locale, page))
        return page

    yield open_tab
    for locale, page in reversed(lent):
        for opened in page.context.pages[1:]:
            opened.close()
        log_in_everywhere(page.context, None)
        spare_profiles[locale].append(page.context)
    assert [url for _, page in lent for url in page.outside] == []


@pytest.fixture
def page(tab, request):
    """The owner's. KATTN_SCREENSHOTS names a folder for its last look."""
    page = tab()
    yield page
    if folder := os.environ.get("KATTN_SCREENSHOTS"):
        page.set_viewport_size({"width": 1366, "height": 1500})
        page.wait_for_timeout(700)
        page.screenshot(path=Path(folder) / f"{request.node.name}.png")


@pytest.fixture(scope="package")
def server(browser, tagger_folder, tmp_path_factory):
    """Use this one if you can: another server and its workers cost as much as five tests."""
    home = tmp_path_factory.mktemp("served")
    copy_training_records(tagger_folder, home)
    with Server(home, "--model", tagger_folder, KATTN_MODELS_IN_MEMORY="8") as running:
        yield running
        assert "Traceback" not in running.output(), running.output()


@pytest.fixture
def server_with_no_runs(server, monkeypatch):
    """With no other test's training run on its Train page. The test shares its KATTN_HOME."""
    monkeypatch.setenv("KATTN_HOME", str(server.home))
    for job in queue.everything():
        if job.study is TRAIN:
            queue.forget(job.id)
    return server
