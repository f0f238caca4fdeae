"""Comparing groups of cells, and what an interval says about a claim."""

import numpy as np

from kattn_core.arrays import Bools, Floats, Json
from kattn_core.stats.bootstrap import ROUNDING, Estimate


def contrast(estimate: Estimate, chosen: Bools, rest: Bools) -> Json:
    """The mean of the `chosen` cells minus that of the `rest`, with its interval and verdict."""
    if not chosen.any() or not rest.any():
        return not_applicable()
    difference = estimate.combined(chosen / chosen.sum() - rest / rest.sum())
    figures = difference.to_json()
    verdict = {1: "supported", -1: "contradicted", 0: "unclear"}[sign(difference)]
    return {"contrast": figures.pop("value"), **figures, "verdict": verdict, "enough": difference.enough}


def not_applicable() -> Json:
    return {"contrast": None, "low": None, "high": None, "verdict": "not_applicable", "enough": True}


def sign(estimate: Estimate) -> int:
    """1 if the interval of a single value lies above 0, -1 if below, and 0 if it doesn't or data are too few."""
    low, high = estimate.interval
    return int(low > ROUNDING) - int(high < -ROUNDING) if estimate.enough else 0


def rank_correlation(first: Floats, second: Floats) -> float:
    """Spearman's, over the cells that both have; NaN if either is constant."""
    both = ~np.isnan(first) & ~np.isnan(second)
    ranks = [_ranks(values[both]) for values in (first, second)]
    return (
        float(np.corrcoef(ranks[0], ranks[1])[0, 1]) if both.any() and all(np.ptp(rank) for rank in ranks) else np.nan
    )


def _ranks(values: Floats) -> Floats:
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[inverse])
