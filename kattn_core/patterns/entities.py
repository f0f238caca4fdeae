"""The three patterns of Shin and Jang (2025), a tree's arcs, and a link between two stretches of a sentence."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, pairwise

from kattn_core.patterns.edges import Instance, Layout, Pattern
from kattn_core.text.sentence import Span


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


def _arcs(layout: Layout, towards_head: bool) -> Iterator[Instance]:
    words = layout.sentence.words or ()
    first = {span.entity: span.first for span in layout.tokens.align([Span(w.start, w.end, "") for w in words])}
    linked = {frozenset((index, word.head)) for index, word in enumerate(words)}
    for index, word in enumerate(words):
        if word.head in first and index in first:
            source, target = (index, word.head) if towards_head else (word.head, index)
            apart = target - source
            places = (
                ((first[other], first[other + apart], 1.0),)
                for other in first
                if other + apart in first and frozenset((other, other + apart)) not in linked
            )
            edge = (first[source], first[target], 1.0)
            yield Instance((edge,), type=word.relation, distance=abs(apart), places=tuple(places))


SYNTAX_PATTERNS: dict[str, Pattern] = {
    "to_head": partial(_arcs, towards_head=True),
    "to_dependent": partial(_arcs, towards_head=False),
}


def link(source: tuple[int, int], target: tuple[int, int]) -> Pattern:
    """The mean share of attention that the tokens of one character range give to those of another."""

    def linked(layout: Layout) -> Iterator[Instance]:
        queries, keys = (layout.tokens.within(*stretch) for stretch in (source, target))
        yield Instance(tuple((query, key, 1 / len(queries)) for query in queries for key in keys))

    return linked
