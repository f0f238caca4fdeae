"""Ten browser visitors type ten sentences each, all at once, with and without a job: `visitors.py DATA`."""

import os
import sys
import tempfile

from browsing import Server, launch, settle, visitor, wait_until
from playwright.sync_api import sync_playwright
from visiting import HEAD, cases, skip_first_launch, visit

import kattn_core as kattn
from kattn_core.jobs import queue
from kattn_core.jobs.queue import Order

VISITORS = EACH = 10

with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
    os.environ["KATTN_HOME"] = home
    typed = cases(kattn.load_model("starter"), kattn.read_corpus(sys.argv[1]), VISITORS * EACH)
    skip_first_launch()
    with Server(home) as server:
        browser = launch(playwright)
        pages = [visitor(browser) for _ in range(VISITORS)]
        for page in pages:
            page.goto(server.address(**HEAD))
            settle(page)
        job = queue.submit("ablate", "", Order(model="starter", data="sample"), "long")
        wait_until(lambda: queue.get(job).status.stage)
        visit("Ten visitors and a job", server, pages, typed)
        assert queue.get(job).state == "running"
        queue.cancel(job)
        visit("Ten visitors", server, pages, typed[::-1])
