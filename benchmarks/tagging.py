"""How fast tagging is, and how its memory grows: `tagging.py DATA [characters] [pipeline] [memory] [cells]`."""

import csv
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable
from itertools import chain, cycle, islice
from pathlib import Path

import tiny
from peaks import measured
from transformers import pipeline
from turns import report, take_turns

import kattn_core as kattn
from kattn_core.tasks.names.predict import tag

BATCH_SIZES = (4, 8, 16, 32)
ROUNDS, PER_ROUND = 2, 150
PATIENCE = 240  # seconds of processor time, after which a long run is stopped


def characters(corpus: kattn.Corpus, _: Path) -> None:
    """What the character head adds to a forward pass, in batches and for one sentence."""
    model = kattn.load_model("starter")
    sentences = [model.tokenize(sentence) for sentence in corpus.select(sample=640)]
    tag(model, sentences[:8])
    for what, size, rounds in (("In batches", 32, 20), ("One sentence at a time", 1, 200)):
        sides = {
            name: lambda turn, tagger=tagger, size=size: tag(tagger, sentences[turn * size : (turn + 1) * size])
            for name, tagger in (("characters", model), ("tokens", model.by_tokens))
        }
        seconds = take_turns(sides, rounds)
        report(f"{what}, tags by character / by token", seconds["characters"] / seconds["tokens"])


def against_pipeline(corpus: kattn.Corpus, folder: Path) -> None:
    """kattn reads a file, tags it and writes another. The pipeline, on the exported starter, is given a list."""
    model = kattn.load_model("starter")
    kattn.export(model, folder / "exported", corpus.select(5))
    rival = pipeline("token-classification", str(folder / "exported"), device=model.device)
    texts = [sentence.text for sentence in corpus.select(sample=ROUNDS * PER_ROUND)]
    parts = [texts[turn::ROUNDS] for turn in range(ROUNDS)]
    for turn, part in enumerate(parts):
        (folder / f"{turn}.txt").write_text("\n".join(part), encoding="utf-8")
    kattn.tag(model, " ".join(texts[:4]))
    rival(texts[:4])
    ways = {
        "kattn": lambda turn: kattn.tag(model, kattn.read_corpus(folder / f"{turn}.txt"), folder / f"{turn}.jsonl"),
        "defaults": lambda turn: rival(parts[turn]),
        **{f"batch {size}": lambda turn, size=size: rival(parts[turn], batch_size=size) for size in BATCH_SIZES},
    }
    processor: Counter[str] = Counter()

    def timed(name: str, turn: int) -> None:
        start = time.process_time()
        ways[name](turn)
        processor[name] += time.process_time() - start

    wall = take_turns({name: lambda turn, name=name: timed(name, turn) for name in ways}, ROUNDS)
    print("Processor:", ", ".join(f"{name} {total:.1f} s" for name, total in processor.items()))
    for clock, seconds in (("wall", wall), ("processor", processor)):
        best = min((name for name in ways if name != "kattn"), key=seconds.__getitem__)
        report(f"The pipeline at its defaults / kattn, {clock} time", seconds["defaults"] / seconds["kattn"])
        report(f"The pipeline at its best ({best}) / kattn, {clock} time", seconds[best] / seconds["kattn"])


def write_table(path: Path, texts: Iterable[str]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ((number, "2024-05-03", text) for number, text in enumerate(texts))
        csv.writer(file).writerows(chain([("id", "date", "text")], rows))
    return path


def memory(corpus: kattn.Corpus, folder: Path) -> None:
    """The command's peak on a table of three columns. The model is tiny, so that it hides no growth."""
    model = tiny.save(folder / "tiny")
    for count in (1_000, 1_000_000):
        table = write_table(folder / f"{count}.csv", (sentence.text for sentence in islice(cycle(corpus), count)))
        (out := folder / str(count)).mkdir()
        _, peak, code = measured("tag", "--model", model, "--data", table, "--out", out / "a.jsonl", patience=PATIENCE)
        assert code <= 0
        size, done = table.stat().st_size / 1e6, next(out.iterdir()).read_bytes().count(b"\n")
        print(f"{count:,} rows, {size:.1f} MB: {peak / 1e6:,.0f} MB at the peak, {done:,} rows tagged", flush=True)


def cells(corpus: kattn.Corpus, folder: Path) -> None:
    """The processor time of one text as a single cell, and as cells of ten sentences. The model is tiny."""
    model = kattn.load_model(tiny.save(folder / "tiny"))
    kattn.tag(model, " ".join(sentence.text for sentence in corpus.select(20)))
    for count in (1_000, 4_000):
        texts, seconds = [sentence.text for sentence in islice(cycle(corpus), count)], []
        for size in (count, 10):
            joined = (" ".join(texts[start : start + size]) for start in range(0, count, size))
            table, start = write_table(folder / "cells.csv", joined), time.process_time()
            kattn.tag(model, table, folder / "cells.jsonl")
            seconds.append(time.process_time() - start)
        print(f"{len(' '.join(texts)):,} characters: {seconds[0]:.1f} s in one cell, {seconds[1]:.1f} s in rows")


PARTS = {"characters": characters, "pipeline": against_pipeline, "memory": memory, "cells": cells}
for name in sys.argv[2:] or PARTS:
    with tempfile.TemporaryDirectory() as scratch:
        PARTS[name](kattn.read_corpus(sys.argv[1]), Path(scratch))
