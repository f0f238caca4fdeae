"""From a model's logits to tags and entities."""

import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kattn_core.arrays import Floats, Head
from kattn_core.attention.probe import Probe
from kattn_core.checkpoints.model import Batch, Model
from kattn_core.text.bio import OUTSIDE, parse_label
from kattn_core.text.tokens import Tagged, Tokens


def empty_probabilities(model: Model, sentences: Sequence[Tokens]) -> list[Floats]:
    return [np.zeros((len(tokens), model.network.config.num_labels), dtype=np.float32) for tokens in sentences]


def predict(model: Model, sentences: Sequence[Tokens], silenced: Sequence[Head] = ()) -> list[Floats]:
    """Each sentence's probabilities as [token, label]."""
    probabilities = empty_probabilities(model, sentences)
    gates = model.gates(silenced) if silenced else None

    def work(batch: Batch) -> None:
        batch.scatter(model.run(batch, Probe(gates=gates)).softmax(dim=-1), probabilities)

    for _ in model.each_batch(sentences, work):
        pass
    return probabilities


def tag(model: Model, sentences: Sequence[Tokens], silenced: Sequence[Head] = ()) -> list[Tagged]:
    model.require_tagging()
    pairs = zip(sentences, predict(model, sentences, silenced), strict=True)
    return [read_tags(tokens, values, model.info.labels, model.info.subwords) for tokens, values in pairs]


def read_tags(tokens: Tokens, probabilities: Floats, labels: Sequence[str], subwords: str) -> Tagged:
    """A token that the model was not trained to tag continues the one before it."""
    best, sureness = probabilities.argmax(axis=1).tolist(), probabilities.max(axis=1).tolist()
    deciding = labelled_tokens(tokens, subwords)
    spans = tokens.decode([labels[best[token]] if token in deciding else None for token in range(len(tokens))])
    tags: list[str | None] = [None] * len(tokens)
    confidences: list[float | None] = [None] * len(tokens)
    leader = 0
    for token in tokens.anchored:
        leader = token if token in deciding else leader
        label = labels[best[leader]]
        tags[token], confidences[token] = label if leader == token else _continued(label), sureness[leader]
    return Tagged(tuple(tags), tuple(confidences), spans)


def labelled_tokens(tokens: Tokens, subwords: str) -> frozenset[int]:
    """The tokens that a tagger learnt to tag: all, each word's first, or those with words also cut at punctuation."""
    if subwords == "all":
        return frozenset(tokens.anchored)
    if subwords == "first":
        return tokens.word_starts
    marks = {token for token in tokens.anchored if unicodedata.category(tokens.text[tokens.starts[token]])[0] in "PS"}
    return tokens.word_starts | marks | {token for before, token in pairwise(tokens.anchored) if before in marks}


def _continued(label: str) -> str:
    kind = parse_label(label)[1]
    return f"I-{kind}" if kind else OUTSIDE
