"""Training on from the starter with 200 sentences that label one type: `training_on.py SIX_TYPES FINE_TYPES [TYPE…]`.

The two files hold the same sentences, with KLUE's six types and with konec's fine ones. A run has default settings.
"""

import random
import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import kattn_core as kattn
from kattn_core.base.messages import silent
from kattn_core.evaluation.measure import against_labels, summed
from kattn_core.tasks.names.predict import spans_by
from kattn_core.text.metrics import GOLD, macro_f1

FINE_TYPES = {"JOB": ("CV_POSITION", "CV_OCCUPATION"), "RELATION": ("CV_RELATION",), "FILM": ("AFA_VIDEO",)}
TRAINED, HELD_OUT, TESTED = 200, 20, 1500

six, fine = map(kattn.read_corpus, sys.argv[1:3])
random.Random(0).shuffle(order := list(range(len(six))))
pool, tested = order[:-TESTED], order[-TESTED:]


def part(corpus: kattn.Corpus, numbers: list[int]) -> kattn.Corpus:
    return replace(corpus, sentences=tuple(corpus.sentences[number] for number in numbers))


def labelled_with(kind: str) -> kattn.Corpus:
    corpus, sources = (fine, FINE_TYPES[kind]) if kind in FINE_TYPES else (six, (kind,))
    return corpus.with_spans(
        tuple(replace(span, type=kind) for span in sentence.spans or () if span.type in sources) for sentence in corpus
    )


def train(corpus: kattn.Corpus, out: Path) -> kattn.Corpus:
    """Half of the sentences have the type, as when someone gathers examples of it."""
    having, lacking = ([n for n in pool if bool(corpus.sentences[n].spans) == has] for has in (True, False))
    half = TRAINED // 2
    splits = {"train": part(corpus, having[:half] + lacking[:half])}
    splits["held out"] = part(corpus, having[half:][: HELD_OUT // 2] + lacking[half:][: HELD_OUT // 2])
    kattn.train(kattn.Recipe("starter", "train", "held out"), out, device="cpu", read=splits.__getitem__)
    return splits["train"]


starter, test = kattn.load_model("starter", device="cpu"), part(six, tested)
known, before = against_labels(test, starter.types, spans_by(starter, test, silent))
del starter
for kind in sys.argv[3:] or [*FINE_TYPES, "PS"]:
    labelled, began = labelled_with(kind), (time.perf_counter(), time.process_time())
    with tempfile.TemporaryDirectory() as folder:
        names = sum(len(sentence.spans or ()) for sentence in train(labelled, Path(folder)))
        seconds = time.perf_counter() - began[0], time.process_time() - began[1]
        model = kattn.load_model(folder, device="cpu")
    tagging = spans_by(model, test, silent)
    # The files differ in some punctuation, so those sentences are tagged again.
    of_type = part(labelled, tested)
    retagged = [
        spans if ours.text == theirs.text else spans_by(model, replace(of_type, sentences=(ours,)), silent)[0]
        for ours, theirs, spans in zip(of_type, test, tagging, strict=True)
    ]
    _, learnt = against_labels(of_type, [kind], retagged)
    _, after = against_labels(test, known, tagging)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{kind} from {names} names: {seconds[0]:.0f} s, {seconds[1]:.0f} s of processor time, {peak:.1f} GB")
    print(f"  F1 on {learnt[..., GOLD].sum():.0f} names: {summed(macro_f1, learnt).at()}")
    others = [other for other in known if other != kind]
    for label, types in {"the other types": others, **{other: [other] for other in known}}.items():
        old, new = (summed(macro_f1, counts[:, list(map(known.index, types))]) for counts in (before, after))
        print(f"  {label}: {old.value:.3f} to {new.value:.3f}, {(new - old).at()}", flush=True)
    del model
