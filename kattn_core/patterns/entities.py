"""The three patterns of Shin and Jang (2025)."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, pairwise

from kattn_core.patterns.edges import Instance, Layout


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


def cohesion_no_self(layout: Layout) -> Iterator[Instance]:
    """Ours: cohesion without the last token's attention to itself."""
    for instance in cohesion(layout):
        yield replace(instance, edges=tuple(edge for edge in instance.edges if edge[0] != edge[1]))
