"""One pattern's layer x head map, with its uncertainty and its marks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from kattn_core.base.arrays import Bools, Floats, Head, Ints, Json, finite, ranked_heads, ratio
from kattn_core.base.messages import InputError, Message
from kattn_core.base.request import require_choice
from kattn_core.scans.instances import QuantityStore
from kattn_core.scans.manifest import NO_GRAMMAR
from kattn_core.scans.summary import FromScan, PatternSummary, TopHead
from kattn_core.scoring.options import BASELINES, LEAST_EFFECT, LEAST_KEPT_MASS, MEASURES
from kattn_core.stats.bootstrap import BLOCK, ENOUGH_SENTENCES, Estimate, halves, mean_of

_ROWS_AT_ONCE = 16_384
_OF_ALL_INSTANCES = ("score", "kept", "self")


@dataclass(frozen=True, eq=False)
class HeadMap(ABC):
    """`unsliced` names the fields of the slice that its pattern lacks."""

    pattern: str
    baselines: tuple[str, ...]
    unsliced: tuple[str, ...]
    basis: FromScan

    def __repr__(self) -> str:
        return f"HeadMap({self.pattern!r}, {self.count} instances)"

    @property
    @abstractmethod
    def count(self) -> int:
        """How many instances it has."""

    @abstractmethod
    def baseline_count(self, baseline: str = "position") -> int:
        """How many instances have a place to be compared with."""

    @abstractmethod
    def mean(self, measure: str = "score", baseline: str = "position") -> Floats:
        """[layer, head]; NaN where there is no instance."""

    @abstractmethod
    def estimate(self, measure: str = "score", baseline: str = "position") -> Estimate:
        """The mean with its interval and band."""

    @abstractmethod
    def uniform_excess(self, baseline: str) -> float:
        """What a head that spreads evenly would get, which in a decoder is above 0."""

    @abstractmethod
    def half(self, choosing: bool) -> "HeadMap":
        """The same map on one half of the sentences."""

    def stands_out(self, baseline: str = "position", least_effect: float = LEAST_EFFECT) -> Bools:
        """The cells whose band of excess lies above `least_effect`, on top of what a uniform head gets.

        With too little data every cell is masked: neither true nor false.
        """
        excess = self.estimate("excess", baseline)
        marked = excess.above(least_effect + self.uniform_excess(baseline))
        return marked if excess.enough else np.ma.masked_array(marked, mask=True)

    def entity_specific(self, least_effect: float = LEAST_EFFECT) -> Bools:
        """The cells that stand out under every baseline, with enough kept mass; masked if any has too little data."""
        marked = np.logical_and.reduce([self.stands_out(baseline, least_effect) for baseline in self.baselines])
        if "grammar" in self.baselines:
            marked &= self.mean("kept") >= LEAST_KEPT_MASS
        return marked if self.can_star else np.ma.masked_array(marked, mask=True)

    @property
    def star_sentences(self) -> int:
        """How many sentences the baseline with the fewest has."""
        return min(self.estimate("excess", baseline).sentences for baseline in self.baselines)

    @property
    def can_star(self) -> bool:
        return self.star_sentences >= ENOUGH_SENTENCES

    def self_share(self) -> Floats | None:
        return ratio(self.mean("self"), self.mean()) if "grammar" in self.baselines and self.count else None

    def choose_heads(self, count: int) -> list[Head]:
        """The best heads on the choosing half, by the smaller of the two excesses that most instances have."""
        half = self.half(choosing=True)
        return ranked_heads(np.fmin(half.mean("excess", "position"), half.mean("excess", "word")))[:count]

    def top_heads(self, count: int = 5, least_effect: float = LEAST_EFFECT) -> list[Json]:
        """Heads chosen on one half of the sentences, with their values on the other."""
        return [asdict(top) for top in self._top_heads(count, least_effect)]

    def summary(self, baseline: str = "position", least_effect: float = LEAST_EFFECT, top: int = 5) -> PatternSummary:
        score, excess, baseline_count = (
            self.estimate(),
            self.estimate("excess", baseline),
            self.baseline_count(baseline),
        )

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
        )

    def _top_heads(self, count: int, least_effect: float) -> tuple[TopHead, ...]:
        half = self.half(choosing=False)
        specific, score, kept = half.entity_specific(least_effect), half.mean(), half.mean("kept")
        plain, word, *grammar = (half.estimate("excess", baseline) for baseline in self.baselines)

        def figures(estimate: Estimate, head: Head) -> tuple[float | None, float | None, float | None]:
            cell = estimate.at(*head)
            return cell.value, cell.low, cell.high

        return tuple(
            TopHead(
                *head,
                finite(score[head]),
                finite(kept[head]),
                *figures(plain, head),
                *figures(word, head),
                bool(specific[head]) if half.can_star else None,
                half.can_star,
                *(figures(grammar[0], head) if grammar else (None, None, None)),
            )
            for head in self.choose_heads(count)
        )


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
