"""Counting spans from any source against a corpus's labels, by the same rules as a test."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from kattn_core.base.arrays import Floats
from kattn_core.stats.bootstrap import Estimate, of_sums
from kattn_core.text import metrics
from kattn_core.text.sentence import Corpus, Span
from kattn_core.text.types import match_types, word_rule

Tagging = Sequence[Sequence[Span]]  # each sentence's spans


def unlabelled_types(model_types: Collection[str], corpus: Corpus) -> tuple[str, ...]:
    """Those of the model's types that the corpus has no label of, under any name."""
    type_map = match_types(model_types, corpus.types)
    labelled = {type_map.rename(kind) for kind in corpus.types} - {None}
    return tuple(kind for kind in model_types if type_map.rename(kind) not in labelled)


def against_labels(corpus: Corpus, model_types: Collection[str], tagging: Tagging) -> dict[str, Floats]:
    """[sentence, count] for each type that is compared. Spans of any but the `model_types` are left out."""
    type_map, widen = match_types(model_types, corpus.types), word_rule(corpus)
    types = sorted({name for kind in (*model_types, *corpus.types) if (name := type_map.rename(kind))})
    predicted = [type_map([span for span in spans if span.type in model_types]) for spans in tagging]
    if widen:
        predicted = list(map(widen, corpus, predicted))
    return counts_by_type(corpus, [type_map(sentence.spans or ()) for sentence in corpus], predicted, types)


def counts_by_type(corpus: Corpus, wanted: Tagging, given: Tagging, types: Sequence[str]) -> dict[str, Floats]:
    rows = []
    for sentence, *sides in zip(corpus, wanted, given, strict=True):
        of_types = ([span for span in side if span.type in types] for side in sides)
        _, (gold, predicted) = metrics.without_spaces(sentence.text, *of_types)
        rows.append(metrics.matches(gold, predicted, types))
    return dict(zip(types, np.stack(rows, axis=1), strict=True))


def entity_f1(counts: Collection[Floats], figure: Callable[[Floats], Floats] = metrics.macro_f1) -> Estimate:
    """From the counts of some types."""
    stacked = np.stack(list(counts), axis=1)
    return of_sums(figure, stacked, np.arange(len(stacked)), len(stacked))


def gold_names(counts: Collection[Floats]) -> int:
    return int(sum(of_type[:, metrics.GOLD].sum() for of_type in counts))
