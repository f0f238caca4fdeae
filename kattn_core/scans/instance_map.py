"""A heatmap that folds over one scan's instances."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from kattn_core.base.arrays import Floats, Head, Ints, ratio
from kattn_core.base.errors import InputError
from kattn_core.base.request import require_choice
from kattn_core.base.wording import Message
from kattn_core.scans.headmap import HeadMap
from kattn_core.scans.manifest import NO_GRAMMAR
from kattn_core.scans.quantities import QuantityStore
from kattn_core.scoring.settings import BASELINES, MEASURES
from kattn_core.stats.bootstrap import BLOCK, Estimate, halves, mean_of

_ROWS_AT_ONCE = 16_384
_OF_ALL_INSTANCES = ("score", "kept", "self")


@dataclass(frozen=True, eq=False, repr=False)
class InstanceMap(HeadMap):
    """`rows` picks this map's instances from the scan's."""

    columns: Mapping[str, np.ndarray]
    store: QuantityStore
    rows: Ints
    corpus_size: int
    _means: dict[tuple[str, str], Floats] = field(default_factory=dict, init=False)
    _estimates: dict[tuple[str, str], Estimate] = field(default_factory=dict, init=False)

    @property
    def count(self) -> int:
        return len(self.rows)

    def baseline_count(self, baseline: str = "position") -> int:
        return len(self._with_place(baseline))

    def values(
        self, measure: str = "score", baseline: str = "position", head: Head | None = None
    ) -> tuple[Ints, Floats]:
        """The rows that have this measure, and their values as [instance, layer, head], or at one `head`."""
        parts = [(rows, values[:, *head].copy() if head else values) for rows, values in self._parts(measure, baseline)]
        return np.concatenate([rows for rows, _ in parts]), np.concatenate([values for _, values in parts])

    def mean(self, measure: str = "score", baseline: str = "position") -> Floats:
        if (key := _key(measure, baseline)) not in self._means:
            parts = (values for _, values in self._parts(measure, baseline))
            sums = [(np.nansum(values, axis=0, dtype=np.float64), (~np.isnan(values)).sum(axis=0)) for values in parts]
            self._means[key] = ratio(*np.sum(sums, axis=0))
        return self._means[key]

    def estimate(self, measure: str = "score", baseline: str = "position") -> Estimate:
        if (key := _key(measure, baseline)) not in self._estimates:
            parts = ((values, self.columns["sentence"][rows]) for rows, values in self._parts(measure, baseline))
            self._estimates[key] = mean_of(parts, self.corpus_size)
        return self._estimates[key]

    def uniform_excess(self, baseline: str) -> float:
        rows = self._with_place(baseline)
        return max(0.0, float(self.columns[f"uniform_{baseline}"][rows].mean())) if len(rows) else 0.0

    def half(self, choosing: bool) -> "InstanceMap":
        return replace(self, rows=self.rows[halves(self.corpus_size)[self.columns["sentence"][self.rows]] == choosing])

    def _with_place(self, baseline: str) -> Ints:
        require_baseline(baseline, self.baselines)
        return self.rows[~np.isnan(self.columns[f"uniform_{baseline}"][self.rows])]

    def _parts(self, measure: str, baseline: str) -> Iterator[tuple[Ints, Floats]]:
        """Rows and their values, a block of whole sentences at a time."""
        require_choice(Message("The measure"), measure, [*MEASURES, "self"])
        wanted = self.rows if measure in _OF_ALL_INSTANCES else self._with_place(baseline)
        sentence = self.columns["sentence"][wanted]
        opening_row = wanted[np.searchsorted(sentence, sentence)]
        is_cut = (np.diff(sentence // BLOCK) > 0) | (np.diff(opening_row // _ROWS_AT_ONCE) > 0)
        for rows in np.split(wanted, np.flatnonzero(is_cut) + 1):
            values = self.store.take(measure if measure in _OF_ALL_INSTANCES else baseline, rows)
            yield rows, self.store.take("score", rows) - values if measure == "excess" else values


def require_baseline(baseline: str, saved: tuple[str, ...]) -> None:
    require_choice(Message("The baseline"), baseline, BASELINES)
    if baseline not in saved:
        raise InputError(NO_GRAMMAR)


def _key(measure: str, baseline: str) -> tuple[str, str]:
    require_choice(Message("The baseline"), baseline, BASELINES)
    return measure, "" if measure in _OF_ALL_INSTANCES else baseline
