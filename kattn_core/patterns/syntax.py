"""The arcs of a dependency tree as patterns, one for each direction."""

from collections.abc import Iterator
from functools import partial

from kattn_core.patterns.edges import Instance, Layout, Pattern
from kattn_core.text.sentence import Span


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
