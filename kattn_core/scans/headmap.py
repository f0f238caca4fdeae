"""One pattern's layer x head map, with its uncertainty and its marks."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from kattn_core.base.arrays import Bools, Floats, Head, Ints, Json, finite, ranked_heads, ratio
from kattn_core.base.messages import Message
from kattn_core.base.request import require_choice
from kattn_core.scans.instances import Instances
from kattn_core.scans.manifest import Manifest
from kattn_core.scans.summary import FromScan, PatternSummary, TopHead
from kattn_core.scoring.options import BASELINES, LEAST_EFFECT, MEASURES
from kattn_core.stats.bootstrap import BLOCK, ENOUGH_SENTENCES, Estimate, halves, mean_of, over_seeds

_ROWS_AT_ONCE = 16_384
_OF_ALL_INSTANCES = ("score", "kept", "self")


@dataclass(frozen=True, eq=False)
class SelectedInstances:
    """Some `rows` of one scan's instances."""

    instances: Instances
    rows: Ints
    _means: dict[tuple[str, str], Floats] = field(default_factory=dict, init=False)
    _estimates: dict[tuple[str, str], Estimate] = field(default_factory=dict, init=False)

    def mean(self, measure: str, baseline: str) -> Floats:
        if (key := _key(measure, baseline)) not in self._means:
            parts = (values for _, values in self.parts(measure, baseline))
            sums = [(np.nansum(values, axis=0, dtype=np.float64), (~np.isnan(values)).sum(axis=0)) for values in parts]
            self._means[key] = ratio(*np.sum(sums, axis=0))
        return self._means[key]

    def estimate(self, measure: str, baseline: str) -> Estimate:
        if (key := _key(measure, baseline)) not in self._estimates:
            sentence = self.instances.columns["sentence"]
            parts = ((values, sentence[rows]) for rows, values in self.parts(measure, baseline))
            self._estimates[key] = mean_of(parts, self.instances.manifest.sentences)
        return self._estimates[key]

    def uniform_excess(self, baseline: str) -> float:
        rows = self.with_place(baseline)
        return float(self.instances.columns[f"uniform_{baseline}"][rows].mean()) if len(rows) else 0.0

    def half(self, choosing: bool) -> "SelectedInstances":
        chooses = halves(self.instances.manifest.sentences)[self.instances.columns["sentence"][self.rows]]
        return SelectedInstances(self.instances, self.rows[chooses == choosing])

    def with_place(self, baseline: str) -> Ints:
        require_choice(Message("The baseline"), baseline, BASELINES)
        self.instances.manifest.require(baseline)
        return self.rows[~np.isnan(self.instances.columns[f"uniform_{baseline}"][self.rows])]

    def parts(self, measure: str, baseline: str) -> Iterator[tuple[Ints, Floats]]:
        """The rows that have this measure and their values, a block of whole sentences at a time."""
        require_choice(Message("The measure"), measure, [*MEASURES, "self"])
        wanted = self.rows if measure in _OF_ALL_INSTANCES else self.with_place(baseline)
        sentence, store = self.instances.columns["sentence"][wanted], self.instances.store
        opening_row = wanted[np.searchsorted(sentence, sentence)]
        is_cut = (np.diff(sentence // BLOCK) > 0) | (np.diff(opening_row // _ROWS_AT_ONCE) > 0)
        for rows in np.split(wanted, np.flatnonzero(is_cut) + 1):
            values = store.take(measure if measure in _OF_ALL_INSTANCES else baseline, rows)
            yield rows, store.take("score", rows) - values if measure == "excess" else values


@dataclass(frozen=True, eq=False)
class HeadMap:
    """Of one scan, or the mean of several training `runs`' scans, whose intervals then cover the seed too.

    `unsliced` names the fields of the slice that its pattern lacks.
    """

    pattern: str
    manifest: Manifest
    unsliced: tuple[str, ...]
    basis: FromScan
    runs: tuple[SelectedInstances, ...]
    _estimates: dict[tuple[str, str], Estimate] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"HeadMap({self.pattern!r}, {self.count} instances)"

    @property
    def count(self) -> int:
        """How many instances it has."""
        return min(len(run.rows) for run in self.runs)

    def baseline_count(self, baseline: str = "position") -> int:
        """How many instances have a place to be compared with."""
        return min(len(run.with_place(baseline)) for run in self.runs)

    def values(
        self, measure: str = "score", baseline: str = "position", head: Head | None = None
    ) -> tuple[Ints, Floats]:
        """The first run's rows that have this measure, and their values as [instance, layer, head], or at a `head`."""
        blocks = self.runs[0].parts(measure, baseline)
        parts = [(rows, values[:, *head].copy() if head else values) for rows, values in blocks]
        return np.concatenate([rows for rows, _ in parts]), np.concatenate([values for _, values in parts])

    def mean(self, measure: str = "score", baseline: str = "position") -> Floats:
        """[layer, head]; NaN where there is no instance."""
        return np.asarray(np.mean([run.mean(measure, baseline) for run in self.runs], axis=0))

    def estimate(self, measure: str = "score", baseline: str = "position") -> Estimate:
        """The mean with its interval and band."""
        if (measure, baseline) not in self._estimates:
            estimates = [run.estimate(measure, baseline) for run in self.runs]
            self._estimates[measure, baseline] = over_seeds(estimates) if len(estimates) > 1 else estimates[0]
        return self._estimates[measure, baseline]

    def uniform_excess(self, baseline: str) -> float:
        """What a head that spreads evenly would get, which in a decoder is above 0."""
        return max(0.0, *(run.uniform_excess(baseline) for run in self.runs))

    def half(self, choosing: bool) -> "HeadMap":
        """The same map on one half of the sentences."""
        return replace(self, runs=tuple(run.half(choosing) for run in self.runs))

    def stands_out(self, baseline: str = "position", least_effect: float = LEAST_EFFECT) -> Bools:
        """The cells whose band of excess lies above `least_effect`, on top of what a uniform head gets.

        With too little data every cell is masked: neither true nor false.
        """
        excess = self.estimate("excess", baseline)
        marked = excess.above(least_effect + self.uniform_excess(baseline))
        return marked if excess.enough else np.ma.masked_array(marked, mask=True)

    def entity_specific(self, least_effect: float = LEAST_EFFECT) -> Bools:
        """The cells that stand out under every baseline, with enough kept mass; masked if any has too little data."""
        marked = np.all([self.stands_out(baseline, least_effect) for baseline in self.manifest.baselines], axis=0)
        marked &= self.mean("kept") >= self.manifest.least_kept_mass
        return marked if self.can_star else np.ma.masked_array(marked, mask=True)

    @property
    def star_sentences(self) -> int:
        """How many sentences the baseline with the fewest has."""
        return min(self.estimate("excess", baseline).sentences for baseline in self.manifest.baselines)

    @property
    def can_star(self) -> bool:
        return self.star_sentences >= ENOUGH_SENTENCES

    def self_share(self) -> Floats | None:
        return None if np.isnan(self.mean("self")).all() else ratio(self.mean("self"), self.mean())

    def choose_heads(self, count: int) -> list[Head]:
        """The best heads on the choosing half, by the smaller of the two excesses that most instances have."""
        half = self.half(choosing=True)
        return ranked_heads(np.fmin(half.mean("excess", "position"), half.mean("excess", "word")))[:count]

    def top_heads(self, count: int = 5, least_effect: float = LEAST_EFFECT) -> list[Json]:
        """Heads chosen on one half of the sentences, with their values on the other."""
        return [asdict(top) for top in self._top_heads(count, least_effect)]

    def summary(self, baseline: str = "position", least_effect: float = LEAST_EFFECT, top: int = 5) -> PatternSummary:
        score, excess = self.estimate(), self.estimate("excess", baseline)
        baseline_count = self.baseline_count(baseline)

        def scored(grid: Any) -> Any:
            return grid if self.count else None

        def compared(grid: Any) -> Any:
            return grid if baseline_count else None

        return PatternSummary(
            count=self.count,
            mean=scored(score.value),
            low=scored(score.interval[0]),
            high=scored(score.interval[1]),
            kept=scored(self.mean("kept")),
            baseline_count=baseline_count,
            baseline=compared(self.mean("baseline", baseline)),
            excess=compared(excess.value),
            excess_low=compared(excess.interval[0]),
            excess_high=compared(excess.interval[1]),
            band_low=compared(excess.band[0]),
            band_high=compared(excess.band[1]),
            stands_out=self.stands_out(baseline, least_effect) if excess.enough else None,
            entity_specific=self.entity_specific(least_effect) if self.can_star else None,
            enough=excess.enough,
            top_heads=self._top_heads(top, least_effect) if top else (),
            unsliced=self.unsliced,
            self_share=self.self_share(),
            sentences=score.sentences,
            baseline_sentences=excess.sentences,
            star_sentences=self.star_sentences,
            strictest_baseline=self.manifest.baselines[-1],
        )

    def _top_heads(self, count: int, least_effect: float) -> tuple[TopHead, ...]:
        half = self.half(choosing=False)
        return tuple(half._top_head(head, least_effect) for head in self.choose_heads(count))

    def _top_head(self, head: Head, least_effect: float) -> TopHead:
        figures: Json = {measure: finite(self.mean(measure)[head]) for measure in ("score", "kept")}
        for baseline in self.manifest.baselines:
            name = "excess" if baseline == "position" else f"{baseline}_excess"
            excess = self.estimate("excess", baseline).at(*head)
            figures |= {name: excess.value, f"{name}_low": excess.low, f"{name}_high": excess.high}
        is_starred = bool(self.entity_specific(least_effect)[head]) if self.can_star else None
        return TopHead(*head, **figures, entity_specific=is_starred, enough=self.can_star)


def _key(measure: str, baseline: str) -> tuple[str, str]:
    require_choice(Message("The baseline"), baseline, BASELINES)
    return measure, "" if measure in _OF_ALL_INSTANCES else baseline
