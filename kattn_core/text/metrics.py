"""Tagging quality, as counts that add up across sentences."""

from bisect import bisect_left
from collections.abc import Collection, Sequence

import numpy as np

from kattn_core.base.arrays import Floats, nan_mean, ratio
from kattn_core.text.bio import OUTSIDE, bio_labels
from kattn_core.text.sentence import Span
from kattn_core.text.unicode import as_read

CORRECT, PREDICTED, GOLD = range(3)  # the last axis of every array of counts


def matches(gold: Collection[Span], predicted: Collection[Span], types: Sequence[str]) -> Floats:
    """[type, count]"""
    counts = np.zeros((len(types), 3), dtype=np.float32)
    for column, spans in ((CORRECT, set(gold) & set(predicted)), (PREDICTED, set(predicted)), (GOLD, set(gold))):
        for span in spans:
            counts[types.index(span.type), column] += 1
    return counts


def without_spaces(text: str, *sides: Sequence[Span]) -> tuple[int, list[set[Span]]]:
    """The number of characters other than spaces, and each side's spans over those characters."""
    composed = as_read(text)
    letters = [start for start, letter in zip(composed.starts, composed.text, strict=True) if not letter.isspace()]
    moved = (
        [Span(bisect_left(letters, span.start), bisect_left(letters, span.end), span.type) for span in side]
        for side in sides
    )
    return len(letters), [{span for span in side if span.start < span.end} for side in moved]


def character_matches(length: int, gold: set[Span], predicted: set[Span], types: Sequence[str]) -> Floats:
    """[tag, count], for the tags of `bio_labels(types)`."""
    labels = bio_labels(types)
    wanted, given = (np.full(length, labels.index(OUTSIDE)) for _ in range(2))
    for tags, spans in ((wanted, gold), (given, predicted)):
        for span in spans:
            tags[span.start : span.end] = labels.index(f"I-{span.type}")
            tags[span.start] = labels.index(f"B-{span.type}")
    columns = (np.bincount(tags, minlength=len(labels)) for tags in (wanted[wanted == given], given, wanted))
    return np.stack(list(columns), axis=-1).astype(np.float32)


def f1(counts: Floats) -> Floats:
    """NaN where there is neither gold nor prediction."""
    return ratio(2 * counts[..., CORRECT], counts[..., PREDICTED] + counts[..., GOLD])


def macro_f1(counts: Floats) -> Floats:
    """The mean over the types that the gold or the predictions have, which are the axis before the counts."""
    return nan_mean(f1(counts), axis=-1)


def micro_f1(counts: Floats) -> Floats:
    return np.nan_to_num(f1(counts.sum(axis=-2)))


def precision(counts: Floats) -> Floats:
    return np.nan_to_num(ratio(counts[..., CORRECT], counts[..., PREDICTED]))


def recall(counts: Floats) -> Floats:
    return np.nan_to_num(ratio(counts[..., CORRECT], counts[..., GOLD]))


def has_right_type(name: Span, predicted: Sequence[Span]) -> bool:
    """Whether the prediction that covers most of the name has its type."""
    touching = (span for span in predicted if span.overlaps(name))
    best = max(touching, key=lambda span: min(span.end, name.end) - max(span.start, name.start), default=None)
    return best is not None and best.type == name.type


def has_right_edges(name: Span, predicted: Sequence[Span]) -> bool:
    return any((span.start, span.end) == (name.start, name.end) for span in predicted)
