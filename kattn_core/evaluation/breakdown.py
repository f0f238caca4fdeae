"""F1 by what explains errors. A gold and a predicted entity each go to the group that its own text and place give."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from kattn_core.base.arrays import Floats, Ints
from kattn_core.evaluation.result import GroupScores
from kattn_core.evaluation.tally import group_scores
from kattn_core.model.checkpoint import text_hashes
from kattn_core.text.metrics import CORRECT, GOLD, PREDICTED
from kattn_core.text.morphemes import ANY_PARTICLE, FOLLOWERS, PARTICLES, follower, morphemes
from kattn_core.text.sentence import Span
from kattn_core.text.tokens import Tokens

_ORDER = ("yes", "no", "0", "1", "2", "3", "4", "5+", ANY_PARTICLE, *FOLLOWERS)


def breakdown(
    sentences: Sequence[Tokens], sides: Mapping[int, tuple[Sequence[Span], Sequence[Span]]], seen_names: Ints | None
) -> dict[str, dict[str, GroupScores]]:
    """`sides` holds each sentence's gold and predicted spans. Without `seen_names`, `seen` is left out."""
    counts: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros((len(sentences), 3), dtype=np.float32))
    seen = None if seen_names is None else set(seen_names.tolist())
    for number, (gold, predicted) in sides.items():
        for span in {*gold, *predicted}:
            is_gold, is_predicted = span in gold, span in predicted
            for group in _groups(sentences[number], span, seen).items():
                counts[group][number, [CORRECT, PREDICTED, GOLD]] += is_gold and is_predicted, is_predicted, is_gold
    found: dict[str, dict[str, GroupScores]] = {}
    for aspect in ("seen", "length", "fused", "follows"):
        if groups := {value: group_scores(counts[aspect, value]) for value in _ORDER if (aspect, value) in counts}:
            found[aspect] = groups
    return found


def _groups(tokens: Tokens, span: Span, seen: set[int] | None) -> dict[str, str]:
    aligned = tokens.align([span])
    length = len(aligned[0].tokens) if aligned else 0
    follows = follower(tokens.text, morphemes(tokens.text), span.end)
    groups = {
        "length": str(length) if length < 5 else "5+",
        "fused": "yes" if aligned and aligned[0].fused else "no",
        "follows": ANY_PARTICLE if follows in PARTICLES else follows,
    }
    if seen is not None:
        groups["seen"] = "yes" if int(text_hashes([tokens.text[span.start : span.end]])[0]) in seen else "no"
    return groups
