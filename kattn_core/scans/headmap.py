"""One pattern's layer x head map, with its uncertainty and its marks."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from kattn_core.base.arrays import Bools, Floats, Head, Json, finite, ranked_heads, ratio
from kattn_core.scans.summary import FromScan, PatternSummary, TopHead
from kattn_core.scoring.settings import LEAST_EFFECT, LEAST_KEPT_MASS
from kattn_core.stats.bootstrap import ENOUGH_SENTENCES, Estimate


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
