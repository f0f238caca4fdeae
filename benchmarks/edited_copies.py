"""Training with edited copies against plain training, at equal steps: `edited_copies.py TRAIN [FOLDER]`.

It decides a default, so it tests on other sentences of TRAIN. With a FOLDER, the six models are kept there, and an
interrupted run resumes.
"""

import math
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import kattn_core as kattn
from kattn_core.base.messages import silent
from kattn_core.evaluation.measure import counts_by_type, summed
from kattn_core.model.checkpoint import name_hashes, text_hashes
from kattn_core.stats.bootstrap import over_seeds
from kattn_core.tasks.names.predict import spans_by
from kattn_core.text.metrics import GOLD, micro_f1
from kattn_core.training.fit import with_edited_copies

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
TRAINED, TESTED, STEPS, BATCH, SEEDS = 1500, 1000, 250, 12, (1, 2, 3)

corpus = kattn.read_corpus(sys.argv[1])
training = corpus.select(sample=TRAINED)
taken = {sentence.text for sentence in training}
others = tuple(sentence for sentence in corpus if sentence.text not in taken)
test = replace(corpus, sentences=others).select(sample=TESTED)
splits, seen = {"train": training, "test": test.select(5)}, set(name_hashes(training).tolist())


def unseen(tagging: list) -> list:
    return [
        [span for span in spans if int(text_hashes([sentence.text[span.start : span.end]])[0]) not in seen]
        for sentence, spans in zip(test, tagging, strict=True)
    ]


def run(seed: int, edited: bool) -> dict:
    size = len(with_edited_copies(training, seed) if edited else training)
    epochs = (STEPS - 0.5) / math.ceil(size / BATCH)  # a part of a step counts as a whole one
    settings = {"epochs": epochs, "learning_rate": 2e-4, "warmup": 0.1, "character_head": "no", "empty_rows": "keep"}
    recipe = kattn.Recipe(BASE, "train", "test", seed=seed, batch_size=BATCH, edited_copies=edited, **settings)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[2] if sys.argv[2:] else scratch) / f"{'edited' if edited else 'plain'}{seed}"
        kattn.train(recipe, folder, device="cpu", read=splits.__getitem__)
        tagging = spans_by(kattn.load_model(folder, device="cpu"), test, silent)
    gold = [sentence.spans for sentence in test]
    sides = {"all names": (gold, tagging), "unseen names": (unseen(gold), unseen(tagging))}
    counts = {group: counts_by_type(test, *side, test.types) for group, side in sides.items()}
    figures = {group: summed(micro_f1, of_group) for group, of_group in counts.items()}
    said = (f"{figures[group].value:.3f} on {counts[group][..., GOLD].sum():.0f} {group}" for group in sides)
    print(f"seed {seed}, {size} sentences:", ", ".join(said), flush=True)
    return figures


pairs = [(run(seed, False), run(seed, True)) for seed in SEEDS]
for group in pairs[0][0]:
    gain = over_seeds([edited[group] - plain[group] for plain, edited in pairs]).at()
    print(f"Gain on {group}: {gain.value:+.3f} [{gain.low:+.3f}, {gain.high:+.3f}]")
