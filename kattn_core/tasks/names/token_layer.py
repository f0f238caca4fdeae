"""The paper's reading: one tag for each token."""

import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kattn_core.base.arrays import Floats
from kattn_core.tasks.names.barred import barred_in, cut_short, ruled_out, without_half_pairs
from kattn_core.tasks.names.tagged import Decisions, Tagged
from kattn_core.text.bio import OUTSIDE, parse_label
from kattn_core.text.chain import Chain
from kattn_core.text.tokens import Tokens

_STAND_INS = {"S": "SBI", "B": "BI", "E": "EI", "I": "I"}  # for a model whose scheme lacks a role


def read_tokens(
    tokens: Tokens, log_probabilities: Floats, labels: Sequence[str], subwords: str, crf: Chain | None = None
) -> Tagged:
    """A token that the model was not trained to tag continues the one before it."""
    barred, deciding = barred_in(tokens.text), labelled_tokens(tokens, subwords)
    log_probabilities = ruled_out(barred, tokens.starts, log_probabilities, labels)
    probabilities, chosen = np.exp(log_probabilities), log_probabilities.argmax(axis=1)
    if crf and deciding:
        linked = list(range(len(tokens))) if subwords == "all" else sorted(deciding)
        chosen[linked] = crf.best(log_probabilities[linked])
        probabilities[linked] = crf.marginals(log_probabilities[linked])
    best, sureness = chosen.tolist(), probabilities[np.arange(len(tokens)), chosen].tolist()
    decoded = tokens.decode([labels[best[token]] if token in deciding else None for token in range(len(tokens))])
    spans = tuple(cut_short(barred, tokens.text, span) for span in decoded)
    tags: list[str | None] = [None] * len(tokens)
    confidences: list[float | None] = [None] * len(tokens)
    units: dict[int, int] = {}
    leader = 0
    for token in tokens.anchored:
        if token in deciding:
            leader = token
            units.setdefault(tokens.starts[token], token)
        label = labels[best[leader]]
        tags[token], confidences[token] = label if leader == token else _continued(label), sureness[leader]
    strict = tuple(span for span in spans if parse_label(tags[units[span.start]])[0] in "BS")
    spans, strict = (without_half_pairs(tokens.text, names) for names in (spans, strict))
    members = list(units.values())
    decisions = Decisions(list(units), [best[token] for token in members], labels, probabilities[members])
    return Tagged(tuple(tags), tuple(confidences), spans, strict, decisions)


def labelled_tokens(tokens: Tokens, subwords: str) -> frozenset[int]:
    """The tokens that a tagger learnt to tag: all, each word's first, or those with words also cut at punctuation."""
    if subwords == "all":
        return frozenset(tokens.anchored)
    if tokens.given_words is not None:
        places = (bisect_left(tokens.anchors, start) for start in (0, *tokens.given_words))
        return frozenset(tokens.anchored[place] for place in places if place < len(tokens.anchored))
    if subwords == "first":
        return tokens.word_starts
    marks = {token for token in tokens.anchored if unicodedata.category(tokens.text[tokens.starts[token]])[0] in "PS"}
    return tokens.word_starts | marks | {token for before, token in pairwise(tokens.anchored) if before in marks}


def entity_labels(labels: Sequence[str], types: Sequence[str], length: int) -> list[int | None]:
    """The label that each of an entity's units should get, in the model's own scheme. `types` are its type's names."""
    ids = {parse_label(label): index for index, label in enumerate(labels)}
    roles = "S" if length == 1 else "B" + "I" * (length - 2) + "E"
    candidates = ([(stand_in, kind) for stand_in in _STAND_INS[role] for kind in types] for role in roles[:length])
    return [next((ids[key] for key in keys if key in ids), None) for keys in candidates]


def outside_label(labels: Sequence[str]) -> int | None:
    return next((index for index, label in enumerate(labels) if label in (OUTSIDE, "-")), None)


def _continued(label: str) -> str:
    kind = parse_label(label)[1]
    return f"I-{kind}" if kind else OUTSIDE
