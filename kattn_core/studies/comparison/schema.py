"""What a comparison of two models is asked for, and what it finds. Pairs hold the first model's, then the second's."""

from dataclasses import dataclass

from kattn_core.base.arrays import Bools, Floats, Json, grid_rows
from kattn_core.base.messages import Message
from kattn_core.base.request import Idle, option
from kattn_core.base.result import SAMPLE_NOTE, Origin, Result, to_json
from kattn_core.loading.options import idle_on_a_text
from kattn_core.model.info import distinct_names
from kattn_core.scoring.options import WEIGHTINGS, WithLeastEffect, WithSavedScans, WithScoring
from kattn_core.stats.bootstrap import Intervals
from kattn_core.text.sentence import Entity, check_text

_DIFFERENCE_GRIDS = ("value", "low", "high", "differs")
TYPED_TEXT = "text"  # as the name of a corpus


@dataclass(frozen=True, kw_only=True)
class ComparisonRequest(WithScoring, WithLeastEffect, WithSavedScans):
    other: str | None = option(None, "the second model (default: the one that --model was tuned from)")
    tagger: str | None = option(None, "take spans from this model instead of the gold labels")
    text: str | None = option(None, "compare on this text instead of --data", convert=check_text)
    keep_paragraphs: bool = option(False, "don't split unlabelled paragraphs into sentences")

    def idle(self) -> Idle:
        yield from self.idle_among(self.patterns)
        if self.text is not None:
            yield from idle_on_a_text(self)


@dataclass(frozen=True)
class Profile(Intervals):
    """The mean over each layer's heads, at the relative `depth` of the layer's middle."""

    depth: Floats


@dataclass(frozen=True)
class MapDifference(Intervals):
    differs: Bools | None
    profile: Profile


@dataclass(frozen=True)
class ComparedMeasure:
    maps: tuple[Floats | None, ...]
    profiles: tuple[Profile | None, ...]
    difference: MapDifference | None
    enough: bool


@dataclass(frozen=True)
class ComparedPattern:
    counts: tuple[int, ...]
    score: ComparedMeasure
    excess: ComparedMeasure

    def of(self, measure: str) -> ComparedMeasure:
        return self.excess if measure == "excess" else self.score


@dataclass(frozen=True)
class ComparisonSettings:
    min_distance: int
    weighting: str
    baseline: str
    least_effect: float

    @staticmethod
    def upgrade(stored: Json) -> Json:
        return {"least_effect": 0.02} | stored


@dataclass(frozen=True)
class Comparison(Result):
    """`entities` are those of the sentence, if there is just one."""

    models: tuple[str, ...]
    data: str
    sentences: int
    tagger: str | None
    entities: tuple[Entity, ...] | None
    settings: ComparisonSettings
    shares_start: bool
    patterns: dict[str, ComparedPattern]
    notes: tuple[Message, ...]

    @property
    def is_model_labelled(self) -> bool:
        return not self.tagger and SAMPLE_NOTE in self.notes

    def made_from(self) -> Origin:
        described = Message("{weighting} attention", weighting=WEIGHTINGS[self.settings.weighting])
        spans = self.tagger or ("model-labelled" if self.is_model_labelled else "gold")
        settings = to_json(self.settings) | {"spans": spans}
        data = Message("your text") if self.data == TYPED_TEXT else self.data
        return Origin(" / ".join(distinct_names(self.models)), data, self.sentences, settings, [described])

    def rows(self) -> list[Json]:
        rows = []
        for pattern, compared in self.patterns.items():
            for measure in ("score", "excess"):
                side = compared.of(measure)
                grids = [(name, {"value": grid}) for name, grid in zip(self.models, side.maps, strict=True)]
                if side.difference:
                    grids.append(("difference", {name: getattr(side.difference, name) for name in _DIFFERENCE_GRIDS}))
                for name, of_model in grids:
                    about = {"pattern": pattern, "measure": measure, "model": name}
                    rows += [about | row for row in grid_rows(of_model)]
        return rows
