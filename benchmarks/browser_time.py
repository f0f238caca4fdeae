"""The browser's processor time for a new sentence, here and in another checkout: `browser_time.py DATA OTHER`.

The two take turns, sentence by sentence, each in a browser of its own.
"""

import os
import statistics
import sys
import tempfile
from contextlib import ExitStack

import psutil
from browsing import ROOT, Server, launch, settle, type_sentence, visitor
from playwright.sync_api import Page, sync_playwright
from visiting import HEAD, skip_first_launch

import kattn_core as kattn

# Polled slowly, since polling is work for the browser too.
_IS_DRAWN = """text => document.querySelector(".kattn-text")?.textContent === text
  && document.querySelector("[data-test-script-state=notRunning]")
  && document.querySelector("iframe")?.contentDocument.querySelector("#attention line")"""


def browser_seconds() -> float:
    browsers = (child for child in psutil.Process().children(recursive=True) if "chrom" in child.name())
    return sum(sum(child.cpu_times()[:2]) for child in browsers)


def cost_of(page: Page, text: str) -> float:
    before = browser_seconds()
    type_sentence(page, text)
    page.wait_for_function(_IS_DRAWN, arg=text, polling=200)
    page.wait_for_timeout(2000)  # as a person does, it lets each be drawn
    return browser_seconds() - before


with ExitStack() as stack:
    os.environ["KATTN_HOME"] = home = stack.enter_context(tempfile.TemporaryDirectory())
    skip_first_launch()
    playwright, pages = stack.enter_context(sync_playwright()), []
    for checkout in (str(ROOT), sys.argv[2]):
        server = stack.enter_context(Server(home, PYTHONPATH=checkout))
        pages.append(visitor(launch(playwright)))
        pages[-1].goto(server.address(**HEAD))
        settle(pages[-1])
    sample = (sentence.text for sentence in kattn.read_corpus(sys.argv[1]).select(sample=80))
    texts = [text for text in sample if not set(text[:-1]) & set(".?!…")][:20]
    here, other = zip(*([cost_of(page, text) for page in pages] for text in texts), strict=True)
    print(f"A new sentence: {statistics.mean(here):.2f} s here, and {statistics.mean(other):.2f} s there")
    print(f"Ratio: {sum(here) / sum(other):.2f}")
