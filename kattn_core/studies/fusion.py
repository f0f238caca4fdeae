"""Names that the tokenizer fuses with their particle."""

from collections.abc import Sequence

from kattn_core.patterns.edges import Layout
from kattn_core.text.morphemes import PARTICLES, follower
from kattn_core.text.sentence import Span


def particle_fusion(layout: Layout, pieces: Sequence[Span], predicted: bool) -> dict[int, bool]:
    """For each entity that a particle follows: whether its last token reaches into that particle.

    A predicted span always ends where a token does, so there a fused particle is found inside the span.
    """
    text, spans, found = layout.tokens.text, layout.sentence.spans or (), {}
    for span in layout.spans:
        inside = range(layout.tokens.starts[span.last] + 1, layout.tokens.ends[span.last]) if predicted else ()
        if any(piece.start in inside and piece.type.startswith("J") for piece in pieces):
            found[span.entity] = True
        elif follower(text, pieces, spans[span.entity].end) in PARTICLES:
            found[span.entity] = span.fused
    return found


def fused_entities(layout: Layout, particles: dict[int, bool]) -> set[int]:
    """The entities whose last token runs past the name, into a particle or anything else."""
    return {span.entity for span in layout.spans if span.fused or particles.get(span.entity)}
