"""F1 by what explains errors. A gold and a predicted entity each go to the group that its own text and place give."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from kattn_core.base.arrays import Floats, Ints
from kattn_core.evaluation.result import GroupScores
from kattn_core.evaluation.tally import group_scores
from kattn_core.model.checkpoint import text_hashes
from kattn_core.text.morphemes import ANY_PARTICLE, FOLLOWER_LABELS, PARTICLES, follower, morphemes
from kattn_core.text.sentence import Span
from kattn_core.text.tokens import Tokens

_ORDER = ("yes", "no", "0", "1", "2", "3", "4", "5+", *FOLLOWER_LABELS)


def breakdown(
    sentences: Sequence[Tokens], sides: Mapping[int, tuple[Sequence[Span], Sequence[Span]]], seen_names: Ints | None
) -> dict[str, dict[str, GroupScores]]:
    """`sides` holds each sentence's gold and predicted spans. Without `seen_names`, `seen` is left out."""
    counts: dict[str, dict[str, Floats]] = defaultdict(lambda: defaultdict(lambda: np.zeros((len(sentences), 3))))
    seen = None if seen_names is None else set(seen_names.tolist())
    for number, (gold, predicted) in sides.items():
        for span in {*gold, *predicted}:
            is_gold, is_predicted = span in gold, span in predicted
            for aspect, value in _groups(sentences[number], span, seen).items():
                counts[aspect][value][number] += is_gold and is_predicted, is_predicted, is_gold
    return {
        aspect: {value: group_scores(groups[value]) for value in _ORDER if value in groups}
        for aspect, groups in counts.items()
    }


def _groups(tokens: Tokens, span: Span, seen: set[int] | None) -> dict[str, str]:
    aligned = tokens.align([span])
    length = len(aligned[0].tokens) if aligned else 0
    follows = follower(tokens.text, morphemes(tokens.text), span.end)
    name = int(text_hashes([tokens.text[span.start : span.end]])[0])
    return ({} if seen is None else {"seen": "yes" if name in seen else "no"}) | {
        "length": str(length) if length < 5 else "5+",
        "fused": "yes" if aligned and aligned[0].fused else "no",
        "follows": ANY_PARTICLE if follows in PARTICLES else follows,
    }
