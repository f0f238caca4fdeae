"""The story's sentence as one model reads it, and what each step is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kattn_core.base.arrays import Floats, Head, ranked_heads
from kattn_core.base.request import layer_range
from kattn_core.base.result import Origin
from kattn_core.figures.blocks import Block
from kattn_core.scoring.options import LEAST_KEPT_MASS
from kattn_core.scoring.scored import Scored
from kattn_core.studies.sentence.schema import Analysis, SentenceRequest
from kattn_core.text.sentence import Span
from kattn_core.text.tokens import Tokens, TokenSpan

if TYPE_CHECKING:
    from kattn_core.scoring.score import ForwardPass


@dataclass(frozen=True)
class StoryStep:
    """A few plain sentences, and the picture beside them with its caption."""

    words: Sequence[str]
    picture: Sequence[Block] = ()


@dataclass(frozen=True)
class ByLayer:
    """`where` says what it was measured on. Its `peak` counts only with a mean above the `floor`."""

    values: Floats
    where: str
    origin: Origin
    floor: float = 0.0

    @property
    def peak(self) -> range | None:
        depth = len(self.values)
        thirds = [range(part[0], part[-1] + 1) for part in np.array_split(np.arange(depth), min(3, depth))]
        highest = max(thirds, key=self.mean_in)
        return highest if self.mean_in(highest) > self.floor else None

    def mean_in(self, layers: Sequence[int]) -> float:
        return self.sum_in(layers) / len(layers)

    def sum_in(self, layers: Sequence[int]) -> float:
        return float(self.values[list(layers)].sum())


def written(layers: Sequence[int]) -> dict[str, object]:
    """The values of a template's `layer{depth:/s} {layers}`, for layers in a row."""
    return {"layers": layer_range(layers[0], layers[-1]), "depth": len(layers)}


@dataclass(frozen=True)
class StorySentence:
    """The attention is [layer, head, query, key]. `tags` says whether the model does; `name` is the one followed."""

    analysis: Analysis
    scored: Scored
    raw: Floats
    rescaled: Floats
    tags: bool
    name: TokenSpan | None

    @property
    def tokens(self) -> Tokens:
        return self.scored.layout.tokens

    @property
    def name_text(self) -> str:
        return self.analysis.entities[self.name.entity].text if self.name else ""

    def instances(self, pattern: str) -> list[int]:
        """Those of the name come first."""
        of_the_name = self.scored.indices(pattern, self.name.entity) if self.name else []
        return list(dict.fromkeys([*of_the_name, *self.scored.indices(pattern)]))

    def clearest_head(self, instance: int) -> Head | None:
        """By excess, or with no baseline by score. Heads that rest on the marks come last: theirs is a sliver."""
        excess, score, kept = (self.scored.values(measure)[instance] for measure in ("excess", "score", "kept"))
        ranked = sorted(ranked_heads(excess) or ranked_heads(score), key=lambda head: kept[head] < LEAST_KEPT_MASS)
        return ranked[0] if ranked else None


def read_sentence(forward: "ForwardPass", marked: Sequence[Span] = ()) -> StorySentence:
    """A model that doesn't tag is given the `marked` names."""
    from kattn_core.studies.sentence.run import analysis_of, score

    model = forward.model
    request = SentenceRequest(text=forward.tokens.text, entities=None if model.tags else tuple(marked))
    scored = score(forward, request)
    raw, rescaled = (forward.attention(weighting, "subword").weights for weighting in ("raw", "rescaled"))
    return StorySentence(
        analysis_of(model, request, [(0, scored)]), scored, raw, rescaled, model.tags, _richest(scored)
    )


def _richest(scored: Scored) -> TokenSpan | None:
    """The first of the names that have most to show: more of their word after them, and several tokens."""
    tokens = scored.layout.tokens
    inside_words = set(tokens.anchored) - tokens.word_starts
    return max(
        scored.layout.spans, key=lambda name: (name.last + 1 in inside_words, len(name.tokens) > 1), default=None
    )
