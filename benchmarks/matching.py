"""How well shares find the words that make two texts similar, on one thread: `matching.py klue-sts-dev.json`.

Each method ranks the words of one text, whose top fifth is then deleted, or alone kept, while the other stays whole.
Both texts of a pair take their turn. The falls in similarity are measured by sentence-transformers, on the edited text.
"""

import argparse
import json
import random
import time
from collections import defaultdict
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer

import kattn_core as kattn
from kattn_core.stats.bootstrap import over_sentences

PART = 0.2  # of the words

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path)
parser.add_argument("--model", default="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
parser.add_argument("--count", type=int, default=100, help="of pairs")
given = parser.parse_args()
torch.set_num_threads(1)
model = kattn.load_model(given.model, device="cpu")
plain = SentenceTransformer(str(model.checkpoint.folder), device="cpu")


def similarities(words: list[str], deletions: list[list[int]], held: torch.Tensor) -> list[float]:
    texts = [" ".join(word for place, word in enumerate(words) if place not in gone) for gone in deletions]
    return plain.similarity(plain.encode(texts), held).flatten().tolist()


def timed(work, *arguments, **keywords) -> tuple:
    start = time.process_time()
    return work(*arguments, **keywords), time.process_time() - start


def mean_of(rows: list[tuple[int, float]]) -> str:
    """With an interval over the pairs."""
    mean = over_sentences([pair for pair, _ in rows], given.count, [value for _, value in rows]).at()
    return f"{mean.value:.3f}" + ("" if mean.low is None else f" [{mean.low:.3f}, {mean.high:.3f}]")


draw, falls, seconds, gaps = random.Random(0), defaultdict(lambda: defaultdict(list)), defaultdict(float), []
kattn.explain(model, "비가 온다.", second="눈이 온다.", cut=0)  # what is loaded on first use is no part of the cost
for pair, row in enumerate(draw.sample(json.loads(given.data.read_text(encoding="utf-8")), given.count)):
    texts = row["sentence1"], row["sentence2"]
    result, cost = timed(kattn.explain, model, texts[0], second=texts[1], cut=0)
    vectors, bare = timed(lambda texts=texts: [plain.encode(text) for text in texts])
    whole = float(plain.similarity(*vectors))
    gaps.append(abs(whole - result["margin"]))
    seconds["kattn"] += cost
    seconds["bare"] += bare
    for part, held in zip((result["first"], result), reversed(vectors), strict=True):
        words = [word["text"] for word in part["words"]]
        places, count = range(len(words)), max(1, round(PART * len(words)))
        without, cost = timed(similarities, words, [[place] for place in places], held)
        seconds["each word"] += cost
        scores = {
            "kattn": [word["share"] for word in part["words"]],
            "each word": [whole - similarity for similarity in without],
            "chance": [draw.random() for _ in words],
        }
        for method, values in scores.items():
            ranked = sorted(places, key=values.__getitem__, reverse=True)
            after = similarities(words, [ranked[:count], ranked[count:]], held)
            for test, similarity in zip(("deleting", "keeping only"), after, strict=True):
                falls[test][method].append((pair, whole - similarity))

print(f"{given.count} pairs, with {given.model}. The similarities differ by at most {max(gaps):.1e}.")
for test, by_method in falls.items():
    print(f"Fall in similarity after {test} the top fifth")
    for method, rows in by_method.items():
        leads = [(pair, ours - value) for (pair, ours), (_, value) in zip(by_method["kattn"], rows, strict=True)]
        print(f"  {method}: {mean_of(rows)}" + (f"; kattn minus this: {mean_of(leads)}" if method != "kattn" else ""))
for method in ("kattn", "each word"):
    print(f"{method}: {seconds[method] / seconds['bare']:.1f} times the cost of embedding the pair")
