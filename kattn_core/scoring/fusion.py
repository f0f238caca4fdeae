"""Names that the tokenizer fuses with their particle."""

from kattn_core.patterns.edges import Layout
from kattn_core.text.morphemes import PARTICLES, follower, morphemes


def fused_entities(layout: Layout, ends_with_tokens: bool) -> set[int]:
    """The entities whose last token runs past the name, into a particle or anything else.

    Spans that were read from tokens always end with one (`ends_with_tokens`), so there a particle is looked for inside.
    """
    return {span.entity for span in layout.spans if span.fused} | _with_a_particle_inside(layout, ends_with_tokens)


def before_particle(layout: Layout, ends_with_tokens: bool) -> set[int]:
    """The entities that a particle follows, fused or not."""
    text, spans = layout.tokens.text, layout.sentence.spans or ()
    followed = (
        span.entity for span in layout.spans if follower(text, morphemes(text), spans[span.entity].end) in PARTICLES
    )
    return {*followed, *_with_a_particle_inside(layout, ends_with_tokens)}


def _with_a_particle_inside(layout: Layout, ends_with_tokens: bool) -> set[int]:
    if not ends_with_tokens or not layout.spans:
        return set()
    tokens = layout.tokens
    particles = {piece.start for piece in morphemes(tokens.text) if piece.type.startswith("J")}
    return {
        span.entity
        for span in layout.spans
        if not particles.isdisjoint(range(tokens.starts[span.last] + 1, tokens.ends[span.last]))
    }
