"""How many spoiled sentences are among the first 50 to review: `reviewing.py DATA [CACHE]`.

Of the names in 1,000 sentences, 5% get another type, lose their label, or have an edge moved by a character. The
starter's tags are kept in the file CACHE, if one is named. It ends with the starter's calibration on those sentences.
"""

import pickle
import random
import sys
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np

import kattn_core as kattn
from kattn_core.base.messages import silent
from kattn_core.evaluation.errors import differences
from kattn_core.evaluation.measure import calibration
from kattn_core.loading.finding import find
from kattn_core.model.checkpoint import SEEN_NAMES
from kattn_core.studies.review.run import Ranker
from kattn_core.studies.review.schema import in_order
from kattn_core.text.types import TypeMap

SLIPS = ("type", "missing", "edge")
SEEN = find("starter").seen(SEEN_NAMES)


def tags_of(corpus, cache):
    if cache and cache.exists():
        sentences, tagged = pickle.loads(cache.read_bytes())
        assert sentences == corpus.sentences, "the cache is of other sentences"
        return tagged
    from kattn_core.tasks.names.predict import tag_all

    model = kattn.load_model("starter")
    tagged = tag_all(model, list(map(model.tokenize, corpus)), silent)
    if cache:
        cache.write_bytes(pickle.dumps((corpus.sentences, tagged)))
    return tagged


def slipped(span, text, others, slip, types, chance):
    """What may stand in the span's place."""
    if slip == "type":
        return [replace(span, type=chance.choice([kind for kind in types if kind != span.type]))]
    moved = [replace(span, **{edge: getattr(span, edge) + step}) for edge in ("start", "end") for step in (-1, 1)]
    inside = [each for each in moved if 0 <= each.start < each.end <= len(text)]
    possible = [each for each in inside if " " not in (text[each.start], text[each.end - 1])]
    possible = [each for each in possible if not any(map(each.overlaps, others))]
    return [chance.choice(possible)] if slip == "edge" and possible else []


def spoiled_among_first(corpus, tagged, slips, seed):
    chance, labels = random.Random(seed), [list(sentence.spans) for sentence in corpus]
    names = [(number, span) for number, spans in enumerate(labels) for span in spans]
    chosen = chance.sample(names, round(0.05 * len(names)))
    for number, span in chosen:
        labels[number].remove(span)
        text = corpus.sentences[number].text
        labels[number] += slipped(span, text, labels[number], chance.choice(slips), corpus.types, chance)
    spoiled = corpus.with_spans(tuple(sorted(spans)) for spans in labels)
    ranked = map(Ranker(spoiled, TypeMap(), SEEN), range(len(corpus)), spoiled, tagged)
    return len({sentence.number for sentence in in_order(ranked, "disagreement")[:50]} & {n for n, _ in chosen})


corpus = kattn.read_corpus(sys.argv[1]).select(sample=1000)
tagged = tags_of(corpus, Path(sys.argv[2]) if sys.argv[2:] else None)
for slips in (SLIPS, *([slip] for slip in SLIPS)):
    counts = [spoiled_among_first(corpus, tagged, slips, seed) for seed in range(10)]
    print(f"{', '.join(slips)}: {fmean(counts):.1f} of 50 on average, from {min(counts)} to {max(counts)} in 10 draws")

pairs = list(zip(corpus, tagged, strict=True))
names = [(given.confidence(span), span in row.spans) for row, given in pairs for span in given.spans]
errors = np.array([len(differences(row.spans, given.spans)) for row, given in pairs], dtype=float)
print(calibration(names, np.array([given.decisions.joint_confidence() for given in tagged]), errors))
