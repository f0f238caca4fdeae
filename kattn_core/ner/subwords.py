"""Telling whether someone else's tagger was trained on every token or on first subwords only."""

from itertools import pairwise

from kattn_core.ner.model import Model
from kattn_core.ner.tagging import labelled_tokens, predict
from kattn_core.text.bio import OUTSIDE, parse_tag

# Rare names, which any vocabulary cuts into pieces.
_PROBES = (
    "남궁혜윤 교수는 경상남도 함안군에서 한빛나래연구소를 찾았다.",
    "선우찬휘와 독고예솔은 우즈베키스탄 사마르칸트로 떠났다.",
    "푸른솔협동조합은 제갈윤슬 대표를 울릉도에 보냈다.",
    "Thaddeus Okonkwo met Marjolein Vandersloot in Ouagadougou.",
    "Zbigniew Kowalczyk left Quibbleworth Corporation for Tegucigalpa.",
)


def tags_first_subwords_only(model: Model) -> bool:
    """True for a tagger that is sure of itself at the start of a word, yet breaks entities up inside one."""
    sentences = [model.tokenizer(text) for text in _PROBES]
    sureness, broken = [], []
    for tokens, probabilities in zip(sentences, predict(model, sentences), strict=True):
        starts = labelled_tokens(tokens, "first-split")
        parsed = [parse_tag(model.info.labels[best]) or (OUTSIDE, "") for best in probabilities.argmax(axis=1)]
        sureness += [probabilities[token].max() for token in starts]
        for before, token in pairwise(tokens.anchored):
            (role, kind), shared_anchor = parsed[token], tokens.starts[before] == tokens.starts[token]
            if token not in starts and role != OUTSIDE and not shared_anchor:
                broken.append(role in "BS" or kind not in ("", parsed[before][1]))
    return len(broken) >= 5 and sum(sureness) > 0.8 * len(sureness) and sum(broken) > 0.15 * len(broken)
