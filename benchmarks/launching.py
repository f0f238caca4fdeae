"""Whole processes against a plain transformers script that tags one sentence with the merged starter."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from browsing import Server, launch, visitor
from playwright.sync_api import expect, sync_playwright
from transformers import AutoTokenizer
from turns import plain_network, report

import kattn_core as kattn
from kattn_core.dashboard.sentences import EXAMPLES

TEXT = next(iter(EXAMPLES))
HEATMAP = ".js-plotly-plot .heatmaplayer .hm"
SCRIPT = """import sys, torch
from transformers import AutoModelForTokenClassification, AutoTokenizer
tokenizer, model = (kind.from_pretrained(sys.argv[1]) for kind in (AutoTokenizer, AutoModelForTokenClassification))
with torch.inference_mode():
    best = model(**tokenizer(sys.argv[2], return_tensors="pt")).logits.argmax(-1)
print([model.config.id2label[label] for label in best[0].tolist()])
"""


def process(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def in_browser(first_page: str, second_page: str | None = None) -> float:
    """On a new installation: from launch to its first result, or from opening the second page to that one's."""
    page, ready = visitor(browser), {"": "mark", "corpus": HEATMAP, "heads": HEATMAP}
    with tempfile.TemporaryDirectory() as home:
        start = time.perf_counter()
        with Server(home) as server:
            page.goto(server.address(first_page))
            page.wait_for_function("found => document.querySelector(found)", arg=ready[first_page], polling=50)
            if second_page:
                start = time.perf_counter()
                page.get_by_role("link", name=second_page.title()).click()
                page.wait_for_function("found => document.querySelector(found)", arg=ready[second_page], polling=50)
            seconds = time.perf_counter() - start
            expect(page.get_by_test_id("stAlertContentError")).to_have_count(0)
    page.context.close()
    return seconds


with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
    merged, model, browser = Path(temporary), kattn.load_model("starter"), launch(playwright)
    plain_network(model, "sdpa").save_pretrained(merged)
    AutoTokenizer.from_pretrained(model.checkpoint.base).save_pretrained(merged)
    sides = {
        "The plain script": lambda: process("-c", SCRIPT, merged, TEXT),
        "kattn analyze": lambda: process("-m", "kattn_core", "analyze", TEXT, "--model", "starter"),
        "From launch to tags in the browser": lambda: in_browser(""),
    }
    rounds = [{name: side() for name, side in sides.items()} for _ in range(6)][1:]  # the first warms the disk's cache
    seconds = {name: statistics.median(own[name] for own in rounds) for name in sides}
    for name, own in seconds.items():
        report(f"{name} ({own:.1f} s) / the plain script", own / seconds["The plain script"])
    for name in ("corpus", "heads"):
        taken = statistics.median(in_browser("", name) for _ in range(3))
        print(f"{name.title()}'s picture, from opening it right after the first tags: {taken:.1f} s", flush=True)
