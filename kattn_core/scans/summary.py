"""A scan, summed up."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from kattn_core.base.arrays import Bools, Floats, Json, grid_rows
from kattn_core.base.messages import Message
from kattn_core.base.result import Origin, Result
from kattn_core.model.info import short_name
from kattn_core.scans.slices import slice_text
from kattn_core.scoring.options import MODEL_LABELLED, SPAN_SOURCES, WEIGHTINGS, ShownSettings

_GRIDS = (
    *("mean", "low", "high", "kept", "baseline", "excess", "excess_low", "excess_high"),
    *("band_low", "band_high", "stands_out", "entity_specific"),
)


@dataclass(frozen=True)
class TopHead:
    """Chosen on one half of the sentences, with its figures on the other, which may not be `enough` to judge a star."""

    layer: int
    head: int
    score: float | None
    kept: float | None
    excess: float | None
    excess_low: float | None
    excess_high: float | None
    word_excess: float | None
    word_excess_low: float | None
    word_excess_high: float | None
    entity_specific: bool | None
    enough: bool
    grammar_excess: float | None = None
    grammar_excess_low: float | None = None
    grammar_excess_high: float | None = None


@dataclass(frozen=True)
class PatternSummary:
    """Each array is [layer, head], and None where there is no instance.

    `self_share` is the part of the score that is a token looking at itself. `sentences` and `baseline_sentences` count
    those that have an instance, and one with a place; `star_sentences` is the least such count over all baselines.
    `stands_out` and `entity_specific` are None where those are too few to judge.
    """

    count: int
    mean: Floats | None
    low: Floats | None
    high: Floats | None
    kept: Floats | None
    baseline_count: int
    baseline: Floats | None
    excess: Floats | None
    excess_low: Floats | None
    excess_high: Floats | None
    band_low: Floats | None
    band_high: Floats | None
    stands_out: Bools | None
    entity_specific: Bools | None
    enough: bool
    top_heads: tuple[TopHead, ...]
    unsliced: tuple[str, ...]
    self_share: Floats | None
    sentences: int
    baseline_sentences: int
    star_sentences: int | None
    strictest_baseline: str

    @staticmethod
    def upgrade(stored: Json) -> Json:
        strictest = "word" if stored["self_share"] is None else "grammar"
        return {"star_sentences": None, "strictest_baseline": strictest} | stored

    def of(self, measure: str) -> Any:
        return self.mean if measure == "score" else getattr(self, measure)

    def grids(self) -> Json:
        return {name: getattr(self, name) for name in _GRIDS}

    def self_share_in(self, layers: Sequence[int]) -> float:
        """The part of these layers' score that is a token looking at itself."""
        if self.self_share is None or self.mean is None:
            return 0.0
        scores = self.mean[list(layers)]
        return float(np.nansum(self.self_share[list(layers)] * scores) / (np.nansum(scores) or 1))


@dataclass(frozen=True, kw_only=True)
class FromScan(Result):
    """What every figure from a scan rests on. `shape` is the model's layers and heads."""

    sentences: int
    complete: bool
    model: str
    revision: str
    data: str
    data_hash: str
    settings: ShownSettings
    slice: dict[str, Any]
    least_effect: float
    shape: tuple[int, int]
    model_labelled: bool

    @staticmethod
    def upgrade(stored: Json) -> Json:
        return {"model_labelled": False} | stored

    def made_from(self) -> Origin:
        spans = MODEL_LABELLED if self.model_labelled else SPAN_SOURCES[self.settings.spans]
        weighting = WEIGHTINGS[self.settings.weighting]
        described = Message("{spans} spans, {weighting} attention", spans=spans, weighting=weighting)
        shown = {"spans": str(spans), "least_effect": self.least_effect, "slice": slice_text(self.slice)}
        return Origin(short_name(self.model), self.data, self.sentences, asdict(self.settings) | shown, [described])


@dataclass(frozen=True, kw_only=True)
class ScanResult(FromScan):
    """`baselines` are those that a star rests on. `placebo` holds the same patterns with nouns for names."""

    patterns: dict[str, PatternSummary]
    counts: dict[str, int]
    baselines: tuple[str, ...]
    placebo: dict[str, PatternSummary] | None
    notes: tuple[Message, ...]
    path: str | None = None

    def rows(self) -> list[Json]:
        shared = {"model": self.model, "complete": self.complete, "least_effect": self.least_effect}
        placebo = {f"{name} (placebo)": summary for name, summary in (self.placebo or {}).items()}
        return [
            {
                "pattern": name,
                "unsliced": ", ".join(summary.unsliced),
                "count": summary.count,
                "baseline_count": summary.baseline_count,
                **cell,
                **shared,
                "self_share": None if summary.self_share is None else summary.self_share[cell["layer"], cell["head"]],
            }
            for name, summary in (self.patterns | placebo).items()
            for cell in grid_rows(summary.grids())
        ]
