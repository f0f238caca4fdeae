"""A tagged sentence, and how sure the model was. No torch."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

from kattn_core.base.arrays import Floats
from kattn_core.text.sentence import Span


@dataclass(frozen=True)
class Decisions:
    """The units that the model tagged, tokens or characters. Unit i starts at `starts[i]`, got the tag
    `labels[chosen[i]]`, and has `probabilities[i, label]`.
    """

    starts: Sequence[int]
    chosen: Sequence[int]
    labels: Sequence[str]
    probabilities: Floats

    def within(self, span: Span) -> range:
        """The units that start in the span, or else the one that holds it."""
        first, end = bisect_left(self.starts, span.start), bisect_left(self.starts, span.end)
        return range(first, end) if first < end else range(max(0, first - 1), min(len(self.starts), max(1, first)))

    def at(self, offset: int) -> int:
        return max(0, bisect_right(self.starts, offset) - 1)

    def probability(self, unit: int, label: int | None) -> float:
        return 0.0 if label is None else float(self.probabilities[unit, label])

    def confidence(self, unit: int) -> float:
        return self.probability(unit, self.chosen[unit])

    def joint_confidence(self) -> float:
        """In all the tags together, as if each were chosen on its own."""
        return math.prod(map(self.confidence, range(len(self.starts))))


@dataclass(frozen=True)
class Tagged:
    """Each token's tag and the model's confidence in it; both are None for a token with no anchor.

    `strict_spans` are the entities that open with a B-tag.
    """

    tags: tuple[str | None, ...]
    confidences: tuple[float | None, ...]
    spans: tuple[Span, ...]
    strict_spans: tuple[Span, ...]
    decisions: Decisions = field(compare=False)

    def confidence(self, span: Span) -> float:
        """An entity is as sure as the least sure of its tags."""
        return min(map(self.decisions.confidence, self.decisions.within(span)))
