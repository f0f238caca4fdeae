"""One outcome of a sweep against the mean of its controls."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kattn_core.stats.bootstrap import Estimate, Interval
from kattn_core.stats.contrasts import sign
from kattn_core.studies.ablation.result import Difference

_VERDICTS = {1: "more", -1: "less", 0: "unclear"}


@dataclass(frozen=True)
class Against:
    """Each method takes an estimate with one value for each outcome."""

    judged: int
    controls: Sequence[int]

    def alone(self, estimate: Estimate) -> Interval:
        return estimate.at(self.judged)

    def control(self, estimate: Estimate) -> Interval:
        return estimate.combined(self._mean(estimate)).at()

    def difference(self, estimate: Estimate) -> Difference:
        gap = estimate.combined(np.eye(len(estimate.value))[self.judged] - self._mean(estimate))
        figures = gap.at()
        return Difference(figures.value, figures.low, figures.high, _VERDICTS[sign(gap)], gap.enough)

    def _mean(self, estimate: Estimate) -> np.ndarray:
        return np.eye(len(estimate.value))[list(self.controls)].mean(axis=0)


def f1_changes(f1: Estimate) -> Estimate:
    """Each outcome's F1 minus the intact model's, which comes first."""
    return Estimate(f1.value[1:] - f1.value[0], f1.deviations[:, 1:] - f1.deviations[:, :1], f1.sentences)
