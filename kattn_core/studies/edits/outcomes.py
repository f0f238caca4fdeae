"""What an edit is measured by."""

from dataclasses import dataclass, replace

from kattn_core.attention.target import Reading, Target
from kattn_core.tasks.names.name import Name
from kattn_core.text.metrics import has_right_edges, has_right_type
from kattn_core.text.particles import without_particle
from kattn_core.text.unicode import has_hangul


@dataclass(frozen=True)
class Standing:
    """How an answer stands with the model. Only a name has edges."""

    margin: float
    right_type: bool
    right_edges: bool | None


def standing(target: Target, reading: Reading) -> Standing:
    if not isinstance(target, Name):
        return Standing(reading.margin, reading.answer == target.answer, None)
    spans = reading.spans
    return Standing(reading.margin, has_right_type(target.span, spans), has_right_edges(target.at_best, spans))


def editable(target: Target) -> Target:
    """A name that was read by token may hold its particle, which the edits have to find after it."""
    if not isinstance(target, Name) or target.model.character_head or not has_hangul(target.tokens.text):
        return target
    span = without_particle(target.tokens.text, target.span)
    return replace(target, span=span) if span.end > target.tokens.starts[target.members[-1]] else target
