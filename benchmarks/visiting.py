"""Typing sentences into the Sentence page, and checking what it shows against the library."""

import html
import re
import statistics
from contextlib import suppress

import psutil
from browsing import Server
from playwright.sync_api import Page
from websockets.sync.client import ClientConnection, connect

import kattn_core as kattn
from kattn_core.dashboard.corpora import sample_choice
from kattn_core.dashboard.models import Chosen
from kattn_core.figures import markup
from kattn_core.jobs import queue
from kattn_core.model.model import Model
from kattn_core.studies.sentence import presenter
from kattn_core.studies.table import SCAN

HEAD = {"layer": 10, "head": 6}
Case = tuple[str, str, str | None]  # a sentence, and the text of its tokens and of its scores on the page

# The page types for itself, each sentence once the last is answered, so that many pages really work at once.
_VISIT = """cases => { window.visit = (async () => {
  const find = (selector) => document.querySelector(selector), seconds = [];
  const shown = (selector) => find(selector)?.textContent ?? null;
  const pause = (time) => new Promise(wake => setTimeout(wake, time));
  for (const [text, tokens, scores] of cases) {
    const box = find('input[aria-label=Sentence]');
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value').set.call(box, text);
    box.dispatchEvent(new Event('input', {bubbles: true}));
    await pause(50);
    const start = performance.now(), since = () => (performance.now() - start) / 1000;
    const until = async (ready) => {
      for (; !ready(); await pause(20)) {
        if (box.disabled) throw new Error('The page lost its connection');
        if (since() > 180) throw new Error(`${text}: the page shows ${shown('[data-testid=stMain]')}`);
      }
      return since();
    };
    for (const kind of ['keydown', 'keypress'])
      box.dispatchEvent(new KeyboardEvent(kind, {key: 'Enter', code: 'Enter', keyCode: 13, bubbles: true}));
    const tagged = await until(() => shown('.kattn-tokens') === tokens);
    const scored = await until(() => scores === null || shown('.kattn-table') === scores);
    const whole = await until(() => find('[data-test-script-state=notRunning]') && shown('.kattn-table') === scores);
    if (find('[data-testid=stAlertContentError]')) throw new Error(shown('[data-testid=stAlertContentError]'));
    seconds.push([tagged, scored, whole]);
    await pause(PAUSE);
  }
  return seconds;
})(); }"""


def cases(model: Model, corpus: kattn.Corpus, count: int) -> list[Case]:
    """Different single sentences, each with what the library makes of it."""
    sample = corpus.select(sample=4 * count)
    single = (s.text for s in sample if "." not in s.text[:-1] and not set(s.text) & set("?!…"))
    shown = []
    for text in list(dict.fromkeys(single))[:count]:
        result = kattn.analyze(model, text)
        rows, tokens = presenter.span_scores(result, (HEAD["layer"], HEAD["head"])).rows, presenter.tokens(result).html
        shown.append((text, _text_of(tokens), _text_of(markup.table(rows)) if rows else None))
    assert len(shown) == count
    return shown


def skip_first_launch() -> None:
    """A first launch scans the sample in the background, which is not what is measured."""
    task = Chosen("starter", "characters").task(SCAN, SCAN.request(), sample_choice())
    queue.cancel(queue.submit(SCAN.name, task.title, task.order, task.lane))


def visit(what: str, server: Server, pages: list[Page], typed: list[Case], pause: float = 0) -> float:
    """Share the sentences out among the pages. It fails unless each shows the library's own result.

    Returns the server's processor time for a sentence.
    """
    share, before = len(typed) // len(pages), processor_seconds(server)
    for index, page in enumerate(pages):
        page.evaluate(_VISIT.replace("PAUSE", str(1000 * pause)), typed[index * share : (index + 1) * share])
    seconds = [row for page in pages for row in page.evaluate("() => window.visit")]
    for stage, column in zip(("tags", "tags and scores", "the whole page"), zip(*seconds, strict=True), strict=True):
        summary(f"{what}, {stage}", list(column))
    serving, browser = (
        (now - then) / len(seconds) for now, then in zip(processor_seconds(server), before, strict=True)
    )
    workers = sum(child.memory_info().rss for child in server.process.children())
    print(f"  processor time for a sentence: server {serving:.2f} s, browser {browser:.2f} s")
    print(f"  memory: server {server.process.memory_info().rss / 1e9:.2f} GB, workers {workers / 1e9:.2f} GB")
    return serving


def session(server: Server) -> ClientConnection:
    """A new visitor's web socket, for speaking the server's protocol with no browser."""
    cookies = "; ".join(f"{name}={value}" for name, value in server.cookies("visitor").items())
    address, patient = f"ws://127.0.0.1:{server.port}/_stcore/stream", {"ping_interval": None, "open_timeout": 180}
    return connect(address, additional_headers={"Cookie": cookies}, max_size=None, proxy=None, **patient)


def summary(what: str, seconds: list[float]) -> None:
    print(f"{what}: median {statistics.median(seconds):.2f} s, slowest {max(seconds):.2f} s", flush=True)


def processor_seconds(server: Server) -> tuple[float, float]:
    """The server's so far, with its workers', and the browsers'."""
    browser = 0.0
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            browser += sum(child.cpu_times()[:2]) * ("chrom" in child.name())
    return sum(sum(process.cpu_times()[:2]) for process in (server.process, *server.process.children())), browser


def _text_of(page: str) -> str:
    return html.unescape(re.sub("<[^>]*>", "", page))
