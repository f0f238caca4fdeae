"""Comparing groups of cells, what an interval says about a claim, and the random sets that chosen heads must beat."""

import random
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kattn_core.base.arrays import Bools, Floats, Head
from kattn_core.stats.bootstrap import ROUNDING, Estimate

RANDOM_SETS = 20


@dataclass(frozen=True)
class Contrast:
    """It is `negligible` when its whole interval lies within the least effect of 0, whatever its verdict."""

    contrast: float | None
    low: float | None
    high: float | None
    verdict: str
    enough: bool
    negligible: bool | None


NOT_APPLICABLE = Contrast(None, None, None, "not_applicable", enough=True, negligible=False)


def contrast(estimate: Estimate, chosen: Bools, rest: Bools, least_effect: float) -> Contrast:
    """The mean of the `chosen` cells minus that of the `rest`."""
    if not chosen.any() or not rest.any():
        return NOT_APPLICABLE
    difference = estimate.combined(chosen / chosen.sum() - rest / rest.sum())
    figures = difference.at()
    verdict = {1: "supported", -1: "contradicted", 0: "unclear"}[sign(difference)]
    negligible = bool(np.abs(difference.interval).max() < least_effect) if difference.enough else None
    return Contrast(figures.value, figures.low, figures.high, verdict, difference.enough, negligible)


def sign(estimate: Estimate) -> int:
    """1 if the interval of a single value lies above 0, -1 if below, and 0 if it doesn't or data are too few."""
    low, high = estimate.interval
    return int(low > ROUNDING) - int(high < -ROUNDING) if estimate.enough else 0


def rank_correlation(first: Floats, second: Floats) -> float:
    """Spearman's, over the cells that both have; NaN if either is constant."""
    from scipy.stats import ConstantInputWarning, spearmanr  # takes a second to import

    both = ~np.isnan(first) & ~np.isnan(second)
    with warnings.catch_warnings(action="ignore", category=ConstantInputWarning):
        return float(spearmanr(first[both], second[both]).statistic)


def layer_matched(heads: Sequence[Head], heads_in_a_layer: int) -> list[list[Head]]:
    """Seeded random sets with as many heads from each layer."""
    draw, per_layer = random.Random(0), sorted(Counter(layer for layer, _ in heads).items())
    return [
        [(layer, head) for layer, count in per_layer for head in draw.sample(range(heads_in_a_layer), count)]
        for _ in range(RANDOM_SETS)
    ]
