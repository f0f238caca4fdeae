"""One visitor in a real browser: a new sentence, and slicing a large scan: `dashboard.py DATA [SCAN]`.

SCAN is a saved scan of DATA by the starter. Without it one is made, which takes minutes.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bertviz
import torch
from browsing import Server, launch, offered, press, settle, visitor
from playwright.sync_api import Page, sync_playwright
from turns import bare_pass, plain_network, report
from visiting import HEAD, cases, skip_first_launch, summary, visit

import kattn_core as kattn
from kattn_core.model.model import Model
from kattn_core.scans import repository


def alone(network: torch.nn.Module, model: Model, text: str) -> float:
    """The processor time of one sentence's bare pass, after a pause as on the page."""
    time.sleep(1)
    start = time.process_time()
    bare_pass(network, model, [text])
    return time.process_time() - start


def slicing(page: Page, server: Server, scan_id: str) -> None:
    page.goto(server.address("corpus", scan=scan_id))
    settle(page)
    press(page, "Slice")
    seconds = []
    for kind in ("PS (person)", "LC (place)", "OG (organisation)", "DT (date)", "QT (quantity)"):
        seconds.append(answer(page, offered(page, "Entity type", kind).click, ".gtitle"))
    summary("Slicing", seconds)
    page.keyboard.press("Escape")
    seconds = []
    markers = page.locator(".js-plotly-plot").first.locator(".scatterlayer .trace").last.locator(".point")
    for cell in (5, 40, 77, 100, 130):
        settle(page)
        page.wait_for_timeout(1000)  # for the last click's scrolling
        markers.nth(cell).scroll_into_view_if_needed()
        box = markers.nth(cell).bounding_box()
        page.mouse.move(box["x"] + 7, box["y"] + 7, steps=3)
        page.wait_for_timeout(200)
        seconds.append(answer(page, lambda box=box: page.mouse.click(box["x"] + 7, box["y"] + 7), "h2"))
    summary("Clicking a cell", seconds)


def answer(page: Page, action: Callable[[], object], selector: str) -> float:
    """Seconds from the action's own click until the text of `selector` has changed."""
    page.evaluate(
        """selector => { const text = () => document.querySelector(selector)?.textContent, before = text();
          let start; addEventListener('pointerup', () => { start = performance.now(); }, {capture: true, once: true});
          window.took = new Promise(done => { const timer = setInterval(() => {
            if (!text() || text() === before) return;
            clearInterval(timer); done((performance.now() - start) / 1000); }, 10); }); }""",
        selector,
    )
    action()
    seconds = page.evaluate("() => window.took")
    settle(page)
    return seconds


def bertviz_size(model: Model) -> None:
    attention = kattn.attend(model, " ".join(["서울"] * 40))
    bertviz_page = bertviz.head_view(
        list(torch.from_numpy(attention.weights)[:, None]), list(attention.labels), html_action="return"
    )
    print(
        f"BertViz page for {len(attention.labels)} tokens: {len(kattn.head_view(attention)) / 1e6:.2f} MB "
        f"against {len(bertviz_page.data) / 1e6:.2f} MB"
    )


with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
    os.environ["KATTN_HOME"] = home
    model, corpus = kattn.load_model("starter"), kattn.read_corpus(sys.argv[1])
    bertviz_size(model)
    saved = Path(sys.argv[2] if sys.argv[2:] else f"{home}/made")
    if not sys.argv[2:]:
        kattn.scan(model, corpus.select(4000), out=saved)
    scan_id = repository.import_scan(repository.export_scan(saved), "scan")
    typed, network = cases(model, corpus, 20), plain_network(model, "sdpa")
    bare_pass(network, model, [typed[0][0]])
    bare = sum(alone(network, model, text) for text, *_ in typed) / len(typed)
    print(f"The processor time of a bare pass: {bare:.2f} s")
    skip_first_launch()
    with Server(home) as server:
        page = visitor(launch(playwright))
        page.goto(server.address(**HEAD))
        settle(page)
        server_seconds = visit(
            "A new sentence", server, [page], typed, pause=2
        )  # as a person does, it lets each be drawn
        report("The server's processor time for a new sentence / its bare pass", server_seconds / bare)
        slicing(page, server, scan_id)
