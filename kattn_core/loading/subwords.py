"""Telling whether someone else's tagger was trained on every token or on first subwords only."""

import math

from kattn_core.model.model import Model
from kattn_core.tasks.names.predict import predict
from kattn_core.tasks.names.token_layer import labelled_tokens, read_tokens

# Rare names, which any vocabulary cuts into pieces; some with a particle attached and some without.
_PROBES = {
    "남궁혜윤 교수는 함안군에서 선우찬휘를 만났다.": ("남궁혜윤", "함안군", "선우찬휘"),
    "독고예솔 기자가 사마르칸트 여행을 마치고 울릉도로 떠났다.": ("독고예솔", "사마르칸트", "울릉도"),
    "푸른솔협동조합은 제갈윤슬 대표를 우즈베키스탄 공장에 보냈다.": ("푸른솔협동조합", "제갈윤슬", "우즈베키스탄"),
    "Thaddeus Okonkwo met Marjolein Vandersloot in Ouagadougou.": (
        "Thaddeus Okonkwo",
        "Marjolein Vandersloot",
        "Ouagadougou",
    ),
    "Zbigniew Kowalczyk left Quibbleworth for Tegucigalpa.": ("Zbigniew Kowalczyk", "Quibbleworth", "Tegucigalpa"),
}


def tags_first_subwords_only(model: Model) -> bool:
    """True for a tagger that is sure of itself at word starts, and finds clearly more names when read by those."""
    sentences = [model.tokenizer(text) for text in _PROBES]
    sureness: list[float] = []
    hits = dict.fromkeys(("all", "first-split"), 0)
    for tokens, outputs in zip(sentences, predict(model, sentences), strict=True):
        log_probabilities = outputs.log_probabilities
        sureness += [math.exp(log_probabilities[token].max()) for token in labelled_tokens(tokens, "first-split")]
        for rule in hits:
            spans = read_tokens(tokens, log_probabilities, model.info.labels, rule, model.crf).spans
            hits[rule] += sum(tokens.text[span.start : span.end] in _PROBES[tokens.text] for span in spans)
    return sum(sureness) > 0.8 * len(sureness) and hits["first-split"] >= hits["all"] + 2
