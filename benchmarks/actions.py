"""The processor time of each page's main action, on a small and a large input: `actions.py DATA SCAN`.

SCAN is a large saved scan by the starter. Each action is done once beforehand, on a third input.
"""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from browsing import Server, launch, see, settle, upload, visitor
from playwright.sync_api import Page, sync_playwright
from visiting import processor_seconds

import kattn_core as kattn
from kattn_core.scans import repository

_GO = "address => { history.replaceState(null, '', address); dispatchEvent(new PopStateEvent('popstate')); }"


def texts_of(corpus: kattn.Corpus, characters: int) -> list[str]:
    """Two short sentences with a name, and many joined into one of about this length."""
    named = [sentence.text.rstrip(".") for sentence in corpus.select(sample=400, seed=7) if sentence.spans]
    single = [text for text in named if len(text) < 45 and not set(text) & set(".?!…")]
    return [*single[:2], ", ".join(single[2:])[:characters]]


def go(page: Page, address: str) -> None:
    """As by a link, so that the browser doesn't load its scripts again."""
    page.evaluate(_GO, address)
    page.wait_for_timeout(300)
    settle(page)
    assert not page.get_by_test_id("stAlertContentError").all_inner_texts(), address


def written(path: Path, corpus: kattn.Corpus) -> Path:
    rows = ({"text": row.text, "label": [[span.start, span.end, span.type] for span in row.spans]} for row in corpus)
    path.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return path


def send(page: Page, file: Path) -> None:
    upload(page, file)
    see(page, f"What was read: {file.name}")
    settle(page)


def measure(what: str, action: Callable[[Page, Any], None], inputs: Sequence[object]) -> None:
    figures = []
    for given in inputs:
        before = processor_seconds(server)
        action(page, given)
        page.wait_for_timeout(1000)
        figures.append("{:.1f} + {:.1f}".format(*np.subtract(processor_seconds(server), before)))
    print(f"{what}: server + browser, small {figures[1]} s, large {figures[2]} s", flush=True)


with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
    os.environ["KATTN_HOME"] = home
    corpus, folders = kattn.read_corpus(sys.argv[1]), (repository.shipped_folder(), Path(sys.argv[2]))
    scans = [{}, *({"scan": repository.import_scan(repository.export_scan(folder), "scan")} for folder in folders)]
    short, long = ([{"text": text} for text in texts_of(corpus, size)] for size in (250, 1500))
    actions = {
        "Sentence": ("", {}, long),
        "Sentence, model view": ("", {"view": "model"}, short),
        "Basics": ("basics", {}, short),
        "Why": ("why", {}, short),
        "Corpus": ("corpus", {}, scans),
        "Corpus, a cell": ("corpus", {"layer": 8, "head": 3}, scans),
        "Corpus, top heads": ("corpus", {"section": "top"}, scans),
        "Heads, a card": ("heads", {}, [{"layer": layer, "head": 3} for layer in (1, 5, 9)]),
        "Heads, one off": ("heads", {"off": "8.3"}, long),
        "Compare": ("compare", {}, long),
        "Models": ("models", {}, [{}, {"section": "overview"}, {"section": "stored"}]),
    }
    with Server(home) as server:
        page = visitor(launch(playwright))
        page.goto(server.address("tag"))
        files = [written(Path(home) / f"{count}.jsonl", corpus.select(count)) for count in (5, 10, 4000)]
        measure("Tag, reading a file", send, files)
        for what, (name, common, states) in actions.items():
            measure(what, go, [server.address(name, **common, **state) for state in states])
