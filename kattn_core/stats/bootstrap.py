"""Uncertainty from resampling sentences. Equal corpus sizes get equal draws, so differences are paired."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from kattn_core.arrays import Bools, Floats, Ints, Json, plain, ratio

DRAWS = 2000
ENOUGH_SENTENCES = 30
_BLOCK = 250
ROUNDING = 1e-7  # float32 scores carry no more digits, so anything smaller is no effect and no variance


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
        if not len(deviations):
            return self.value * np.nan, self.value * np.nan
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a cell may have no value at all
            quantile = np.nanquantile if np.isnan(deviations).any() else np.quantile
            low, high = quantile(deviations, [0.025, 0.975], axis=0)
        return self.value + low, self.value + high

    @cached_property
    def band(self) -> tuple[Floats, Floats]:
        """Bounds that hold for all cells at once, 95% of the time."""
        deviations = self._usable
        if not len(deviations):
            return self.interval
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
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

    def to_json(self) -> Json:
        return {"value": plain(self.value), "low": plain(self.interval[0]), "high": plain(self.interval[1])}

    @cached_property
    def _usable(self) -> Floats:
        """Without the resamples that drew no instance."""
        return self.deviations[~np.isnan(self.deviations.reshape(DRAWS, -1)).all(axis=1)]


def mean_of(values: Floats, sentence: Ints, corpus_size: int) -> Estimate:
    """The mean of `values[instance, ...]`, NaN left out, where instance i comes from `sentence[i]`."""
    order = np.argsort(sentence, kind="stable")
    used, first = np.unique(sentence[order], return_index=True)
    values = values[order]
    present = ~np.isnan(values)
    if not len(used):
        return ratio_of_sums(values, values, used, corpus_size)
    sums = np.add.reduceat(np.where(present, values, 0), first, dtype=np.float64)
    return ratio_of_sums(sums, np.add.reduceat(present, first, dtype=np.float64), used, corpus_size)


def ratio_of_sums(sums: Floats, counts: Floats, sentence: Ints, corpus_size: int) -> Estimate:
    """`sums[sentence, ...]` added up, over `counts` (which broadcasts to it) added up."""
    shape, cells = sums.shape[1:], int(np.prod(sums.shape[1:]))
    counts = np.broadcast_to(counts, sums.shape).reshape(len(sums), cells)
    sums = sums.reshape(len(sums), cells)
    value = ratio(sums.sum(axis=0), counts.sum(axis=0))
    residuals = sums - np.nan_to_num(value) * counts  # centred, so that float32 products lose nothing that matters
    sentences = int(counts.any(axis=1).sum())
    if (counts == counts[:, :1]).all():
        counts = counts[:, :1]
    totals = resampled_sums(np.concatenate([residuals, counts], axis=1), sentence, corpus_size)
    deviations = ratio(totals[:, :cells], totals[:, cells:])
    return Estimate(value.reshape(shape), deviations.reshape(DRAWS, *shape), sentences)


def resampled_sums(rows: Floats, sentence: Ints, corpus_size: int) -> Floats:
    """[draw, ...]: the sum of `rows[sentence, ...]` in each resample."""
    flat = rows.reshape(len(rows), int(np.prod(rows.shape[1:]))).astype(np.float32)
    blocks = _cached_draws(corpus_size) if corpus_size <= 10_000 else _draws(corpus_size)
    sums = np.concatenate([block.take(sentence, axis=1).astype(np.float32) @ flat for block in blocks])
    return sums.astype(np.float64).reshape(DRAWS, *rows.shape[1:])


def halves(corpus_size: int) -> Bools:
    """A fixed random split of the sentences: True for the half that chooses, False for the half that judges."""
    return np.random.default_rng(1).permutation(corpus_size) % 2 == 0


def _draws(size: int) -> Iterator[Ints]:
    """Blocks of [draw, sentence]: how often each sentence is drawn."""
    generator = np.random.default_rng(0)
    for _ in range(DRAWS // _BLOCK):
        rows = (np.bincount(generator.integers(size, size=size), minlength=size) for _ in range(_BLOCK))
        yield np.stack([row.astype(np.uint8) for row in rows])


@lru_cache(maxsize=4)
def _cached_draws(size: int) -> list[Ints]:
    return list(_draws(size))
