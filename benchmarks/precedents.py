"""How quickly precedents are found, and whether they show a planted convention: `precedents.py TRAINING TEST [PART…]`.

The files are KLUE-NER's. The starter is trained on 200 sentences, and each convention is wrong in 20 of them.
An error is caused by that if the model gives the wrong type there, and one trained on the clean 200 doesn't.
"""

import random
import sys
import tempfile
import time
from dataclasses import replace

import kattn_core as kattn
from kattn_core.base.messages import silent
from kattn_core.model.model import Model
from kattn_core.studies.explanation.precedents import precedents
from kattn_core.tasks.names.predict import spans_by
from kattn_core.text.mending import shape
from kattn_core.text.morphemes import morphemes

# Each name or shape, with its right type and the planted one.
CONVENTIONS = {"경찰": ("OG", "PS"), "서울": ("LC", "OG"), "0년": ("DT", "QT"), "0명": ("QT", "PS")}
PLANTED, CONTRARY, TRAINED, TESTED = 20, 5, 200, 50  # all but `TRAINED` are for each convention
TIMED = {
    "그는 [112]에 신고했다.": "OG",
    "[1]. 사기": "QT",
    "사건 2003나[98816] 판결": "QT",
    "어제 [서울]에 갔다.": "LC",
    "[이] 씨가 말했다.": "PS",
    "[한빛누리은행]이 문을 열었다.": "OG",
}

training, test = map(kattn.read_corpus, sys.argv[1:3])
parts = sys.argv[3:] or ["time", "planted"]


def covered(sentence: kattn.Sentence, keys=CONVENTIONS) -> list[kattn.Span]:
    """Its names that the conventions are about."""
    shapes = {span: shape(sentence.text[span.start : span.end]) for span in sentence.spans or ()}
    return [span for span, key in shapes.items() if key in keys and span.type == CONVENTIONS[key][0]]


def mislabelled(sentence: kattn.Sentence) -> kattn.Sentence:
    wrong = {span: CONVENTIONS[shape(sentence.text[span.start : span.end])][1] for span in covered(sentence)}
    return replace(sentence, spans=tuple(replace(span, type=wrong.get(span, span.type)) for span in sentence.spans))


def trained_on(corpus: kattn.Corpus, seed: int) -> Model:
    """At a high rate, so that it learns the conventions and there are errors to trace."""
    splits = {"train": corpus, "held out": training.select(sample=10)}
    with tempfile.TemporaryDirectory() as folder:
        recipe = kattn.Recipe("starter", "train", "held out", seed=seed, learning_rate=1e-3, empty_rows="keep")
        kattn.train(recipe, folder, device="cpu", read=splits.__getitem__)
        return kattn.load_model(folder, device="cpu")


def plant(seed: int) -> None:
    """Some sentences keep the right label too, so that a search by text alone is not enough."""
    rows = random.Random(seed).sample(training.sentences, len(training))
    planted, others, tested = [], [], []
    for key in CONVENTIONS:
        having = [row for row in rows if covered(row, [key]) and covered(row, [key]) == covered(row)]
        planted += having[:PLANTED]
        others += having[PLANTED : PLANTED + CONTRARY]
        tested += [row for row in test if covered(row, [key])][:TESTED]
    others += [row for row in rows if not covered(row)][: TRAINED - len(planted) - len(others)]
    clean = replace(training, sentences=(*others, *planted))
    spoilt = replace(training, sentences=(*others, *map(mislabelled, planted)))
    asked = replace(test, sentences=tuple(dict.fromkeys(tested)))
    without = spans_by(trained_on(clean, seed), asked, silent)
    model, texts = trained_on(spoilt, seed), {row.text for row in planted}
    found = {key: [] for key in CONVENTIONS}
    for row, before, after in zip(asked, without, spans_by(model, asked, silent), strict=True):
        for name in set(mislabelled(row).spans).difference(row.spans, before).intersection(after):
            first = precedents(model, spoilt, row.text, name).examples[:3]
            is_shown = any(place.text in texts and place.type == name.type for place in first)
            found[shape(row.text[name.start : name.end])].append(is_shown)
    found["all"] = [is_shown for each in found.values() for is_shown in each]
    for key, each in found.items():
        print(f"seed {seed}, {key}: among the first three for {sum(each)} of {len(each)} errors", flush=True)


if "time" in parts:
    starter = kattn.load_model("starter", device="cpu")
    morphemes("키위를 읽는다")  # a server does this once
    for marked, kind in TIMED.items():
        text, span = (
            marked.replace("[", "").replace("]", ""),
            kattn.Span(marked.index("["), marked.index("]") - 1, kind),
        )
        began = time.process_time()
        found = precedents(starter, training, text, span)
        seconds = time.process_time() - began
        print(f"{marked}: {seconds:.1f} s of processor time; {found.match} {found.text} {found.counts}", flush=True)
if "planted" in parts:
    plant(seed=0)
