"""The three patterns of Shin and Jang (2025)."""

from collections.abc import Iterator
from itertools import combinations, pairwise

from kattn_core.patterns.edges import Instance, Layout, Pattern


def cohesion(layout: Layout) -> Iterator[Instance]:
    """How much a span's I tokens attend to its first and last token."""
    for span in layout.spans:
        if inner := span.tokens[1:]:
            edges = ((token, key, 1 / len(inner)) for token in inner for key in (span.first, span.last))
            yield Instance(tuple(edges), (span.entity,))


def alignment(layout: Layout) -> Iterator[Instance]:
    """How much the token after a span attends to the span's last token."""
    following = dict(pairwise(layout.tokens.anchored))
    for span in layout.spans:
        if following.get(span.last) in layout.outside:
            yield Instance(((following[span.last], span.last, 1.0),), (span.entity,))


def dependency(layout: Layout) -> Iterator[Instance]:
    """How much the first tokens of two distant spans attend to each other; in a decoder, one way."""
    for early, late in combinations(sorted(layout.spans, key=lambda span: span.first), 2):
        if (distance := late.centre - early.centre) >= layout.min_distance:
            both_ways = ((late.first, early.first, 0.5), (early.first, late.first, 0.5))
            edges = ((late.first, early.first, 1.0),) if layout.causal else both_ways
            yield Instance(edges, (early.entity, late.entity), distance=distance)


PAPER_PATTERNS: dict[str, Pattern] = {"cohesion": cohesion, "alignment": alignment, "dependency": dependency}


def why_absent(pattern: str, layout: Layout, entity: int | None = None) -> str:
    """A key for why the sentence, or one entity in it, has no instance of one of the paper's patterns."""
    spans = [span for span in layout.spans if entity in (None, span.entity)]
    if not spans:
        return "no_token" if layout.sentence.spans else "no_entity"
    if pattern == "cohesion":
        return "one_token"
    if pattern == "alignment":
        return "nothing_follows" if spans[0].last == layout.tokens.anchored[-1] else "entity_follows"
    return "one_entity" if len(layout.spans) == 1 else "too_close"
