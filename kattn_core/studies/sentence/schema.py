"""What the analysis of a text is asked for, and its tags and scores. Offsets are into the whole text."""

from dataclasses import dataclass

import numpy as np

from kattn_core.base.arrays import Floats, Head, Json, grid_rows, nan_mean, ranked_heads
from kattn_core.base.messages import Message
from kattn_core.base.request import option
from kattn_core.base.result import Origin, Result, to_json
from kattn_core.loading.options import WithText
from kattn_core.model.info import short_name
from kattn_core.scoring.options import WEIGHTINGS, ShownSettings, WithScoring
from kattn_core.text.sentence import Entity, Span, parse_spans, write_spans


@dataclass(frozen=True, kw_only=True)
class SentenceRequest(WithText, WithScoring):
    entities: tuple[Span, ...] | None = option(
        None,
        "score these spans instead of the model's, such as 0-2-LC,5-7-PS",
        parse=lambda text: parse_spans(text) if text else None,
        write=write_spans,
        convert=tuple,
    )
    keep_paragraphs: bool = option(False, "don't split the text into sentences")


@dataclass(frozen=True)
class Stretch:
    start: int
    end: int


@dataclass(frozen=True)
class TaggedToken:
    """`position` is the model's own, within the token's sentence."""

    text: str
    start: int
    end: int
    tag: str | None
    confidence: float | None
    label: str
    position: int
    fused: bool
    unknown: bool


@dataclass(frozen=True)
class ScoredInstance:
    """Each array is [layer, head], and None if it has no value. `entities` index the text's."""

    pattern: str
    entities: tuple[int, ...]
    scores: Floats | None
    baseline: Floats | None
    kept: Floats | None

    def at(self, head: Head) -> dict[str, float]:
        grids = (self.scores, self.baseline, self.kept)
        score, baseline, kept = (np.nan if grid is None else float(grid[head]) for grid in grids)
        return {"score": score, "baseline": baseline, "excess": score - baseline, "kept": kept}


@dataclass(frozen=True)
class Absent:
    pattern: str
    entity: int
    reason: Message


@dataclass(frozen=True)
class Analysis(Result):
    """Made by `analyze`."""

    text: str
    sentences: tuple[Stretch, ...]
    tokens: tuple[TaggedToken, ...]
    entities: tuple[Entity, ...]
    instances: tuple[ScoredInstance, ...]
    absent: tuple[Absent, ...]
    model: str
    settings: ShownSettings
    notes: tuple[Message, ...]

    def made_from(self) -> Origin:
        described = Message("{weighting} attention", weighting=WEIGHTINGS[self.settings.weighting])
        settings = to_json(self.settings) | {"text": self.text[:200]}
        return Origin(short_name(self.model), settings=settings, described=[described])

    def rows(self) -> list[Json]:
        rows = []
        for instance in self.instances:
            names = " | ".join(self.entities[index].text for index in instance.entities)
            cells = grid_rows({"score": instance.scores, "baseline": instance.baseline, "kept": instance.kept})
            rows += [{"pattern": instance.pattern, "entities": names, **cell} for cell in cells]
        return rows

    def of(self, pattern: str, entity: int | None = None) -> list[ScoredInstance]:
        """The instances of a pattern: all of them, or those of one entity."""
        of_pattern = (instance for instance in self.instances if instance.pattern == pattern)
        return [instance for instance in of_pattern if entity in (None, *instance.entities)]

    def liveliest_head(self) -> Head:
        """Where to look first: the highest excess, or failing that the highest score."""
        scored = [(instance.scores, instance.baseline) for instance in self.instances if instance.scores is not None]
        excesses: list[Floats] = [scores - baseline for scores, baseline in scored if baseline is not None]
        grids = excesses or [scores for scores, _ in scored]
        return ranked_heads(nan_mean(np.array(grids)))[0] if grids else (0, 0)
