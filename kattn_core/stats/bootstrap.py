"""Uncertainty from resampling sentences. Equal corpus sizes get equal draws, so differences are paired."""

import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.special import digamma, polygamma

from kattn_core.base.arrays import Bools, Floats, Ints, finite, ratio

DRAWS = 2000
ENOUGH_SENTENCES = 30
BLOCK = 1024  # sentences resampled at a time
ROUNDING = 1e-7  # float32 scores carry no more digits, so anything smaller is no effect and no variance
_PRIOR_DEGREES = (0.25, 0.5, 1, 1.5, 2, 3, 4, 6, 10)


@dataclass(frozen=True)
class Interval:
    """A figure with its 95% interval. None stands for what the data can't give."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Intervals:
    """The same for an array of figures, with NaN for None."""

    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Estimate:
    """A value of any shape from `sentences` sentences, and `deviations[draw]`: each resample's value minus it."""

    value: Floats
    deviations: Floats
    sentences: int

    @property
    def enough(self) -> bool:
        return self.sentences >= ENOUGH_SENTENCES

    @cached_property
    def interval(self) -> tuple[Floats, Floats]:
        """The 95% percentile interval of each cell."""
        deviations = self._usable
        if self.sentences < 2 or not len(deviations):  # one sentence always resamples to itself
            return self.value * np.nan, self.value * np.nan
        ordered = np.sort(deviations, axis=0)
        return self.value + _quantile(ordered, 0.025), self.value + _quantile(ordered, 0.975)

    @cached_property
    def band(self) -> tuple[Floats, Floats]:
        """Bounds that hold for all cells at once, 95% of the time."""
        deviations = self._usable
        if self.sentences < 2 or not len(deviations):
            return self.interval
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a cell may have no value at all
            error = np.nanstd(deviations, axis=0, ddof=1)
        varies = error > ROUNDING
        studentised = np.nan_to_num(np.abs(deviations[:, varies]) / error[varies])
        reach = np.quantile(studentised.max(axis=1), 0.95) * np.where(varies, error, 0) if varies.any() else 0
        return self.value - reach, self.value + reach

    def above(self, least: float) -> Bools:
        """The cells whose band lies above `least`; none where there is too little data."""
        return (self.band[0] > least + ROUNDING) & self.enough

    def combined(self, weights: Floats) -> "Estimate":
        """A weighted sum of the cells. Leading axes of `weights` give several sums."""
        axes = self.value.ndim
        flat = weights.reshape(-1, self.value.size)
        shape = weights.shape[: weights.ndim - axes]
        rows = np.concatenate([self.value.reshape(1, -1), self.deviations.reshape(DRAWS, -1)])
        sums = np.stack([rows[:, row != 0] @ row[row != 0] for row in flat], axis=-1)  # a weight of 0 hides a NaN
        return Estimate(sums[0].reshape(shape), sums[1:].reshape(DRAWS, *shape), self.sentences)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.value - other.value, self.deviations - other.deviations, min(self.sentences, other.sentences)
        )

    def at(self, *index: int) -> "Interval":
        """One cell, or with no index the single value."""
        return Interval(*(finite(values[index]) for values in map(np.asarray, (self.value, *self.interval))))

    def intervals(self) -> "Intervals":
        return Intervals(self.value, *self.interval)

    @cached_property
    def _usable(self) -> Floats:
        """Without the resamples that drew no instance."""
        return self.deviations[~np.isnan(self.deviations.reshape(DRAWS, -1)).all(axis=1)]


def _quantile(ordered: Floats, share: float) -> Floats:
    """As `np.nanquantile` of draws that are sorted, and so have their NaNs last, but several times as fast."""
    place = share * np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0, keepdims=True) - 1, 0)
    below, above = (np.take_along_axis(ordered, near(place).astype(int), axis=0) for near in (np.floor, np.ceil))
    return np.asarray(below + (above - below) * (place % 1))[0]


def mean_of(parts: Iterable[tuple[Floats, Ints]], corpus_size: int) -> Estimate:
    """The mean of instances' values, NaN left out, folded over one or more `parts`.

    A part is `values[instance, ...]` with each instance's sentence. No sentence is in two parts.
    """

    def by_sentence(values: Floats, sentence: Ints) -> tuple[Floats, Floats, Ints]:
        used, place = np.unique(sentence, return_inverse=True)
        sums, counts = np.zeros((2, len(used), *values.shape[1:]))
        present = ~np.isnan(values)
        # Each turn adds one more instance of every sentence, which is far quicker than ufunc.at or reduceat.
        order = np.argsort(place, kind="stable")
        turns = np.arange(len(order)) - np.searchsorted(place[order], place[order])
        for turn in range(turns.max(initial=-1) + 1):
            added = order[turns == turn]
            sums[place[added]] += np.where(present[added], values[added], 0)
            counts[place[added]] += present[added]
        return sums, counts, used

    return ratio_of_sums((by_sentence(*part) for part in parts), corpus_size)


def ratio_of_sums(parts: Iterable[tuple[Floats, Floats, Ints]], corpus_size: int) -> Estimate:
    """All sums over all counts. A part is `sums[i, ...]`, counts that broadcast to it, and the sentence of each i."""
    shift, sentences, totals = None, 0, [0.0] * 4
    for sums, counts, sentence in parts:
        counts = np.broadcast_to(counts, sums.shape)
        if shift is None:  # centred near the answer, so that float32 products lose nothing that matters
            shift = np.nan_to_num(ratio(sums.sum(axis=0), counts.sum(axis=0)))
        first_cell = counts[:, *[slice(1)] * shift.ndim]
        counts = first_cell if (counts == first_cell).all() else counts
        residuals = sums - shift * counts
        drawn = (resampled_sums(rows, sentence, corpus_size) for rows in (residuals, counts))
        terms: tuple[Any, ...] = (residuals.sum(axis=0), counts.sum(axis=0), *drawn)
        totals = [total + term for total, term in zip(totals, terms, strict=True)]
        sentences += int(counts.any(axis=tuple(range(1, counts.ndim))).sum())
    offset = ratio(*totals[:2])
    return Estimate(offset + (0 if shift is None else shift), ratio(*totals[2:]) - offset, sentences)


def of_sums(figure: Callable[[Floats], Floats], counts: Floats, sentence: Ints, corpus_size: int) -> Estimate:
    """A `figure`, such as F1, of counts that add up. Row i of `counts` belongs to `sentence[i]` alone."""
    value = figure(counts.sum(axis=0, dtype=np.float64))
    return Estimate(value, figure(resampled_sums(counts, sentence, corpus_size)) - value, len(sentence))


def resampled_sums(rows: Floats, sentence: Ints, corpus_size: int) -> Floats:
    """[draw, ...]: the sum of `rows[i, ...]` in each resample, where row i belongs to `sentence[i]` alone."""
    flat = rows.reshape(len(rows), int(np.prod(rows.shape[1:])))
    sums = np.zeros((DRAWS, flat.shape[1]))
    for block in np.unique(sentence // BLOCK).tolist():
        draws, in_block = _draws(corpus_size, block), sentence // BLOCK == block
        sums += draws[sentence[in_block] % BLOCK].astype(np.float32).T @ flat[in_block].astype(np.float32)
    return sums.reshape(DRAWS, *rows.shape[1:])


def halves(corpus_size: int) -> Bools:
    """A fixed random split of the sentences: True for the half that chooses, False for the half that judges."""
    return np.random.default_rng(1).permutation(corpus_size) % 2 == 0


@lru_cache(maxsize=8)
def _draws(corpus_size: int, block: int) -> Ints:
    """[sentence, draw]: how often each sentence of one block is drawn.

    Each resample is first shared out among the blocks, so one block's draws can be made without the others'.
    """
    widths = np.diff([*range(0, corpus_size, BLOCK), corpus_size])
    shares = np.random.default_rng(0).multinomial(corpus_size, widths / corpus_size, size=DRAWS)[:, block]
    generator, width = np.random.default_rng([0, block + 1]), int(widths[block])
    columns = (np.bincount(generator.integers(width, size=share), minlength=width) for share in shares)
    return np.stack([column.astype(np.uint8) for column in columns], axis=1)


def over_sentences(sentences: Sequence[int], corpus_size: int, values: Any, totals: Any = None) -> Estimate:
    """The sum of `values[item, ...]` over the sum of `totals[item]`, which by default gives their mean."""
    values = np.asarray(values, dtype=float)
    used, place = np.unique(np.asarray(sentences, dtype=int), return_inverse=True)
    sums = np.zeros((len(used), *values.shape[1:]))
    np.add.at(sums, place, values)
    counts = np.bincount(place, totals, len(used)).reshape(-1, *[1] * (values.ndim - 1))
    return ratio_of_sums([(sums, counts.astype(float), used)], corpus_size)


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
