"""Peak memory on inputs that aren't sentences, above what the starter takes for one sentence: `documents.py DATA`."""

import gzip
import json
import os
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import psutil
import tiny
from browsing import Server, launch, see, settle, type_sentence, upload, visitor
from peaks import measured
from playwright.sync_api import sync_playwright
from visiting import skip_first_launch

import kattn_core as kattn

corpus = kattn.read_corpus(sys.argv[1])
ANSWERER = "distilbert/distilbert-base-cased-distilled-squad"
NAMES = ", ".join(islice((s.text[x.start : x.end] for s in corpus for x in s.spans if x.type == "PS"), 1600))


def write_records(path: Path, characters: int, count: int) -> Path:
    """Each is as many whole sentences as fit in `characters`, and at least one."""
    sentences, records = cycle(corpus), []
    for _ in range(count):
        text, label = "", []
        for sentence in sentences:
            if text and len(text) + len(sentence.text) > characters:
                break
            label += [[len(text) + span.start, len(text) + span.end, span.type] for span in sentence.spans]
            text += f"{sentence.text} "
        records.append(json.dumps({"text": text.rstrip(), "label": label}, ensure_ascii=False))
    path.write_text("\n".join(records), encoding="utf-8")
    return path


def commands(stage: Path) -> None:
    _, at_rest, _ = measured("scan", "--data", "sample", "--limit", 1)
    print(f"A scan of one sentence: {at_rest / 1e9:.2f} GB")
    shape = {"hidden_size": 24, "intermediate_size": 24, "num_attention_heads": 12, "num_hidden_layers": 12}
    narrow = tiny.save(stage / "narrow", "xlm-roberta", source=kattn.load_model("starter").tokenizer.source, **shape)
    measured(
        "scan", "--model", narrow, "--data", write_records(stage / "many.jsonl", 1, 20_000), "--out", stage / "many"
    )
    cases = {
        "One record of 19,000 characters": ["scan", "--data", write_records(stage / "one.jsonl", 19_000, 1)],
        "Eight records of 4,750": ["scan", "--data", write_records(stage / "eight.jsonl", 4_750, 8)],
        "Explaining a name in 500 tokens": ["explain", "부산 " * 500, "--span", "750-752-LC"],
    }
    for what, arguments in cases.items():
        seconds, peak, code = measured(*arguments)
        print(f"{what}: {(peak - at_rest) / 1e9:+.2f} GB, {seconds:.0f} s, exit code {code}", flush=True)
    passage = " ".join(["Mina took the morning train to Busan and saw the sea."] * 40)
    seconds, peak, code = measured("explain", "--model", ANSWERER, "Where did Mina go?", "--second", passage)
    print(f"Explaining an answer in 384 tokens of a passage: {peak / 1e9:.2f} GB in all, exit code {code}")
    seconds, peak, code = measured("scan", "--saved", stage / "many", "--instances", stage / "instances.csv")
    size = (stage / "instances.csv").stat().st_size
    print(f"The instances of 20,000 sentences ({size / 1e6:.0f} MB of CSV), with no model: {peak / 1e9:.2f} GB in all")


def pages(stage: Path) -> None:
    (stage / "bomb.txt.gz").write_bytes(gzip.compress("부산에 갔다.\n".encode() * (381_000_000 // 18)))
    skip_first_launch()
    with Server(stage / "home") as server, sync_playwright() as playwright:
        page = visitor(launch(playwright))
        page.goto(server.url)
        see(page, "At layer")
        settle(page)
        at_rest = server.process.memory_info().rss

        def watched(what: str) -> None:
            peak, page_is_done = 0, "() => !!document.querySelector('[data-testid=stAlert]')"
            while not page.evaluate(page_is_done) or page.locator("[data-test-script-state=running]").count():
                family: list[psutil.Process] = [server.process, *server.process.children()]
                peak = max(peak, sum(process.memory_info().rss for process in family))
                time.sleep(0.05)
            said = page.get_by_test_id("stAlert").first.inner_text()
            print(f"{what}: {max(0, peak - at_rest) / 1e9:+.2f} GB in the server and its workers. {said}", flush=True)

        type_sentence(page, NAMES)
        watched("A pasted list of 1,600 names")
        page.goto(server.address("corpus", **{"from": "file"}))
        upload(page, stage / "bomb.txt.gz")
        watched("An upload that unpacks to 381 MB")


with tempfile.TemporaryDirectory() as temporary:
    os.environ["KATTN_HOME"] = f"{temporary}/home"
    commands(Path(temporary))
    pages(Path(temporary))
