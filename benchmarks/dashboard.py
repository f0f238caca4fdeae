"""The dashboard in a real browser: a new sentence, slicing a large scan, and ten visitors: `dashboard.py DATA [SCAN]`.

SCAN is a saved scan of DATA by the starter. Without it one is made, which takes minutes.
"""

import html
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import bertviz
import torch
from browsing import Server, launch, press, settle, visitor
from playwright.sync_api import Page, sync_playwright
from turns import bare_pass, plain_network

import kattn_core as kattn
from kattn_core.dashboard.views.scans import prepare_sample
from kattn_core.figures import markup
from kattn_core.figures.scores import liveliest_head, score_rows
from kattn_core.jobs import queue
from kattn_core.ner.model import Model
from kattn_core.studies import repository
from kattn_core.studies.analysis import token_rows

VISITORS = EACH = 10
# Types each sentence as soon as the last has been answered, so that all ten pages really work at once.
_VISIT = """texts => { window.visit = (async () => {
  const until = async (ready) => {
    for (const end = Date.now() + 90000; !ready(); await new Promise(wake => setTimeout(wake, 25)))
      if (Date.now() > end) throw new Error('no answer');
  };
  const find = (selector) => document.querySelector(selector), seen = [];
  for (const text of texts) {
    const box = find('input[aria-label=Sentence]');
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value').set.call(box, text);
    box.dispatchEvent(new Event('input', {bubbles: true}));
    await new Promise(wake => setTimeout(wake, 50));
    const start = performance.now();
    for (const kind of ['keydown', 'keypress'])
      box.dispatchEvent(new KeyboardEvent(kind, {key: 'Enter', code: 'Enter', keyCode: 13, bubbles: true}));
    await until(() => find('.kattn-text')?.textContent === text && find('[data-test-script-state=notRunning]'));
    seen.push([(performance.now() - start) / 1000, find('.kattn-tokens').textContent, find('.kattn-table')?.textContent,
      document.querySelectorAll('[data-testid=stAlertContentError]').length]);
  }
  return seen;
})(); }"""


def summary(what: str, seconds: list[float]) -> None:
    print(f"{what}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s", flush=True)


def timed(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def visit(pages: list[Page], texts: list[str]) -> tuple[list[float], list[list[object]]]:
    """The seconds that each sentence took, and what was shown for it."""
    share = len(texts) // len(pages)
    for index, page in enumerate(pages):
        page.evaluate(_VISIT, texts[index * share : (index + 1) * share])
    seen = [row for page in pages for row in page.evaluate("() => window.visit")]
    assert not any(row[3] for row in seen)
    return [row[0] for row in seen], [row[1:3] for row in seen]


def shown_alone(model: Model, text: str) -> list[object]:
    """The text of the tokens and of the scores that the page should show, from the library."""
    [(_, scored)] = kattn.analyze(model, text).sentences
    rows = score_rows(scored, liveliest_head(scored))[0]
    parts = [markup.token_strip(token_rows(scored, 1)), markup.table(rows) if rows else None]
    return [part and html.unescape(re.sub("<[^>]*>", "", part)) for part in parts]


def memory(server: Server) -> str:
    workers = sum(child.memory_info().rss for child in server.process.children())
    return f"server {server.process.memory_info().rss / 1e9:.2f} GB, workers {workers / 1e9:.2f} GB"


def slicing(page: Page, server: Server, scan_id: str) -> None:
    page.goto(server.address("corpus", scan=scan_id))
    settle(page)
    press(page, "Slice")
    seconds = []
    for kind in ("PS (person)", "LC (place)", "OG (organisation)", "DT (date)", "QT (quantity)"):
        page.get_by_role("combobox", name="Entity type").click()
        seconds.append(answer(page, page.get_by_role("option", name=kind).click, ".gtitle"))
    summary("Slicing", seconds)
    page.keyboard.press("Escape")
    seconds = []
    for cell in (5, 40, 77, 100, 130):
        settle(page)
        box = (
            page.locator(".js-plotly-plot")
            .first.locator(".scatterlayer .trace")
            .last.locator(".point")
            .nth(cell)
            .bounding_box()
        )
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
    found = kattn.attend(model, " ".join(["서울"] * 40))
    own = bertviz.head_view(list(torch.from_numpy(found.weights)[:, None]), list(found.labels), html_action="return")
    print(
        f"BertViz page for {len(found.labels)} tokens: {len(kattn.head_view(found)) / 1e6:.2f} MB "
        f"against {len(own.data) / 1e6:.2f} MB"
    )


with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
    os.environ["KATTN_HOME"] = home
    model, corpus = kattn.load_model("starter"), kattn.read_corpus(sys.argv[1])
    bertviz_size(model)
    if not sys.argv[2:]:
        kattn.scan(model, corpus.select(4000), out=Path(home) / "made")
    scan_id = repository.import_scan(
        repository.export_scan(Path(sys.argv[2] if sys.argv[2:] else f"{home}/made")), "scan"
    )
    single = (s.text for s in corpus.select(sample=400) if "." not in s.text[:-1] and not set(s.text) & set("?!…"))
    texts, network = list(dict.fromkeys(single))[: VISITORS * EACH], plain_network(model, "sdpa")
    summary(
        "A sentence's bare pass", [timed(lambda text=text: bare_pass(network, model, [text])) for text in texts[:20]]
    )
    alone = [shown_alone(model, text) for text in texts]
    prepare_sample("starter")  # and cancel it: a first launch's background scan is not what is measured
    queue.cancel(queue.active()[0].id)
    with Server(home) as server:
        browser = launch(playwright)
        pages = [visitor(browser) for _ in range(VISITORS)]
        slicing(pages[0], server, scan_id)
        for page in pages:
            page.goto(server.url)
            settle(page)
        seconds, shown = visit(pages[:1], texts[-15:])
        assert shown == alone[-15:]
        summary(f"A new sentence, alone ({memory(server)})", seconds)
        for with_job in (False, True):
            if with_job:
                job = queue.submit("ablate", "", {"model": "starter", "data": "sample", "sample": None, "options": {}})
                while "stage" not in queue.get(job).status:
                    time.sleep(0.5)
            seconds, together = visit(pages, texts)
            assert together == alone
            summary(f"Ten visitors{' and a job' * with_job}, same results ({memory(server)})", seconds)
