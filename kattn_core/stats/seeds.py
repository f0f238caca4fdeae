"""Uncertainty from the training seed as well as from the sentences: a Multi-Bootstrap for a handful of runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import digamma, polygamma

from kattn_core.base.arrays import Floats
from kattn_core.stats.bootstrap import DRAWS, ROUNDING, Estimate

_PRIOR_DEGREES = (0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 10)


@dataclass(frozen=True)
class SeedEstimate(Estimate):
    """The mean over runs. `of_sentences` is the same without the seed's part, and `values[run]` each run's own."""

    of_sentences: Estimate
    values: Floats

    @cached_property
    def band(self) -> tuple[Floats, Floats]:
        runs = len(self.values)
        variance, degrees = _moderated(self.values.var(axis=0, ddof=1), runs - 1)
        cells = max(1, int((variance > ROUNDING**2).sum()))
        largest = np.abs(np.random.default_rng(3).standard_t(degrees, (DRAWS, cells))).max(axis=1)
        by_seed = np.quantile(largest, 0.95) * np.sqrt(variance / runs)
        reach = np.hypot(self.of_sentences.band[1] - self.value, by_seed)
        return self.value - reach, self.value + reach


def over_seeds(runs: Sequence[Estimate]) -> SeedEstimate:
    """Each draw takes the same resample of sentences in every run, and reweights the runs.

    Drawing three runs with replacement covers the truth only about three times in four. So the weights are
    Gaussian and widened by chance, which gives the runs' mean Student's distribution.
    """
    count, values = len(runs), np.stack([run.value for run in runs])
    mean, sentences = values.mean(axis=0), min(run.sentences for run in runs)
    of_sentences = Estimate(mean, np.mean([run.deviations for run in runs], axis=0), sentences)
    generator = np.random.default_rng(2)
    widening = np.sqrt(count * generator.chisquare(count - 1, (DRAWS // 2, 1)))
    weights = generator.standard_normal((DRAWS // 2, count)) / widening
    by_seed = np.tensordot(np.concatenate([weights, -weights]), values - mean, axes=1)
    return SeedEstimate(mean, of_sentences.deviations + by_seed, sentences, of_sentences, values)


def _moderated(variance: Floats, degrees: int) -> tuple[Floats, float]:
    """Among many cells, a few runs agree somewhere by luck. So a cell's variance is raised towards the cells' usual
    one, though never lowered, and gains the degrees of freedom that their likeness is worth (empirical Bayes).
    """
    varies = variance > ROUNDING**2
    if varies.sum() < 10:
        return variance, degrees
    logs = np.log(variance[varies]) - _log_chi_square(degrees)[0]
    spread = logs.var(ddof=1) - _log_chi_square(degrees)[1]
    prior = min(_PRIOR_DEGREES, key=lambda candidate: abs(_log_chi_square(candidate)[1] - spread))
    usual = math.exp(logs.mean() + _log_chi_square(prior)[0])
    blended = (prior * usual + degrees * variance) / (prior + degrees)
    return np.where(varies, np.maximum(variance, blended), variance), degrees + prior


def _log_chi_square(degrees: float) -> tuple[float, float]:
    """The mean and the variance of the log of a chi-square over its degrees of freedom."""
    return digamma(degrees / 2) - math.log(degrees / 2), polygamma(1, degrees / 2)
