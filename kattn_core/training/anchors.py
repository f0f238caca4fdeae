"""Holding a model to its base's scores wherever the user's labels ask for no change.

Filled-in entities say only which tag won. On a few hundred sentences that lets the kept types drift.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kattn_core.base.arrays import Floats
from kattn_core.base.progress import Progress
from kattn_core.base.wording import Message
from kattn_core.model.model import Model
from kattn_core.tasks.names.predict import in_groups, predict, read_tags
from kattn_core.tasks.names.token_layer import labelled_tokens
from kattn_core.text.sentence import Corpus, Sentence, Span
from kattn_core.training.type_plan import TypePlan

WEIGHT = 0.5  # beside the cross-entropy


@dataclass(frozen=True)
class BaseReading:
    """Of one sentence. `scores` are the token layer's log-probabilities, as [token, the base's label]."""

    spans: tuple[Span, ...]
    scores: Floats


def read_by_base(base: Model, corpus: Corpus, progress: Progress) -> list[BaseReading]:
    tokens, readings = list(map(base.tokenize, corpus)), {}
    for group in in_groups(tokens, Message("finding the base's own names"), progress):
        sentences = [tokens[number] for number in group]
        outputs = predict(base, sentences)
        for number, tagged, output in zip(group, read_tags(base, sentences, outputs), outputs, strict=True):
            readings[number] = BaseReading(tagged.spans, output.log_probabilities)
    return [readings[number] for number in range(len(corpus))]


def anchors_of(base: Model, sentence: Sentence, reading: BaseReading, types: TypePlan) -> Floats:
    """The base's scores, with NaN for the tokens of the user's names and of those that the base has to give up."""
    tokens, labels = base.tokenize(sentence), sentence.spans or ()
    given_up = [span for span in reading.spans if not types.filling(labels, [span])]
    anchors = np.full_like(reading.scores, np.nan)
    for token in labelled_tokens(tokens, base.info.subwords):
        if not any(map(Span(tokens.starts[token], tokens.ends[token], "").overlaps, [*labels, *given_up])):
            anchors[token] = reading.scores[token]
    return anchors


def in_order(anchors: Floats, old_rows: Mapping[str, int], labels: Sequence[str]) -> Floats:
    """As [token, the new model's label], with NaN for a new one."""
    with_nan = np.pad(anchors, ((0, 0), (0, 1)), constant_values=np.nan)
    return with_nan[:, [old_rows.get(label, -1) for label in labels]]


def drift(logits: Tensor, anchors: Tensor) -> Tensor:
    """Each token's mean squared change, summed. A shift of all its scores together changes nothing, so it is free."""
    is_held = ~anchors.isnan()
    held = is_held.sum(dim=-1, keepdim=True).clamp(min=1)
    change = torch.where(is_held, logits - anchors.nan_to_num(), 0)
    centred = (change - change.sum(dim=-1, keepdim=True) / held) * is_held
    return (centred.square() / held).sum()
