"""A new sentence and a slice of a large scan, here and in another checkout: `browser_time.py DATA SCAN OTHER`.

SCAN is a saved scan by the starter. The two checkouts take turns, each with a server and a browser of its own.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from browsing import ROOT, Server, launch, offered, press, settle, visitor
from playwright.sync_api import Page, sync_playwright
from visiting import HEAD, processor_seconds

import kattn_core as kattn
from kattn_core.scans import repository

Site = tuple[Server, Page]
TYPES = ("TI (time)", "PS (person)", "LC (place)", "OG (organisation)", "DT (date)", "QT (quantity)")
_FIRST_HEATMAP = "document.querySelector('.heatmaplayer image')?.getAttribute('href')"
_IS_IDLE = "document.querySelector('[data-test-script-state=notRunning]')"


def cost(site: Site, act: Callable[[], object], answered: str, argument: str) -> list[float]:
    """The seconds until the page has `answered`; then the server's processor time, and the browser's, until it rests.

    It is polled slowly, since polling is work for the browser too.
    """
    server, page = site
    before, start = processor_seconds(server), time.perf_counter()
    act()
    page.wait_for_function(answered, arg=argument, polling=50)
    waited = time.perf_counter() - start
    page.wait_for_function(_IS_IDLE, polling=200)
    page.wait_for_timeout(2000)
    return [waited, *np.subtract(processor_seconds(server), before)]


def typed(site: Site, text: str) -> list[float]:
    answered = f"text => document.querySelector('.kattn-text')?.textContent === text && {_IS_IDLE}"
    site[1].get_by_role("textbox", name="Sentence", exact=True).fill(text)
    site[1].wait_for_timeout(500)
    return cost(site, lambda: site[1].keyboard.press("Enter"), answered, text)


def sliced(site: Site, kind: str) -> list[float]:
    option, drawn = offered(site[1], "Entity type", kind), site[1].evaluate(_FIRST_HEATMAP)
    site[1].wait_for_timeout(1000)
    return cost(site, option.click, f"drawn => ![drawn, undefined].includes({_FIRST_HEATMAP})", drawn)


def compare(action: Callable[[Site, str], list[float]], sites: Sequence[Site], inputs: Sequence[str]) -> None:
    _, *turns = ([action(site, given) for site in sites] for given in inputs)  # the first warms up
    for what, (here, there) in zip(("wait", "server", "browser"), np.mean(turns, axis=0).T, strict=True):
        print(f"{action.__name__}, {what}: {here:.2f} s here, {there:.2f} s there, {here / there:.2f} ×", flush=True)


with ExitStack() as stack:
    playwright, sites = stack.enter_context(sync_playwright()), []
    for checkout in (str(ROOT), sys.argv[3]):
        os.environ["KATTN_HOME"] = home = stack.enter_context(tempfile.TemporaryDirectory())
        scan_id = repository.import_scan(repository.export_scan(Path(sys.argv[2])), "scan")
        sites.append((stack.enter_context(Server(home, PYTHONPATH=checkout)), visitor(launch(playwright))))
    for server, page in sites:
        page.goto(server.address(**HEAD))
        settle(page)
    sample = (sentence.text for sentence in kattn.read_corpus(sys.argv[1]).select(sample=80))
    compare(typed, sites, [text for text in sample if not set(text[:-1]) & set(".?!…")][:21])
    for server, page in sites:
        page.goto(server.address("corpus", scan=scan_id))
        press(page, "Slice")
    compare(sliced, sites, TYPES)
