"""One pattern's layer x head map over a set of instances, with its uncertainty."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from kattn_core.arrays import Bools, Floats, Head, Ints, Json, plain, ranked_heads, ratio
from kattn_core.stats.bootstrap import BLOCK, Estimate, halves, mean_of
from kattn_core.studies.readings import Readings
from kattn_core.studies.settings import BASELINES, LEAST_EFFECT, MEASURES, require_choice


@dataclass(frozen=True, eq=False, repr=False)
class HeadMap:
    """`rows` picks this map's instances from the scan's, as `sliced` says. `unsliced` names fields that it lacks."""

    pattern: str
    columns: Mapping[str, np.ndarray]
    readings: Readings
    rows: Ints
    corpus_size: int
    sliced: Mapping[str, object] = field(default_factory=dict)
    unsliced: tuple[str, ...] = ()
    _means: dict[tuple[str, str], Floats] = field(default_factory=dict)
    _estimates: dict[tuple[str, str], Estimate] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"HeadMap({self.pattern!r}, {self.count} instances)"

    @property
    def count(self) -> int:
        return len(self.rows)

    def baseline_count(self, baseline: str = "position") -> int:
        """How many instances have a place to be compared with."""
        return len(self._with_place(baseline))

    def values(
        self, measure: str = "score", baseline: str = "position", head: Head | None = None
    ) -> tuple[Ints, Floats]:
        """The rows that have this measure, and their values as [instance, layer, head], or at one `head`."""
        parts = [(rows, values[:, *head].copy() if head else values) for rows, values in self._parts(measure, baseline)]
        return np.concatenate([rows for rows, _ in parts]), np.concatenate([values for _, values in parts])

    def mean(self, measure: str = "score", baseline: str = "position") -> Floats:
        """[layer, head]; NaN where there is no instance."""
        if (key := _key(measure, baseline)) not in self._means:
            parts = (values for _, values in self._parts(measure, baseline))
            sums = [(np.nansum(values, axis=0, dtype=np.float64), (~np.isnan(values)).sum(axis=0)) for values in parts]
            self._means[key] = ratio(*np.sum(sums, axis=0))
        return self._means[key]

    def estimate(self, measure: str = "score", baseline: str = "position") -> Estimate:
        """The mean with its interval and band."""
        if (key := _key(measure, baseline)) not in self._estimates:
            parts = ((values, self.columns["sentence"][rows]) for rows, values in self._parts(measure, baseline))
            self._estimates[key] = mean_of(parts, self.corpus_size)
        return self._estimates[key]

    def stands_out(self, baseline: str = "position", least_effect: float = LEAST_EFFECT) -> Bools:
        """The cells whose band of excess lies above `least_effect`, on top of what a uniform head gets."""
        uniform = self.columns[f"uniform_{baseline}"][self._with_place(baseline)]
        floor = max(0.0, float(uniform.mean())) if len(uniform) else 0.0
        return self.estimate("excess", baseline).above(least_effect + floor)

    def entity_specific(self, least_effect: float = LEAST_EFFECT) -> Bools:
        return self.stands_out("position", least_effect) & self.stands_out("word", least_effect)

    def half(self, choosing: bool) -> "HeadMap":
        side = halves(self.corpus_size)[self.columns["sentence"][self.rows]] == choosing
        return HeadMap(self.pattern, self.columns, self.readings, self.rows[side], self.corpus_size, self.sliced)

    def choose_heads(self, count: int) -> list[Head]:
        """The best heads on the choosing half, by the smaller of their two excesses."""
        half = self.half(choosing=True)
        return ranked_heads(np.fmin(*(half.mean("excess", baseline) for baseline in BASELINES)))[:count]

    def top_heads(self, count: int = 5, least_effect: float = LEAST_EFFECT) -> list[Json]:
        """Heads chosen on one half of the sentences, with their values on the other."""
        half = self.half(choosing=False)
        specific = half.entity_specific(least_effect)
        estimates = {"excess": half.estimate("excess"), "word_excess": half.estimate("excess", "word")}
        score, kept = half.mean(), half.mean("kept")
        rows = []
        for head in self.choose_heads(count):
            row = {"layer": head[0], "head": head[1], "score": score[head], "kept": kept[head]}
            for name, estimate in estimates.items():
                low, high = estimate.interval
                row |= {name: estimate.value[head], f"{name}_low": low[head], f"{name}_high": high[head]}
            enough = all(estimate.enough for estimate in estimates.values())
            rows.append(plain(row | {"entity_specific": specific[head], "enough": enough}))
        return rows

    def to_json(self, baseline: str = "position", least_effect: float = LEAST_EFFECT) -> Json:
        score, excess = self.estimate(), self.estimate("excess", baseline)
        baseline_count = self.baseline_count(baseline)
        scores = {"mean": score.value, "low": score.interval[0], "high": score.interval[1], "kept": self.mean("kept")}
        excesses = {
            "baseline": self.mean("baseline", baseline),
            "excess": excess.value,
            "excess_low": excess.interval[0],
            "excess_high": excess.interval[1],
            "band_low": excess.band[0],
            "band_high": excess.band[1],
            "stands_out": self.stands_out(baseline, least_effect),
            "entity_specific": self.entity_specific(least_effect),
        }
        return {
            "count": self.count,
            **(plain(scores) if self.count else dict.fromkeys(scores)),
            "baseline_count": baseline_count,
            **(plain(excesses) if baseline_count else dict.fromkeys(excesses)),
            "enough": excess.enough,
            "top_heads": self.top_heads(least_effect=least_effect),
            "unsliced": list(self.unsliced),
        }

    def _with_place(self, baseline: str) -> Ints:
        require_choice("baseline", baseline, BASELINES)
        return self.rows[~np.isnan(self.columns[f"uniform_{baseline}"][self.rows])]

    def _parts(self, measure: str, baseline: str) -> Iterator[tuple[Ints, Floats]]:
        """Rows and their values, a block of sentences at a time."""
        require_choice("measure", measure, MEASURES)
        wanted = self.rows if measure in ("score", "kept") else self._with_place(baseline)
        for rows in np.split(wanted, np.flatnonzero(np.diff(self.columns["sentence"][wanted] // BLOCK)) + 1):
            values = self.readings.take(measure if measure in ("score", "kept") else baseline, rows)
            yield rows, self.readings.take("score", rows) - values if measure == "excess" else values


def _key(measure: str, baseline: str) -> tuple[str, str]:
    return measure, baseline if measure in ("baseline", "excess") else ""
