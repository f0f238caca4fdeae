"""Comparing groups of cells, and what an interval says about a claim."""

import warnings
from dataclasses import dataclass

import numpy as np

from kattn_core.base.arrays import Bools, Floats
from kattn_core.stats.bootstrap import ROUNDING, Estimate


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
