"""Figures over many names or answers, with intervals from resampling their sentences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kattn_core.stats.bootstrap import Estimate, ratio_of_sums


def over_sentences(sentences: Sequence[int], corpus_size: int, values: Any, totals: Any = None) -> Estimate:
    """The sum of `values[item, ...]` over the sum of `totals[item]`, which by default gives their mean."""
    values = np.asarray(values, dtype=float)
    used, place = np.unique(np.asarray(sentences, dtype=int), return_inverse=True)
    sums = np.zeros((len(used), *values.shape[1:]))
    np.add.at(sums, place, values)
    counts = np.bincount(place, totals, len(used)).reshape(-1, *[1] * (values.ndim - 1))
    return ratio_of_sums([(sums, counts.astype(float), used)], corpus_size)
